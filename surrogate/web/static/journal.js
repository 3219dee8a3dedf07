// All that a session has printed, a stretch at a time, or the lines that hold some words.

import { actionButton } from "./acting.js";
import { VERBATIM, each, empty, fill, form, h } from "./dom.js";
import { Reader, entry, recall, remember } from "./keeping.js";
import { filters, go, place } from "./places.js";
import { refreshing } from "./refreshing.js";
import { report } from "./results.js";
import { state } from "./server.js";
import { prose } from "./wording.js";

const AROUND = 200; // A match opens with so many lines after it.

export function JournalPane(session) {
  const search = h("input", {
    ...VERBATIM,
    type: "search",
    "aria-label": "Search its journal",
    placeholder: "Search",
  });
  const about = h("div", { class: "tools" });
  const [note, list] = [h("div", {}, empty("Loading its journal…")), h("div")];
  const pane = h(
    "div",
    { class: "reading lines", tabindex: 0, role: "group", "aria-label": "Its journal" },
    note,
    list,
  );
  const submit = () => go(place({ search: search.value }));
  search.addEventListener("input", () => search.value || submit());
  const element = h(
    "div",
    {},
    form({ class: "inline", role: "search" }, submit, search, h("button", {}, "Search")),
    pane,
    about,
  );
  const reader = Reader(pane);
  let opened, isNew, asked;
  let shown = { lines: [] };
  remember(element, "journal", () => ({
    span: span(),
    place: !(isLatest(span()) && reader.isFollowing()) && reader.place(),
    typed: search.value,
  }));

  function open() {
    [opened, isNew] = [entry(), true];
    search.value = recall("journal")?.typed ?? filters().search ?? "";
  }

  /** The lines to ask for. Those on show stay for as long as the reader is not at their end. */
  function span() {
    const { search: words, ...named } = filters();
    if (isNew) return recall("journal")?.span ?? named;
    const isHeld = shown.lines.length > 0 && (shown.has_later || !reader.isFollowing());
    if (!isLatest(named) || !isHeld) return named;
    return words ? { until: shown.lines.at(-1)[0] } : { from: shown.lines[0][0] };
  }

  function ask() {
    asked = span();
    return ["journal", { ...asked, session, search: filters().search ?? "" }];
  }

  function show(log) {
    if (isLatest(asked) && !isLatest(span())) return reading.now(); // They have just scrolled up.
    const { search: words, line, from } = filters();
    const { lines = [], has_earlier, has_later, matches, warnings = [] } = log;
    shown = { lines, has_later };
    reader.steady(() => {
      fill(note, [log.error, !lines.length, words], () => !lines.length && whyEmpty(log, words));
      const rows = lines.map(([number, text]) => [number, text, words, number === Number(line)]);
      each(list, rows, ([number]) => number, Line);
    }, !has_later && reader.isFollowing());
    if (isNew) reader.open(recall("journal")?.place, from ? 0 : undefined);
    isNew = false;
    const [first, last] = [lines[0]?.[0], lines.at(-1)?.[0]];
    const mayKeep = state.mayAct && log.may_keep;
    const isPast = words ? !isLatest(asked) : has_later || !isLatest(filters());
    const link = (label, span) =>
      h("a", { href: place({ search: words, ...span }), "data-name": label }, label);
    fill(about, [first, last, has_earlier, has_later, matches, warnings, isPast, mayKeep], () => [
      has_earlier && link("Earlier", { until: first - 1 }),
      has_later && link("Later", { from: last + 1 }),
      isPast && link("Latest"),
      Boolean(first) &&
        h("span", { class: "muted" }, words ? `Matches: ${matches}` : `Lines ${first} to ${last}`),
      mayKeep && keep,
      warnings.map((warning) => h("small", {}, prose(warning))),
    ]);
  }

  const keep = actionButton("Keep its output from now on", async (act) => {
    report(await act("keep", { session }));
    reading.now();
  });

  function update() {
    if (opened === entry()) return;
    open();
    reading.now();
  }

  open();
  const reading = refreshing(ask, show, 1500);
  return { element, update, close: reading.stop };
}

function isLatest(span) {
  return !(span.from || span.until);
}

function whyEmpty({ error }, words) {
  if (error) return empty("It has no journal to show", prose(error.message));
  return empty(words ? "No line holds these words" : "It has printed nothing yet");
}

function Line() {
  const element = h("div", { class: "numbered" });
  function update(row) {
    const [number, text, words, isChosen] = row;
    element.classList.toggle("chosen", isChosen);
    fill(element, row, () => {
      const context = place({ until: number + AROUND, line: number });
      const gutter = words
        ? h("a", { href: context, "aria-label": `Show line ${number} in its place` }, number)
        : number;
      return [h("span", { class: "number" }, gutter), h("span", {}, marked(text, words))];
    });
  }
  return { element, update };
}

function marked(text, words) {
  if (!words) return text;
  const parts = text.split(new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i"));
  return parts.map((part, index) => (index % 2 ? h("mark", {}, part) : part));
}
