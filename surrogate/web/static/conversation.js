// An agent's conversation.

import { sentence } from "./acting.js";
import { button, each, empty, fill, h, plural, stayingAtEnd } from "./dom.js";
import { markdown } from "./markdown.js";
import { refreshing } from "./refreshing.js";

const STEP = 20;

export function ConversationPane(session) {
  const note = h("div", { class: "note" }, empty("Loading its conversation…"));
  const list = h("ol", { class: "messages" });
  const element = h(
    "div",
    { class: "reading", tabindex: 0, role: "group", "aria-label": "Its conversation" },
    note,
    list,
  );
  let count = STEP;
  let signs;
  const reading = refreshing(() => ["conversation", { session, count }], show, 2000);

  function earlier() {
    count += 2 * STEP;
    reading.now();
  }

  function show({ error, messages = [], more, has_transcript, warnings = [] }) {
    fill(note, [error, more, has_transcript, !messages.length, warnings], () => {
      if (error)
        return empty(
          "Its conversation cannot be read",
          error.code === "not-found"
            ? "Its host no longer has this session."
            : sentence(error.message),
        );
      if (!has_transcript)
        return empty(
          "No conversation to show",
          warnings.map(sentence).join(" ") ||
            "No agent's transcript is tied to this session. Its screen shows what it does.",
        );
      if (!messages.length) return empty("Nothing has been said yet");
      return [
        ...warnings.map((warning) => h("p", { class: "muted" }, sentence(warning))),
        more && button("Show earlier messages", earlier),
      ];
    });
    stayingAtEnd(element, () => each(list, [...messages.entries()], ([index]) => index, Message));
  }

  function update(card) {
    const latest = `${card?.status} ${card?.snippet}`;
    if ((signs ??= latest) !== latest) reading.now();
    signs = latest;
  }

  return { element, update, close: reading.stop };
}

function Message() {
  const element = h("li");
  function update([, message]) {
    element.className = `message ${message.role}`;
    // Anyone who can type there can write a bookend, so the record has the last word on its sender.
    const from = message.sender
      ? ["Labelled from ", message.sender, h("span", { class: "muted" }, ` · ${message.id}`)]
      : "User";
    fill(element, message, () => [
      h("h2", {}, message.role === "user" ? from : "Agent"),
      message.omitted > 0 &&
        h(
          "p",
          { class: "muted" },
          `Its first ${plural(message.omitted, "character")} are left out.`,
        ),
      markdown(message.body),
    ]);
  }
  return { element, update };
}
