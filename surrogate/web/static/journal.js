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
    const { search = "", until, line } = filters();
    return ["journal", { session, search, ...(until && { until }), ...(line && { line }) }];
  }

  function show(log) {
    const { search: words, until, line } = filters();
    stayingAtEnd(lines, () =>
      fill(lines, [log.lines, log.error, words, line], () => content(log, words, Number(line))),
    );
    if (isNew)
      lines.scrollTop =
        (lines.querySelector(".chosen")?.offsetTop ?? lines.scrollHeight) - lines.clientHeight / 2;
    isNew = false;
    const canKeep =
      state.mayAct &&
      !log.ended &&
      log.warnings?.some((warning) => warning.includes("log --start"));
    const [first, last] = [log.lines?.[0]?.[0], log.lines?.at(-1)?.[0]];
    fill(about, [first, last, log.has_earlier, log.matches, log.warnings, until, canKeep], () => [
      Boolean(first) &&
        h(
          "span",
          { class: "muted" },
          words ? `Matches: ${log.matches}` : `Lines ${first} to ${last}`,
        ),
      log.has_earlier && h("a", { href: place({ search: words, until: first - 1 }) }, "Earlier"),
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
  if (!log.lines.length)
    return empty(words ? "No line holds these words" : "It has printed nothing yet");
  return log.lines.map(([number, text]) => {
    const context = place({ until: number + AROUND, line: number });
    const gutter = words
      ? h("a", { href: context, "aria-label": `Show line ${number} in its place` }, number)
      : number;
    return h(
      "div",
      { class: number === chosen && "chosen" },
      h("span", { class: "number" }, gutter),
      h("span", {}, marked(text, words)),
    );
  });
}

function marked(text, words) {
  if (!words) return text;
  const parts = text.split(new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i"));
  return parts.map((part, index) => (index % 2 ? h("mark", {}, part) : part));
}
