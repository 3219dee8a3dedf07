// Doing something, and asking first.
//
// `act` is not exported. The controls that are made here hand it to their handlers, once the hold
// has admitted a press, and ESLint lets no other file send a request. So nothing acts without it.

import { button, h } from "./dom.js";
import { holdButton, holdKeys } from "./hold.js";
import { settle } from "./results.js";
import { request, state } from "./server.js";
import { withCode } from "./wording.js";

/**
 * Send an action once, and never again. `delivery` is `unknown` if no answer came.
 * The outcome's `subject` is the session's key, or else the verb.
 */
async function act(verb, fields = {}, id = crypto.randomUUID()) {
  const subject = fields.session ?? verb;
  const failure = (delivery, code, message) => ({ delivery, subject, error: { code, message } });
  if (state.link !== "live") return failure("none", "offline", "the page is not connected");
  try {
    const outcome = await request("act", { body: { verb, id, run: state.run, ...fields } });
    if (outcome.ok) settle(subject);
    return { ...outcome, subject };
  } catch {
    const message = "no answer came, so it may or may not have been done; the record will tell";
    return failure("unknown", "no-answer", message);
  }
}

/**
 * A button that acts: `run` is given `act`. If what it does can change while its label does not,
 * `meaning` tells that. It is held again after each press, unless it `repeats` as an arrow key does.
 */
export function actionButton(label, run, { meaning, repeats, ...attributes } = {}) {
  const element = button(label, onclick, { onkeydown: ignoreRepeatedEnter, ...attributes });
  const hold = holdButton(element, meaning);

  async function onclick(event) {
    // For Enter in a field, the browser clicks the submit button. The form's own hold judges that.
    const isFromField = !event.detail && document.activeElement.matches("input");
    if (element.type === "submit" && isFromField) return;
    event.preventDefault();
    if (isBusy(element) || !hold.admits(event)) return;
    if (repeats) return run(act);
    await whileBusy(element.closest("form, .answers") ?? element, run);
    hold.restart();
  }

  return element;
}

/** A form that acts, by Enter or by its submit button. `draw` puts that button among the fields. */
export function actionForm(label, run, { meaning, ...attributes }, draw) {
  const runIfValid = (act) => element.reportValidity() && run(act);
  const submit = actionButton(label, runIfValid, { meaning, type: "submit", class: "primary" });
  const element = h(
    "form",
    { ...attributes, onsubmit, onkeydown: ignoreRepeatedEnter },
    draw(submit),
  );
  const hold = holdKeys(element, meaning);

  function onsubmit(event) {
    event.preventDefault();
    if (!isBusy(element) && hold.admits(event)) whileBusy(element, run);
  }

  return element;
}

/** For keys that act as they are typed in this element. Call the result with each key's event. */
export function actionKeys(element, meaning) {
  const hold = holdKeys(element, meaning);
  return (event, run) => hold.admits(event) && run(act);
}

/** A key that stays down is one press, however often the keyboard repeats it. */
function ignoreRepeatedEnter(event) {
  if (event.key === "Enter" && event.repeat && !event.target.matches("textarea"))
    event.preventDefault();
}

function isBusy(control) {
  return Boolean(control.closest('[aria-busy="true"]'));
}

/** Run a handler. Until it ends, no control in this group takes a press. */
async function whileBusy(group, run) {
  group.setAttribute("aria-busy", "true");
  try {
    await run(act);
  } finally {
    group.removeAttribute("aria-busy");
  }
}

/** A dialog over the page. It is gone once it is closed. */
export function modal(title, ...content) {
  const element = h(
    "dialog",
    { "aria-labelledby": "modal-title" },
    h("h2", { id: "modal-title" }, title),
    content,
  );
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  return element;
}

/** Whether the person goes on. The focus starts on the way out. */
export function confirm(title, content, verb, style = "danger") {
  return new Promise((resolve) => {
    const element = modal(
      title,
      typeof content === "string" ? h("p", {}, withCode(content)) : content,
      h(
        "div",
        { class: "buttons end" },
        button("Go back", () => element.close(), { autofocus: true }),
        actionButton(verb, () => element.close("yes"), { class: style }),
      ),
    );
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
  });
}
