// Writing to a session. What was typed stays, through a refusal and a reload, until it has gone.

import { actionButton, actionForm } from "./acting.js";
import { fill, h } from "./dom.js";
import { draftOf, keepDraft } from "./drafts.js";
import { Refusal, problem, toast, warn, whyNot } from "./results.js";
import { state } from "./server.js";
import { sentence } from "./wording.js";

const IN_DOUBT =
  "No answer came, so it may or may not have been delivered. Sending it again as it is cannot deliver it twice.";

export function Composer(alias) {
  // A draft that may have been delivered keeps its id, so sending it again cannot deliver it twice.
  let draft = draftOf(`draft.${alias}`) ?? { text: "", id: crypto.randomUUID() };
  let card = null;
  const label = h("label", { for: "draft" });
  const input = h(
    "textarea",
    {
      id: "draft",
      rows: 3,
      "aria-describedby": "draft-hint",
      oninput: () => keep(input.value),
      onkeydown,
    },
    draft.text,
  );
  const refusal = Refusal();
  if (draft.doubt) refusal.show({ delivery: "unknown" }, draft.doubt);
  const hint = h("small", { id: "draft-hint" });
  // Once an agent has ended, the same words would be a command for its shell.
  const meaning = () => [card?.key, card?.ui_hint];
  const later = actionButton("Queue", (act) => send(act, true), { meaning });
  const element = actionForm(
    "Send",
    (act) => send(act, false),
    { class: "composer", meaning },
    (submit) => [
      label,
      input,
      refusal.element,
      h("div", { class: "foot" }, hint, h("div", { class: "buttons end" }, later, submit)),
    ],
  );

  function keep(text, id = crypto.randomUUID(), doubt = "") {
    draft = { text, id, doubt };
    // A line for a shell could be a password that was typed too early.
    keepDraft(`draft.${alias}`, draft, card.ui_hint !== "agent");
  }

  function onkeydown(event) {
    // A phone's keyboard has no Shift-Enter, so there Enter makes a new line.
    if (
      event.key !== "Enter" ||
      event.shiftKey ||
      event.isComposing ||
      matchMedia("(pointer: coarse)").matches
    )
      return;
    event.preventDefault();
    if (!event.repeat) element.requestSubmit();
  }

  async function send(act, queue) {
    if (!input.value.trim()) return;
    const sent = draft;
    if (sent.doubt && state.link !== "live")
      return problem(`The page is not connected. ${sent.doubt}`, { error: { code: "offline" } });
    input.readOnly = true;
    refusal.clear();
    const fields = {
      session: card.key,
      text: sent.text,
      to_agent: card.ui_hint === "agent",
      queue,
    };
    // The doubt is stored first, since the page may be closed before the answer comes.
    keep(sent.text, sent.id, state.link === "live" ? IN_DOUBT : "");
    const outcome = await act("say", fields, sent.id);
    input.readOnly = false;
    // A message may wait for the turn although Queue was not pressed. That is no problem to dismiss.
    const waitsForTurn = outcome.ok && ["turn", "earlier"].includes(outcome.waits_for);
    if (!waitsForTurn) warn(outcome);
    if (outcome.ok) {
      keep((input.value = ""));
      if (outcome.repeated) return toast("It had already gone, and was not sent again.");
      if (outcome.delivery !== "queued") return toast(`Sent to ${card.title}.`);
      const why = waitsForTurn ? (outcome.warnings ?? []).map(sentence) : [];
      const until = waitsForTurn ? " until its turn ends" : "";
      return toast([`Queued for ${card.title}${until}.`, ...why].join(" "));
    }
    if ((outcome.delivery ?? "none") === "none") keep(sent.text);
    const canWait = !queue && ["dialog", "draft"].includes(outcome.error.code) && !later.hidden;
    const advice = canWait ? " Queue sends it once that has passed." : "";
    const words = outcome.delivery === "unknown" ? IN_DOUBT : whyNot(outcome) + advice;
    refusal.show(outcome, words);
    if (!element.checkVisibility()) problem(refusal.element.textContent, outcome);
  }

  function update(latest) {
    card = latest ?? card;
    // A prompt has its own field, which names what it answers and never stores a password.
    const hasPrompt = latest?.needs.some((need) => ["secret", "question"].includes(need.kind));
    element.hidden = !state.mayAct || !latest || latest.status === "ended" || hasPrompt;
    const isAgent = latest?.ui_hint === "agent";
    // Its screen shows a password prompt a moment before this field gives way to the one for that.
    if (!isAgent && input.value && latest?.status === "awaiting-secret") keep((input.value = ""));
    const name = isAgent ? `Message to ${card?.title}` : `Line for ${card?.title}`;
    fill(label, name, () => name);
    fill(hint, isAgent, () =>
      isAgent ? "Queue waits for the end of its turn." : "It is typed there, with Enter.",
    );
    later.hidden = !isAgent;
    input.spellcheck = isAgent;
    input.autocapitalize = isAgent ? "sentences" : "off";
    input.classList.toggle("code", !isAgent);
  }

  /** Hand the draft on to the composer of the session's new alias. */
  function moveTo(renamed) {
    const { text, id, doubt } = draft;
    keep("");
    alias = renamed;
    keep(text, id, doubt);
  }

  return { element, update, moveTo };
}
