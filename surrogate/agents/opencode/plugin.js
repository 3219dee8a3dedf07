// Written by `surrogate setup`. This plugin tells surrogate's hook what opencode does.
//
// It runs in opencode's server, which cannot tell which session is on show. So it names no
// transcript, and a turn lasts for as long as any session is at work.

import { isMainThread } from "node:worker_threads";
import { Launcher } from "../launcher.js";

const DOOM_LOOP = 3; // opencode asks once a message has made the same call this many times.
const LABELS = { once: "Allow once", always: "Allow always", reject: "Reject" };

// The server is a worker of the process that draws the screen. In `serve` and `run` it is not.
const hasScreen = !isMainThread;
const launcher = new Launcher("opencode", new URL("../surrogate-hook", import.meta.url));
const subagents = new Set();
const working = new Set();
const pending = new Map(); // This holds the payload of each call and request, by its id.
const judged = new Map(); // This holds an AbortController for each request that the hook judges.
const granted = new Set(); // This plugin has replied to the requests with these ids.
const repeats = new Map(); // This holds the inputs of the calls in each session's last message.

function tell(event, payload = {}, signal = undefined) {
  return hasScreen || event === "call" ? launcher.tell(event, payload, signal) : undefined;
}

function begin(session, id, more) {
  const agent = subagents.has(session) ? session : "";
  const payload = { ...more, session_id: session, agent_id: agent, tool_use_id: id };
  pending.set(id, payload);
  return payload;
}

function finish(id, answer = "") {
  judged.get(id)?.abort();
  if (pending.delete(id)) launcher.tell("result", { tool_use_id: id, answer });
}

function onStatus({ sessionID, status }) {
  if (status.type === "idle") {
    repeats.delete(sessionID);
    for (const [id, payload] of pending) if (payload.session_id === sessionID) finish(id);
    if (working.delete(sessionID) && !working.size) tell("end");
  } else if (!subagents.has(sessionID) && !working.has(sessionID)) {
    working.add(sessionID);
    tell("prompt", { begun_in: sessionID });
  }
}

function onAsked(request, cwd) {
  const { tool_name, tool_input } = pending.get(request.tool?.callID) ?? {};
  const more = { tool_name: tool_name ?? request.permission, tool_input, cwd, details: request };
  const signal = judged.get(request.id)?.signal;
  if (signal) more.hook_event_name = "PermissionRequest"; // This says that the hook may approve.
  return tell("ask", begin(request.sessionID, request.id, more), signal);
}

// The dialog is drawn while the hook runs, so a person may have answered by the time it approves.
function onPermission(request, cwd, client) {
  const { id, sessionID } = request;
  const reply = async (verdict) => {
    if (verdict?.decision?.behavior !== "allow" || !pending.has(id)) return;
    granted.add(id);
    const once = { path: { id: sessionID, permissionID: id }, body: { response: "once" } };
    await client.postSessionIdPermissionsPermissionId({ ...once, throwOnError: true });
  };
  judged.set(id, new AbortController());
  Promise.resolve(onAsked(request, cwd))
    .then(reply)
    .catch(() => granted.delete(id))
    .finally(() => judged.delete(id));
}

function onReplied({ requestID, reply }) {
  finish(requestID, granted.delete(requestID) && reply === "once" ? "" : LABELS[reply]);
}

// opencode asks about a repeated call without waiting for `tool.execute.before`, and awaits no
// handler of events. To hold that dialog back, the server's thread has to stand still.
function holdDoomLoop({ sessionID, messageID, callID, tool, state }) {
  if (repeats.get(sessionID)?.messageID !== messageID) {
    repeats.set(sessionID, { messageID, calls: new Map() });
  }
  const { calls } = repeats.get(sessionID);
  if (calls.has(callID)) return;
  const call = JSON.stringify([tool, state.input]);
  calls.set(callID, call);
  if ([...calls.values()].filter((each) => each === call).length < DOOM_LOOP) return;
  const id = `repeat-${messageID}`;
  const more = { tool_name: tool, tool_input: state.input };
  if (!pending.has(id)) launcher.tellNow("call", begin(sessionID, id, more));
}

// Two dialogs come of a request to the model, and so that request is marked like a call. opencode's
// own providers offer a subscription in place of a reply, and GitLab's workflows ask at any time.
async function holdRequest({ sessionID, agent, model }) {
  const mayOffer = ["opencode", "opencode-go"].includes(model?.providerID);
  const isWorkflow = model?.providerID === "gitlab" && model.id?.startsWith("duo-workflow");
  const id = `${isWorkflow ? "workflow" : "offer"}-${sessionID}`;
  if (hasScreen && (mayOffer || isWorkflow) && agent !== "title" && !pending.has(id)) {
    await tell("call", begin(sessionID, id));
  }
}

function onPart(part) {
  if (part.type === "step-start") finish(`offer-${part.sessionID}`);
  if (part.type === "step-finish") {
    finish(`repeat-${part.messageID}`);
    finish(`workflow-${part.sessionID}`);
  }
  if (part.type !== "tool") return;
  if (part.state.status === "running" && hasScreen) holdDoomLoop(part);
  // `tool.execute.after` is not called for a call that has failed or was declined.
  if (["completed", "error"].includes(part.state.status)) {
    finish(part.callID);
    finish(part.id); // The call by which a command starts a subagent goes by its part's id.
  }
}

const HANDLERS = {
  "session.created": ({ info }) => info.parentID && subagents.add(info.id),
  "session.updated": ({ info }) => info.parentID && subagents.add(info.id),
  "session.status": onStatus,
  "message.part.updated": ({ part }) => onPart(part),
  "permission.asked": onPermission,
  "question.asked": onAsked,
  "permission.replied": onReplied,
  "question.replied": ({ requestID }) => finish(requestID, "Answered"),
  "question.rejected": ({ requestID }) => finish(requestID, "Declined"),
};

export async function Surrogate({ client, directory }) {
  tell("start");
  return {
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const call = { tool_name: tool, tool_input: args, cwd: directory };
      const verdict = await tell("call", begin(sessionID, callID, call));
      const reason = verdict?.permissionDecisionReason;
      if (reason) throw new Error(reason); // This is how a plugin denies a call.
    },
    "chat.params": holdRequest,
    "tool.execute.after": ({ callID }) => finish(callID),
    event({ event }) {
      try {
        HANDLERS[event.type]?.(event.properties, directory, client);
      } catch {
        tell("quit"); // An event has another form than this expects, so the record may be wrong.
      }
    },
    dispose: () => launcher.quit({}),
  };
}
