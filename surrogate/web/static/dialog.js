// An agent's dialog: what it asks, and the controls that answer it.

import { actionButton, actionForm, confirm } from "./acting.js";
import { VERBATIM, button, h } from "./dom.js";
import { draftOf, dropDraft, keepDraft } from "./drafts.js";
import { USUAL_HOURS, giveGrant } from "./grants.js";
import { markdown } from "./markdown.js";
import { sessionPath } from "./places.js";
import { report, toast } from "./results.js";
import { state } from "./server.js";

/** `asked` frames the text that is on the session's screen. */
export function drawDialog(card, asked) {
  const { dialog } = card;
  const isRequest = dialog.tool && dialog.asks !== "question" && dialog.asks !== "plan";
  return [
    card.is_cut &&
      !(dialog.command || dialog.plan || card.diff) &&
      h(
        "p",
        { class: "refusal" },
        "Its screen shows only a part of what it asks. The rest cannot be read from here.",
      ),
    isRequest && request(dialog, card.diff),
    card.plan && h("div", { class: "plan" }, markdown(card.plan)),
    asked(dialog.text.split("\n").map(dialogRow)),
    state.mayAct ? controls(card) : h("ol", { class: "muted" }, dialog.choices.map(choiceAsText)),
  ];
}

/** What a permission is for, from the agent's own request. */
function request({ tool, command, paths = [] }, diff) {
  return h(
    "div",
    { class: "request" },
    h("p", {}, "Asks to use ", h("strong", {}, h("bdi", {}, tool))),
    command && h("pre", { class: "whole" }, command),
    paths.map((path) => h("pre", { class: "path" }, path)),
    diff && h("pre", { class: "diff" }, diff.split("\n").map(diffLine)),
    h("small", {}, "On its screen:"),
  );
}

/** Each line keeps its sign, so that colour is not all that tells them apart. */
function diffLine(line) {
  const tag = { "+": "ins", "-": "del" }[line[0]] ?? "span";
  return h(tag, { class: /^(@@|\*\*\* )/.test(line) && "place" }, line, "\n");
}

/** Agents fence the command with dashed rules. */
function dialogRow(row) {
  return h("span", { class: row === "╌╌╌" && "rule" }, row === "╌╌╌" ? "" : row, "\n");
}

function choiceAsText(choice) {
  return h("li", { value: choice.number }, described(choice));
}

function described({ label, description }) {
  if (!description) return label;
  return h("span", { class: "described" }, h("span", {}, label), " ", h("small", {}, description));
}

function controls(card) {
  const { choices, multiple, takes_text } = card.dialog;
  const group = (...buttons) =>
    h(
      "div",
      { class: "answers buttons", role: "group", "aria-label": `Answers for ${card.title}` },
      buttons,
    );
  const close =
    card.can_cancel &&
    !card.buttons.some((choice) => choice.effect === "decline") &&
    choiceButton(card, { number: "cancel", label: "Close (Esc)" });
  const buttons = multiple ? [] : choices.map((choice) => choiceButton(card, choice));
  if (multiple || takes_text)
    return [buttons.length > 0 && group(buttons), questionForm(card), close && group(close)];
  const link = h("a", { href: sessionPath(card.alias) }, "Answer it on its screen");
  const allow =
    (card.grantable_edits || card.grantable_commands?.length > 0) &&
    button(`Allow ${card.grantable_edits ? "edits" : "this"} for ${USUAL_HOURS} h…`, () =>
      giveGrant(card, true),
    );
  return group(buttons, close, allow, !choices.length && link);
}

/** The id is that of the dialog that this control was drawn for, whatever comes later. */
async function answer(act, card, fields, said) {
  const outcome = await act("answer", { session: card.key, dialog: card.dialog.id, ...fields });
  if (report(outcome, `Answered ${card.title}: ${said}`)) dropDraft(draftKey(card));
}

function choiceButton(card, choice) {
  const { number, label } = choice;
  const effect = card.buttons.find((each) => each.number === number)?.effect;
  async function choose(act) {
    const warning = [
      h("p", {}, "This may hold for more than this once:"),
      h("pre", { class: "asked" }, label),
    ];
    if (
      effect === "lasting" &&
      !(await confirm(`Widen what ${card.title} may do?`, warning, "Choose it"))
    )
      return;
    await answer(act, card, { choice: String(number) }, label);
  }
  return actionButton(described(choice), choose, { class: effect === "once" && "primary" });
}

function draftKey(card) {
  return `answer.${card.key}`;
}

/** Tick boxes, a field for a free answer, or both. What is not sent yet outlives a redraw. */
function questionForm(card) {
  const { asks, text, choices, multiple, takes_text } = card.dialog;
  // A resize can give a dialog a new id, so a draft goes by the question's words.
  const question = [text, ...choices.map(({ label }) => label)].join("").replace(/\s/g, "");
  const stored = draftOf(draftKey(card));
  const draft = stored?.question === question ? stored : null;

  const offered = multiple ? choices : [];
  const boxes = offered.map(({ number, checked }) =>
    h("input", {
      type: "checkbox",
      "data-name": `tick-${number}`,
      checked: draft ? draft.numbers.includes(number) : checked,
    }),
  );
  const field = h("input", {
    ...VERBATIM,
    "data-name": "words",
    "aria-label": `Your own answer for ${card.title}`,
    placeholder: asks === "plan" ? "Or a change" : "Own answer",
    value: draft?.words,
  });
  const ticked = () => offered.filter((choice, index) => boxes[index].checked);
  const numbers = () => ticked().map(({ number }) => number);

  function oninput() {
    keepDraft(draftKey(card), { question, numbers: numbers(), words: field.value });
  }

  function send(act) {
    const words = field.value.trim();
    const said = [...ticked().map(({ label }) => label), words].filter(Boolean).join(", ");
    if (!said) return toast(multiple ? "Tick a choice first." : "Write an answer first.");
    return answer(act, card, { choice: numbers().join(), text: words }, said);
  }

  return actionForm("Send answer", send, { class: "answer", oninput }, (submit) => [
    boxes.map((box, index) => h("label", { class: "check" }, box, described(offered[index]))),
    takes_text ? h("div", { class: "inline" }, field, submit) : submit,
  ]);
}
