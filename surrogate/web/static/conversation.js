// An agent's conversations, at their end or around the time that the address names.

import { button, each, empty, fill, h, plural } from "./dom.js";
import { Reader, entry, recall, remember } from "./keeping.js";
import { markdown } from "./markdown.js";
import { filters, place } from "./places.js";
import { refreshing } from "./refreshing.js";
import { prose, titleOf } from "./wording.js";
import { timeOf } from "./words.js";

// A step is a message, a reply, a tool call or an error.
const STEPS = 60; // So many are fetched at a time.
const MOST_STEPS = 500; // The server gives at most so many on each side of a time.

export function ConversationPane(session) {
  const above = h("div", { class: "note" }, empty("Loading its conversation…"));
  const below = h("div", { class: "note" });
  const list = h("ol", { class: "messages" });
  const element = h(
    "div",
    { class: "reading", tabindex: 0, role: "group", "aria-label": "Its conversation" },
    above,
    list,
    below,
  );
  const reader = Reader(element);
  let opened, span, isNew, signs;
  let shown = { steps: [] };
  const isAtEnd = () => !shown.has_later && reader.isFollowing();
  remember(element, "conversation", () => !isAtEnd() && { span, place: reader.place() });

  function open() {
    const { at } = filters();
    const first = at ? { at, before: STEPS, after: STEPS } : { before: STEPS, after: MOST_STEPS };
    [opened, span, isNew] = [entry(), recall("conversation")?.span ?? first, true];
  }

  /** Fetch more on one side. The time that is asked for holds the rest in its place. */
  function extend(side) {
    const { steps } = shown;
    const kept = Math.min(MOST_STEPS, steps.length);
    span =
      side === "before"
        ? { at: steps[0].at, before: STEPS, after: shown.has_later ? kept : MOST_STEPS }
        : { at: steps.at(-1).at, before: kept, after: MOST_STEPS };
    reading.now();
  }

  function show(found) {
    const { error, steps = [], has_earlier, has_later, has_transcript, warnings = [] } = found;
    const follows = isAtEnd();
    shown = { steps, has_later };
    reader.steady(() => {
      fill(above, [error, has_earlier, has_transcript, !steps.length, warnings], () =>
        steps.length
          ? [
              warnings.map((warning) => h("p", { class: "muted" }, prose(warning))),
              has_earlier && button("Show earlier messages", () => extend("before")),
            ]
          : whyEmpty(found),
      );
      each(list, listed(steps), (step) => `${step.at} ${step.role}`, Step);
      fill(below, has_later, () => [
        has_later && button("Show later messages", () => extend("after")),
        has_later && h("a", { href: place({}) }, "Latest"),
      ]);
    }, follows);
    if (isNew) reader.open(recall("conversation")?.place);
    else if (follows && has_later) extend("after");
    isNew = false;
    // From now on it grows only at its end, so nothing leaves from under the reader.
    if (!span.at && steps.at(-1)?.at) span = { ...span, at: steps.at(-1).at, before: steps.length };
  }

  function update(card) {
    const latest = `${card?.status} ${card?.snippet}`;
    const hasMoved = opened !== entry();
    if (hasMoved) open();
    if (hasMoved || ((signs ??= latest) !== latest && !shown.has_later)) reading.now();
    signs = latest;
  }

  open();
  const reading = refreshing(() => ["conversation", { session, ...span }], show, 2000);
  return { element, update, close: reading.stop };
}

function whyEmpty({ error, has_transcript, warnings = [] }) {
  if (error)
    return empty(
      "Its conversation cannot be read",
      error.code === "not-found" ? "Its host no longer has this session." : prose(error.message),
    );
  if (has_transcript) return empty("Nothing has been said yet");
  const none = "No agent's transcript is tied to this session. Its screen shows what it does.";
  return empty("No conversation to show", ...(warnings.length ? warnings.map(prose) : [none]));
}

function listed(steps) {
  const chosen = steps.findLast((step) => step.at <= Number(filters().at));
  return steps.map((step, index) => {
    const hasHeading = step.role === "user" || (steps[index - 1]?.role ?? "user") === "user";
    return { ...step, hasHeading, isChosen: step === chosen };
  });
}

function Step() {
  const element = h("li");
  function update(step) {
    element.className = `message ${step.role}${step.isChosen ? " chosen" : ""}`;
    // Anyone who can type there can write a bookend, so the record has the last word on its sender.
    const user = step.sender ? `Labelled from ${titleOf(step.sender)}` : "User";
    const facts = [step.at > 0 && timeOf(step.at * 1000), step.id].filter(Boolean);
    fill(element, step, () => [
      step.hasHeading &&
        h(
          "h2",
          {},
          step.role === "user" ? user : "Agent",
          h("span", { class: "muted" }, ["", ...facts].join(" · ")),
        ),
      step.omitted > 0 &&
        h("p", { class: "muted" }, `Its first ${plural(step.omitted, "character")} are left out.`),
      markdown(step.body),
    ]);
  }
  return { element, update };
}
