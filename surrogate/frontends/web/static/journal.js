// All that a session has printed, a stretch at a time, or the lines that hold some words.

import { actionButton, report, sentence } from "./acting.js";
import { VERBATIM, empty, fill, form, h, stayingAtEnd } from "./dom.js";
import { filters, go, place } from "./places.js";
import { refreshing } from "./refreshing.js";
import { state } from "./server.js";

const AROUND = 200; // A match opens with so many lines after it.

export function JournalPane(session) {
  const search = h("input", {
    ...VERBATIM,
    type: "search",
    "aria-label": "Search its journal",
    placeholder: "Search all of its output",
  });
  const about = h("div", { class: "tools", role: "status" });
  const lines = h(
    "div",
    { class: "reading lines", tabindex: 0, role: "group", "aria-label": "Its journal" },
    empty("Loading its journal…"),
  );
  const submit = () => go(place({ search: search.value }));
  search.addEventListener("input", () => search.value || submit());
  const element = h(
    "div",
    {},
    form({ class: "inline", role: "search" }, submit, search, h("button", {}, "Search")),
    lines,
    about,
  );
  let [asked, isNew] = [location.search, true];
  search.value = filters().search ?? "";

  function ask() {
    const { search = "", until } = filters();
    return ["journal", { session, search, ...(until && { until }) }];
  }

  function show(log) {
    const { search: words, until, line } = filters();
    stayingAtEnd(lines, () =>
      fill(lines, [log.text, log.first_line, log.error, words, line], () =>
        content(log, words, Number(line)),
      ),
    );
    if (isNew)
      lines.scrollTop =
        (lines.querySelector(".chosen")?.offsetTop ?? lines.scrollHeight) - lines.clientHeight / 2;
    isNew = false;
    const canKeep =
      state.mayAct &&
      !log.ended &&
      log.warnings?.some((warning) => warning.includes("log --start"));
    const hasEarlier = words
      ? log.matches > log.text?.split("\n").length
      : log.first_line > 1 && !log.dropped_lines;
    fill(about, [log.first_line, log.last_line, log.matches, log.warnings, until, canKeep], () => [
      Boolean(log.first_line) &&
        h(
          "span",
          { class: "muted" },
          words ? `Matches: ${log.matches}` : `Lines ${log.first_line} to ${log.last_line}`,
        ),
      hasEarlier &&
        h("a", { href: place({ search: words, until: log.first_line - 1 }) }, "Earlier"),
      until && h("a", { href: place({ search: words }) }, "Latest"),
      canKeep && actionButton("Keep its output from now on", keep),
      log.warnings?.map((warning) => h("small", {}, sentence(warning))),
    ]);
  }

  async function keep(act) {
    report(await act("keep", { session }));
    reading.now();
  }

  function update() {
    if (asked === location.search) return;
    [asked, isNew] = [location.search, true];
    search.value = filters().search ?? "";
    reading.now();
  }

  const reading = refreshing(ask, show, 1500);
  return { element, update, close: reading.stop };
}

function content(log, words, chosen) {
  if (log.error) return empty("It has no journal to show", sentence(log.error.message));
  if (!log.first_line)
    return empty(words ? "No line holds these words" : "It has printed nothing yet");
  return log.text.split("\n").map((text, index) => {
    const [number, rest] = numbered(text, index, log, words);
    const context = place({ until: Number(number) + AROUND, line: number });
    const gutter =
      words && number
        ? h("a", { href: context, "aria-label": `Show line ${number} in its place` }, number)
        : number;
    return h(
      "div",
      { class: number === chosen && "chosen" },
      h("span", { class: "number" }, gutter),
      h("span", {}, marked(rest, words)),
    );
  });
}

/** A search gives each line with its number. Other lines count on, unless some were left out. */
function numbered(text, index, log, words) {
  if (!words) return [log.omitted_lines ? "" : log.first_line + index, text];
  return /^(\d+):(.*)/s.exec(text)?.slice(1) ?? ["", text];
}

function marked(text, words) {
  if (!words) return text;
  const parts = text.split(new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i"));
  return parts.map((part, index) => (index % 2 ? h("mark", {}, part) : part));
}
