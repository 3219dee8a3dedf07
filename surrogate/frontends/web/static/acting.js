// Doing something, asking first, and telling the person how it went.

import { button, h } from "./dom.js";
import { request, state } from "./server.js";

const NOTE_SHOWS_FOR = 4000;

/** It is sent once, and never again by the page itself. `delivery` is `unknown` with no answer. */
export async function act(verb, fields = {}, id = crypto.randomUUID()) {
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

/** For a button: it takes no second press while its action is under way. */
export async function press(control, verb, fields, done) {
  if (isHeld(control)) return null;
  control.setAttribute("aria-busy", "true");
  const outcome = await act(verb, fields);
  control.removeAttribute("aria-busy");
  if (!outcome.ok) toast(whyNot(outcome), true);
  else if (done) toast(typeof done === "function" ? done(outcome) : done);
  warn(outcome);
  return outcome;
}

export function isHeld(control) {
  return Boolean(control.closest('[aria-busy="true"], [aria-disabled="true"]'));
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
        button(verb, () => element.close("yes"), { class: "danger" }),
      ),
    );
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
  });
}

function failure(delivery, message) {
  return { ok: false, delivery, error: { code: "no-answer", message } };
}
