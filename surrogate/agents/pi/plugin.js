// Written by `surrogate setup`. This extension tells surrogate's hook what pi does.

import { Launcher } from "../launcher.js";

const DIALOGS = ["select", "confirm", "input", "editor", "custom"];
const LIVES_ON_AFTER = 3_500; // This is just over DIES_WITHIN of history/dying.py.

export default function (pi) {
  const launcher = new Launcher("pi", new URL("../surrogate-hook", import.meta.url));
  const denials = new Map();
  let session = {};
  let latest; // pi prepares its calls one by one, so a dialog is most likely about this one.
  let dialogs = 0;
  const tell = (event, more) => launcher.tell(event, { ...session, ...more });

  // pi does not wait for `ui_prompt_start`, but all extensions open dialogs through one object.
  function holdDialogs(ui) {
    for (const kind of DIALOGS) {
      const open = ui[kind];
      ui[kind] = async (...given) => {
        const id = { tool_use_id: `dialog-${++dialogs}` };
        const details = { ...describe(kind, ...given), call: latest };
        await tell("ask", { ...id, tool_name: "ui", details });
        let answer = "";
        try {
          const value = await open(...given);
          answer = labelOf(kind, value);
          return value;
        } finally {
          tell("result", { ...id, answer });
        }
      };
    }
  }

  pi.on("session_start", async (_, context) => {
    const id = context.sessionManager.getSessionId();
    const isOnShow = context.mode === "tui";
    session = {
      session_id: id,
      transcript_path: context.sessionManager.getSessionFile(),
      agent_id: isOnShow ? "" : id, // An extension can run more sessions in this process.
      cwd: context.cwd,
    };
    if (isOnShow) holdDialogs(context.ui);
    await tell("start");
  });

  // pi awaits what a handler returns, so `void` lets it go on while the hook runs.
  pi.on("agent_start", () => void tell("prompt"));
  pi.on("message_start", ({ message }) => void (message.role === "user" && tell("prompt")));
  pi.on("agent_settled", () => void tell("end"));
  pi.on("session_shutdown", () => launcher.quit(session));

  // pi records the same abort for Escape and for a hang-up, but it outlives only the first.
  pi.on("message_end", ({ message }) => {
    if (message.stopReason === "aborted") setTimeout(() => tell("alive"), LIVES_ON_AFTER).unref();
  });

  // This comes before the `tool_call` of every extension, but only that one can block a call.
  pi.on("tool_execution_start", async ({ toolCallId, toolName, args }) => {
    latest = { tool_use_id: toolCallId, tool_name: toolName, tool_input: args };
    denials.set(toolCallId, (await tell("call", latest))?.permissionDecisionReason);
  });
  pi.on("tool_call", ({ toolCallId }) => {
    const reason = denials.get(toolCallId);
    return reason ? { block: true, reason } : undefined;
  });
  pi.on("tool_execution_end", ({ toolCallId }) => {
    denials.delete(toolCallId);
    if (latest?.tool_use_id === toolCallId) latest = undefined;
    tell("result", { tool_use_id: toolCallId });
  });
}

// What a person has typed is not passed on, since it may be a secret.
function labelOf(kind, value) {
  if (kind === "select") return value ?? "Declined";
  if (kind === "confirm") return value ? "Approved" : "Declined";
  return "";
}

function describe(kind, title, second) {
  if (kind === "select") return { kind, title, options: second };
  if (kind === "confirm") return { kind, title, message: second };
  return kind === "custom" ? { kind } : { kind, title };
}
