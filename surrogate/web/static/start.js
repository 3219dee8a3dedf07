// The form that starts a session.

import { actionForm, modal, toast, warn, whyNot } from "./acting.js";
import { VERBATIM, button, field, h } from "./dom.js";
import { go, sessionPath } from "./places.js";
import { state } from "./server.js";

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
  const folders = new Set(state.fleet.sessions.map((card) => card.folder).filter(Boolean));
  const problem = h("p", { class: "refusal", role: "alert" });
  // Fields whose answer was lost keep their id, so a second try cannot start a second session.
  const unanswered = new Map();

  async function start(act) {
    const fields = Object.fromEntries(
      Object.entries(inputs).map(([name, input]) => [name, input.value]),
    );
    const request = JSON.stringify(fields);
    const id = unanswered.get(request) ?? crypto.randomUUID();
    const outcome = await act("new", fields, id);
    warn(outcome);
    // One that is slow to start, or has ended at once, exists all the same.
    if (outcome.ok || ["timeout", "ended"].includes(outcome.error.code)) {
      toast(outcome.ok ? "The session has started." : whyNot(outcome), !outcome.ok);
      dialog.close();
      return go(sessionPath(outcome.alias));
    }
    if (outcome.error.code === "no-answer") unanswered.set(request, id);
    else unanswered.delete(request);
    problem.textContent = whyNot(outcome);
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
    problem,
    h(
      "div",
      { class: "buttons end" },
      button("Go back", () => dialog.close()),
      submit,
    ),
  ]);
  const dialog = modal("New session", element);
}
