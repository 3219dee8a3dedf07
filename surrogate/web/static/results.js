// Telling the person how an action went. A problem stays until its cause has gone, until a later
// action on the same session works, or until it is dismissed.

import { button, h } from "./dom.js";
import { cardOf, onChange, state } from "./server.js";
import { sentence, withCode } from "./wording.js";

const SHOWS_FOR = 4000; // A note stays for so many ms, and a problem for at least as long.
const MOST_TOASTS = 3;

// By an error's code, whether its cause is still there. Each is given the session's card.
const asks = (card) => card?.dialog || card?.question;
const CAUSES = {
  offline: () => state.link !== "live",
  paused: (card) => state.fleet?.all_paused || card?.paused,
  dialog: (card) => card?.dialog,
  "dialog-changed": asks,
  "no-dialog": () => false,
  changed: asks,
  draft: (card) => card?.draft,
  secret: (card) => card?.status === "awaiting-secret",
  turn: (card) => card?.status === "running",
  busy: (card) => card?.status === "running",
  ended: (card) => card?.status === "ended",
  unresponsive: () => state.isBehind || state.fleet?.trouble,
};

const problems = new Set();

/** Call `clear` once this failure no longer holds. One that may have been done always holds. */
function watch({ error, subject, delivery = "none" }, clear) {
  if (delivery !== "none") return null;
  const problem = { subject, clear, holds: CAUSES[error.code], isRead: false };
  problems.add(problem);
  setTimeout(() => ((problem.isRead = true), review()), SHOWS_FOR);
  return problem;
}

function end(isOver) {
  for (const problem of problems) if (isOver(problem) && problems.delete(problem)) problem.clear();
}

function review() {
  end(({ isRead, holds, subject }) => isRead && holds && !holds(cardOf(subject)));
}

/** An action on this subject has worked. That is a session's key, or else a verb. */
export function settle(subject) {
  // A session that asks again has another question, which the old problem was not about.
  const outlasts = ({ holds }) => holds && holds !== asks && holds(cardOf(subject));
  end((problem) => problem.subject === subject && !outlasts(problem));
}

/** Tell how an action went, with the words `done` if it worked. This gives whether. */
export function report(outcome, done) {
  if (!outcome.ok) problem(withCode(whyNot(outcome)), outcome);
  else if (done) toast(done);
  warn(outcome);
  return Boolean(outcome.ok);
}

export function warn({ warnings = [], subject }) {
  for (const warning of warnings) {
    const isOfPause = /is (still )?paused/.test(warning);
    problem(withCode(sentence(warning)), isOfPause && { error: { code: "paused" }, subject });
  }
}

export function whyNot(outcome) {
  const typedNothing = outcome.delivery === "none" && outcome.error.code !== "restarted";
  return `${sentence(outcome.error.message)}${typedNothing ? " Nothing was sent." : ""}`;
}

/** A place beside a control for its refusal. `show` takes the failure, and the words for it. */
export function Refusal(attributes) {
  const element = h("p", { class: "refusal", role: "alert", ...attributes });
  let shown = null;
  function clear() {
    problems.delete(shown);
    element.replaceChildren();
  }
  function show(outcome, words = whyNot(outcome)) {
    clear();
    element.append(...withCode(words));
    shown = watch(outcome, clear);
  }
  return { element, show, clear };
}

/** A note that goes by itself. */
export function toast(words) {
  const element = h("div", { class: "toast" }, h("p", {}, words));
  speak(words);
  // A control under it is out of sight and so takes no press. A tap uncovers that.
  element.addEventListener("click", () => element.remove());
  setTimeout(() => element.remove(), SHOWS_FOR);
  add(element);
}

/** A problem above the view. With no failed `outcome` behind it, it has to be dismissed. */
export function problem(words, outcome) {
  const remove = () => element.remove();
  const element = h(
    "div",
    { class: "toast problem" },
    h("p", { role: "alert" }, words),
    button("Dismiss", remove, { class: "quiet" }),
  );
  if (outcome) watch(outcome, remove);
  add(element);
}

function add(element) {
  const toasts = document.getElementById("toasts");
  for (const other of [...toasts.children])
    if (other.textContent === element.textContent) other.remove();
  toasts.append(element);
  while (toasts.children.length > MOST_TOASTS) toasts.firstChild.remove();
}

/** For a screen reader. */
export function speak(words) {
  document.getElementById("spoken").replaceChildren(h("p", {}, words));
}

onChange(review);
