// An agent's conversation. The server has parsed its Markdown, and only known elements are built.

import { sentence } from "./acting.js";
import { button, each, empty, fill, h, plural, stayingAtEnd } from "./dom.js";
import { refreshing } from "./refreshing.js";

const STEP = 20;
const ELEMENTS = new Set(
  "p br hr pre code em strong s a ul ol li blockquote table thead tbody tr th td".split(" "),
);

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

  function show({ error, messages = [], more, has_transcript }) {
    fill(note, [error, more, has_transcript, !messages.length], () => {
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
          "No agent's transcript is tied to this session. Its screen shows what it does.",
        );
      return messages.length
        ? more && button("Show earlier messages", earlier)
        : empty("Nothing has been said yet");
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
      h("div", { class: "markdown" }, message.body.map(build)),
    ]);
  }
  return { element, update };
}

function build(node) {
  if (typeof node === "string") return node;
  const children = (node.in ?? []).map(build);
  if (/^h[1-6]$/.test(node.tag)) return h("h3", {}, children);
  if (node.tag === "a")
    return h(
      "a",
      { href: node.href, title: node.href, target: "_blank", rel: "noopener noreferrer" },
      children,
    );
  return ELEMENTS.has(node.tag) ? h(node.tag, { start: node.start }, children) : children;
}
