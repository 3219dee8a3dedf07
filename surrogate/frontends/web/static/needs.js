// What a session needs a person for, with the means to deal with it.

import { confirm, isHeld, press } from "./acting.js";
import { VERBATIM, button, each, fill, form, h } from "./dom.js";
import { sessionPath } from "./places.js";
import { state } from "./server.js";

// A finger that is already on its way must not land on something that has only just come there.
const SETTLES_IN = 600;
const places = new WeakMap();

/** Call it after each change of the page. Controls that are new, or have moved, wait a moment. */
export function holdWhatMoved() {
  for (const group of document.querySelectorAll(".answers")) {
    const place = `${Math.round(group.getBoundingClientRect().top + scrollY)} ${innerWidth}`;
    const earlier = places.get(group);
    if (earlier?.place === place) continue;
    clearTimeout(earlier?.timer);
    const hold = (isOn) =>
      group.querySelectorAll("button").forEach((b) => b.setAttribute("aria-disabled", isOn));
    hold(true);
    places.set(group, { place, timer: setTimeout(hold, SETTLES_IN, false) });
  }
}

export function Needs() {
  const element = h("div", { class: "needs-list" });
  function update(card) {
    // A panel needs nobody, but it has to be closed before a message can go.
    const hasPanel = card.dialog && !card.needs.some((need) => need.kind === "dialog");
    const needs = [...card.needs, ...(hasPanel ? [{ kind: "dialog", id: card.dialog.id }] : [])];
    // Each new dialog or prompt gets new controls, so a press that began on the old ones is lost.
    const keyOf = (need) => `${card.key} ${need.kind} ${need.id ?? card.question} ${state.mayAct}`;
    each(
      element,
      needs.map((need) => ({ card, need })),
      ({ need }) => keyOf(need),
      Need,
    );
  }
  return { element, update };
}

function Need({ need: { kind } }) {
  const element = h("div", { class: `need ${kind}` });
  const update = ({ card, need }) =>
    fill(
      element,
      [need, card.title, kind === "dialog" && [card.dialog, card.buttons, card.is_cut, card.whole]],
      () => DRAW[kind](card, need),
    );
  return { element, update };
}

const DRAW = {
  dialog: (card, need) => [
    card.is_cut && whatIsCut(card),
    h("pre", { class: "asked" }, (card.dialog?.text ?? need.detail).split("\n").map(dialogRow)),
    !state.mayAct && choicesAsText(card),
    answers(
      card,
      card.buttons.map((choice) => choiceButton(card, choice)),
      card.can_cancel &&
        !card.buttons.some((choice) => choice.effect === "decline") &&
        choiceButton(card, { number: "cancel", label: "Close (Esc)" }),
      !card.buttons.length && h("a", { href: sessionPath(card.alias) }, "Answer it on its screen"),
    ),
  ],
  secret: (card, need) => [
    h("pre", { class: "asked" }, card.prompt.trim() || need.detail),
    answerForm(card, "secret", {
      type: "password",
      "aria-label": `Password for ${card.title}`,
      placeholder: "Password",
    }),
  ],
  question: (card, need) => [
    h("pre", { class: "asked" }, card.prompt.trim() || need.detail),
    answerForm(card, "say", {
      "aria-label": `Answer for ${card.title}`,
      placeholder: "Your answer",
    }),
  ],
  handoff: (card, need) => [
    h("p", {}, h("strong", {}, "Handed to you: "), need.detail || "no reason was given"),
    answers(
      card,
      actionButton(
        "Mark as done",
        "finish",
        { session: card.key, handoff: need.id },
        "The handoff is finished.",
      ),
    ),
  ],
  "turn-failed": (card, need) => h("p", {}, h("strong", {}, "Its last turn failed: "), need.detail),
  undelivered: (card, need) => [
    h("p", {}, h("strong", {}, "Not delivered: "), need.detail),
    answers(card, actionButton("Dismiss", "withdraw", { message: need.id, machine: card.machine })),
  ],
};

function whatIsCut({ whole }) {
  const rest = [
    "The rest cannot be read from here.",
    "Its transcript has the whole command:",
    "These commands in its transcript all fit it:",
  ];
  return [
    h(
      "p",
      { class: "refusal" },
      `Its screen shows only a part of what it asks. ${rest[Math.min(2, whole.length)]}`,
    ),
    whole.map((command) => h("pre", { class: "asked whole" }, command)),
    whole.length > 0 && h("small", {}, "On its screen:"),
  ];
}

/** Agents fence the command with dashed rules. */
function dialogRow(row) {
  return h("span", { class: row === "╌╌╌" && "rule" }, row === "╌╌╌" ? "" : row, "\n");
}

function answers(card, ...controls) {
  if (!state.mayAct) return null;
  return h(
    "div",
    { class: "answers buttons", role: "group", "aria-label": `Answers for ${card.title}` },
    controls,
  );
}

function choicesAsText(card) {
  return h(
    "ol",
    { class: "muted" },
    card.buttons.map((choice) => h("li", {}, choice.label)),
  );
}

function actionButton(label, verb, fields, done) {
  return button(
    label,
    ({ target }) => isHeld(target) || press(target.parentNode, verb, fields, done),
    { class: "primary" },
  );
}

function choiceButton(card, { number, label, effect }) {
  // The id is the one of the dialog that stands above this button, whatever comes later.
  const fields = { session: card.key, dialog: card.dialog.id, choice: String(number) };
  async function choose({ target }) {
    if (isHeld(target)) return;
    const warning = [
      h("p", {}, "This may hold for more than this once:"),
      h("pre", { class: "asked" }, label),
    ];
    if (
      effect === "lasting" &&
      !(await confirm(`Widen what ${card.title} may do?`, warning, "Choose it"))
    )
      return;
    press(target.parentNode, "answer", fields, `Answered ${card.title}: ${label}`);
  }
  return button(label, choose, { class: effect === "once" && "primary" });
}

function answerForm(card, verb, attributes) {
  if (!state.mayAct) return null;
  const input = h("input", { ...VERBATIM, ...attributes });
  async function send() {
    const fields = { session: card.key, question: card.question, text: input.value };
    const takesDefault = verb === "say" && !input.value;
    const outcome = await press(
      element,
      takesDefault ? "enter" : verb,
      fields,
      `Sent to ${card.title}.`,
    );
    if (outcome?.ok) input.value = "";
  }
  const element = form({ class: "inline" }, send, input, h("button", { class: "primary" }, "Send"));
  return element;
}
