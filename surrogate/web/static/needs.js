// What a session needs a person for, with the means to deal with it.

import { actionButton, actionForm, confirm } from "./acting.js";
import { drawDialog } from "./dialog.js";
import { VERBATIM, cutMark, cutText, each, fill, h } from "./dom.js";
import { withDraft, withSecretDraft } from "./drafts.js";
import { sessionPath } from "./places.js";
import { report } from "./results.js";
import { state } from "./server.js";
import { prose } from "./wording.js";

// A card shows this much of a message: up to four lines of up to 120 characters.
const MESSAGE_START = /^(?:[^\n]{0,120}\n){0,3}[^\n]{0,120}/u;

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
  // The rest of a screen may change while it asks, so that is filled apart from the controls.
  const screen = h("pre", { class: "screen-text" });
  const mark = cutMark("Part of its screen is left out. Show all", screen);
  const journal = h("a", { class: "earlier" }, "Earlier output is left out. Open its journal");
  const asked = (text) => [journal, mark, h("pre", { class: "asked" }, text)];
  // So is a stall's detail, whose time grows.
  const growing = h("span");

  // A machine with a later release may have a kind of need that this page does not know.
  const draw = DRAW[kind] ?? ((card, need) => detail("Needs you: ", card, need));

  function update({ card, need }) {
    const request = [card.diff, card.grantable_commands, card.grantable_edits];
    const dialog = kind === "dialog" && [card.dialog, card.buttons, card.is_cut, request];
    const more = [dialog, wholeDetail(card, need), kind === "turn-failed" && card.retry];
    const facts = [kind === "stalled" ? need.id : need, card.title, ...more];
    fill(element, facts, () => draw(card, need, asked, growing));
    fill(growing, need.detail, () => need.detail);
    fill(screen, card.screen_text, () => card.screen_text);
    mark.hidden = !card.screen_text;
    journal.hidden = !card.has_scrollback;
    journal.href = sessionPath(card.alias, "journal");
  }

  return { element, update };
}

const DRAW = {
  dialog: (card, need, asked) =>
    card.dialog
      ? drawDialog(card, asked)
      : [
          asked(promptOf(card, need)),
          answers(card, h("a", { href: sessionPath(card.alias) }, "Answer it on its screen")),
        ],
  secret: (card, need, asked) => [
    asked(promptOf(card, need)),
    answerForm(card, "secret", (input) => withSecretDraft(input, card), {
      type: "password",
      "aria-label": `Password for ${card.title}`,
      placeholder: "Password",
    }),
  ],
  question: (card, need, asked) => [
    asked(promptOf(card, need)),
    answerForm(card, "say", (input) => withDraft(input, `say.${card.key} ${need.detail}`), {
      "aria-label": `Answer for ${card.title}`,
      placeholder: "Your answer",
    }),
  ],
  handoff: (card, need) => [
    detail("Handed to you: ", card, need, "no reason was given"),
    answers(
      card,
      verbButton(
        "Mark as done",
        "finish",
        { session: card.key, handoff: need.id },
        "The handoff is finished.",
      ),
    ),
  ],
  lost: (card, need) => unfinished("It went with its host: ", card, need),
  "cut-off": (card, need) => unfinished("Its agent ended: ", card, need),
  "turn-failed": (card, need) => [
    detail("Its last turn failed: ", card, need),
    card.retry === false && answers(card, retrySwitch(card)),
  ],
  stalled: (card, need, asked, growing) => [
    h("p", {}, h("strong", {}, "Its turn has stalled: "), growing),
    answers(
      card,
      h("a", { href: sessionPath(card.alias) }, "Open its screen"),
      actionButton("Cancel turn", (act) => cancelTurn(card, act)),
    ),
  ],
  undelivered: (card, need) => [
    h("p", {}, h("strong", {}, "Not delivered. "), prose(wholeDetail(card, need) ?? need.detail)),
    card.undelivered?.[need.id] && messageText(card.undelivered[need.id]),
    answers(card, verbButton("Dismiss", "withdraw", { message: need.id, machine: card.machine })),
  ],
  draft: (card) => [
    h("p", {}, "Queued messages wait for the text in its box. Send that text, or delete it."),
    answers(card, h("a", { href: sessionPath(card.alias) }, "Open its screen")),
  ],
};

/** The start of a message, and its rest behind the mark of a cut. */
export function messageText(text) {
  const [start] = MESSAGE_START.exec(text);
  return start === text ? h("p", { class: "said" }, text) : cutText(start, text);
}

export function retrySwitch({ key: session, title, retry }) {
  const done = retry
    ? `Retries are off for ${title}.`
    : `Retries are on. After a usage limit or an outage, ${title} is told to go on.`;
  const run = async (act) => report(await act("retry", { session, on: !retry }), done);
  return actionButton(`Turn retries ${retry ? "off" : "on"}`, run, { "data-name": "retry" });
}

export async function cancelTurn({ title, key: session }, act) {
  const effect = "It stops what it is doing, and keeps its conversation.";
  if (!(await confirm(`Cancel the turn of ${title}?`, effect, "Cancel turn"))) return;
  const outcome = await act("cancel", { session });
  report(outcome, outcome.interrupted ? "The turn is cancelled." : "The turn had already ended.");
}

/** Its own page has the button for a restart, and the box for the next message. */
function unfinished(heading, card, need) {
  const open = card.status === "ended" && card.restartable ? "Open it to restart" : "Open it";
  return [
    detail(heading, card, need),
    answers(
      card,
      h("a", { href: sessionPath(card.alias) }, open),
      need.id && verbButton("Dismiss", "withdraw", { message: need.id, machine: card.machine }),
    ),
  ];
}

function promptOf(card, need) {
  return card.prompt.trim() || need.detail;
}

/** A card from a machine with an earlier release has no `whole_details`. */
function wholeDetail(card, need) {
  return card.whole_details?.[need.id ?? need.kind];
}

function detail(heading, card, need, otherwise = "") {
  const whole = wholeDetail(card, need);
  if (whole) return [h("strong", {}, heading), cutText(need.detail, whole)];
  return h("p", {}, h("strong", {}, heading), need.detail || otherwise);
}

function answers(card, ...controls) {
  if (!state.mayAct) return null;
  return h(
    "div",
    { class: "answers buttons", role: "group", "aria-label": `Answers for ${card.title}` },
    controls,
  );
}

function verbButton(label, verb, fields, done) {
  return actionButton(label, async (act) => report(await act(verb, fields), done), {
    class: "primary",
  });
}

/** `withItsDraft` ties the field to its draft, and gives what drops that. */
function answerForm(card, verb, withItsDraft, attributes) {
  if (!state.mayAct) return null;
  // The field is made anew whenever its session prints. By this key the focus finds it again.
  const key = `${card.key} ${verb}`;
  const input = h("input", { ...VERBATIM, required: true, "data-key": key, ...attributes });
  const forget = withItsDraft(input);

  async function send(act, text) {
    const fields = { session: card.key, question: card.question, text };
    const takesDefault = verb === "say" && !text;
    forget(); // The next prompt can show before the answer comes, and must start empty.
    const outcome = await act(takesDefault ? "enter" : verb, fields);
    if (report(outcome, `Sent to ${card.title}.`)) input.value = "";
    else if (input.isConnected) input.dispatchEvent(new Event("input"));
  }

  // An empty answer takes the program's default, so Send on an empty field must never give one.
  const sendNothing = actionButton("Send Enter alone", (act) => send(act, ""));
  return actionForm(
    "Send",
    (act) => send(act, input.value),
    { class: "answer" },
    (submit) => [h("div", { class: "inline" }, input, submit), sendNothing],
  );
}
