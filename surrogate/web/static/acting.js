// Doing something, asking first, and telling the person how it went.
//
// `act` is not exported. The controls that are made here hand it to their handlers, once the hold
// has admitted a press, and ESLint lets no other file send a request. So nothing acts without it.

import { button, h } from "./dom.js";
import { holdButton, holdKeys } from "./hold.js";
import { request, state } from "./server.js";

const NOTE_SHOWS_FOR = 4000;

/** Send an action once, and never again. `delivery` is `unknown` if no answer came. */
async function act(verb, fields = {}, id = crypto.randomUUID()) {
  if (state.link !== "live") return failure("none", "the page is not connected");
  try {
    return await request("act", { body: { verb, id, run: state.run, ...fields } });
  } catch {
    return failure(
      "unknown",
      "no answer came, so it may or may not have been done; the record will tell",
    );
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

/** Tell the person how an action went, with the words `done` if it worked. This gives whether. */
export function report(outcome, done) {
  if (!outcome.ok) toast(whyNot(outcome), true);
  else if (done) toast(done);
  warn(outcome);
  return outcome.ok;
}

export function warn(outcome) {
  for (const warning of outcome.warnings ?? []) toast(sentence(warning), true);
}

export function whyNot(outcome) {
  const typedNothing = outcome.delivery === "none" && outcome.error.code !== "restarted";
  return `${sentence(outcome.error.message)}${typedNothing ? " Nothing was sent." : ""}`;
}

/** A message may start with a session's name, so its first letter stays as it is. */
export function sentence(words) {
  const start = words.replace(
    /^(the|this|that|an?|no|only|too|its?|all|someone|some|one) /,
    (word) => word[0].toUpperCase() + word.slice(1),
  );
  return /[.?]$/.test(start) ? start : `${start}.`;
}

/** A problem stays until it is dismissed. */
export function toast(words, isProblem = false) {
  const element = h(
    "div",
    { class: `toast ${isProblem ? "problem" : ""}` },
    h("p", { role: isProblem && "alert" }, words),
  );
  if (isProblem) element.append(button("Dismiss", () => element.remove(), { class: "quiet" }));
  else {
    speak(words);
    // A control under it is out of sight and so takes no press. A tap uncovers that.
    element.addEventListener("click", () => element.remove());
    setTimeout(() => element.remove(), NOTE_SHOWS_FOR);
  }
  const toasts = document.getElementById("toasts");
  for (const other of [...toasts.children])
    if (other.textContent === element.textContent) other.remove();
  toasts.append(element);
  while (toasts.children.length > 3) toasts.firstChild.remove();
}

/** For a screen reader. */
export function speak(words) {
  document.getElementById("spoken").replaceChildren(h("p", {}, words));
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
export function confirm(title, content, verb) {
  return new Promise((resolve) => {
    const element = modal(
      title,
      typeof content === "string" ? h("p", {}, content) : content,
      h(
        "div",
        { class: "buttons end" },
        button("Go back", () => element.close(), { autofocus: true }),
        actionButton(verb, () => element.close("yes"), { class: "danger" }),
      ),
    );
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
  });
}

function failure(delivery, message) {
  return { ok: false, delivery, error: { code: "no-answer", message } };
}
