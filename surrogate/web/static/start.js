// The form that starts a session.

import { actionForm, modal } from "./acting.js";
import { VERBATIM, button, field, h } from "./dom.js";
import { withDraft } from "./drafts.js";
import { go, sessionPath } from "./places.js";
import { Refusal, report, toast, warn } from "./results.js";
import { state, until } from "./server.js";

const SHOWS_WITHIN = 8000; // A session that has started is in the fleet within so many ms.
// One that is slow to start, has ended at once or was given up may exist all the same.
const STILL_STARTED = ["timeout", "ended", "cancelled"];

export function startSession() {
  const machines = state.fleet.machines ?? [];
  const inputs = {
    command: h("input", { ...VERBATIM, placeholder: "claude", autofocus: true }),
    name: h("input", { ...VERBATIM }),
    folder: h("input", { ...VERBATIM, list: "folders" }),
    machine: h(
      "select",
      {},
      h("option", { value: "" }, "This one"),
      machines.map((name) => h("option", { value: name }, name)),
    ),
  };
  // A command can hold a token.
  const drafts = ["command", "name", "folder"].map((name) =>
    withDraft(inputs[name], `start.${name}`, name === "command"),
  );
  const folders = new Set(state.fleet.sessions.map((card) => card.folder).filter(Boolean));
  const refusal = Refusal();
  // Fields whose answer was lost keep their id, so a second try cannot start a second session.
  const unanswered = new Map();

  async function start(act) {
    const fields = Object.fromEntries(
      Object.entries(inputs).map(([name, input]) => [name, input.value]),
    );
    const request = JSON.stringify(fields);
    const id = unanswered.get(request) ?? crypto.randomUUID();
    const abandon = () => act("abandon", {}, id);
    dialog.addEventListener("close", abandon);
    const outcome = await act("new", fields, id);
    dialog.removeEventListener("close", abandon);
    const mayExist = outcome.alias && (outcome.ok || STILL_STARTED.includes(outcome.error.code));
    const isListed = () =>
      state.fleet?.sessions.some((card) => card.listed && card.alias === outcome.alias);
    if (mayExist) await until(isListed, SHOWS_WITHIN);
    // One that was given up early has a name but no session, and a lost session may have that name.
    if (outcome.error?.code === "cancelled" && !isListed()) return toast("The start is cancelled.");
    if (mayExist) return dialog.open ? open(outcome) : undo(act, outcome.alias);
    if (!dialog.open) return report(outcome);
    if (outcome.error.code === "no-answer") unanswered.set(request, id);
    else unanswered.delete(request);
    warn(outcome);
    refusal.show(outcome);
  }

  function open(outcome) {
    report(outcome, "The session has started.");
    for (const forget of drafts) forget();
    dialog.close();
    go(sessionPath(outcome.alias));
  }

  /** The person went back while it was starting. */
  async function undo(act, session) {
    const outcome = await act("end", { session });
    if (outcome.error?.code === "not-found") toast("The start is cancelled.");
    else report(outcome, "The start is cancelled, and its session is ended.");
  }

  const element = actionForm("Start", start, {}, (submit) => [
    machines.length > 0 && field("Machine", inputs.machine),
    field("Command", inputs.command, "A program and its arguments. Leave it empty for a shell."),
    field("Name", inputs.name, "Letters, digits, _ and -. Leave it empty to have one made up."),
    field(
      "Folder",
      inputs.folder,
      `Leave it empty for the folder that the server was started in${machines.length ? ", or the home folder on another machine" : ""}.`,
    ),
    h(
      "datalist",
      { id: "folders" },
      [...folders].map((value) => h("option", { value })),
    ),
    refusal.element,
    h(
      "div",
      { class: "buttons end" },
      button("Go back", () => dialog.close(), { class: "way-out" }),
      submit,
    ),
  ]);
  const dialog = modal("New session", element);
}
