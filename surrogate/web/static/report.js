// The report: the totals, and a lane for each session with its timeline, commits, tokens and cost.

import { bullets, each, empty, field, fill, h, heading, plural } from "./dom.js";
import { recall, remember } from "./keeping.js";
import { filters, sessionPath, setFilters } from "./places.js";
import { refreshing } from "./refreshing.js";
import { Timeline, legend, tableOf } from "./timeline.js";
import { prose } from "./wording.js";
import { badgeOf, duration, timeOf } from "./words.js";

const PERIODS = { "1h": "Last hour", "12h": "Last 12 hours", "24h": "Last day", "7d": "Last week" };
const USUAL_PERIOD = "12h";
const UNKNOWN = {
  working_seconds: "time in turns",
  blocked_seconds: "time waited",
  cost_usd: "cost",
  git: "commits",
};

export function ReportView() {
  const period = h(
    "select",
    { onchange: () => (setFilters({ since: period.value }), update()) },
    Object.entries(PERIODS).map(([value, label]) => h("option", { value }, label)),
  );
  const times = h("span", {}, "What each session did");
  const [totals, axis] = [h("dl", { class: "totals" }), h("div", { class: "lane axis" })];
  const lanes = h("ol");
  const chart = h("div", { class: "lanes card", hidden: true }, legend(), axis, lanes);
  const note = h("div", { class: "stack" }, empty("Reading the sessions' histories…"));
  const element = h(
    "div",
    { class: "report stack" },
    heading("Report", times, field("Period", period)),
    totals,
    chart,
    note,
  );
  const since = () => filters().since ?? USUAL_PERIOD;
  const opened = recall("report") ?? [];
  remember(element, "report", () =>
    [...lanes.querySelectorAll("details[open]")].map((each) => each.parentElement.dataset.key),
  );
  let asked = since();

  function show(found) {
    const { error, sessions = [], warnings = [], without_history } = found;
    chart.hidden = totals.hidden = !sessions.length;
    if (!error) {
      const timeline = Timeline(found);
      fill(times, timeOf(found.until), () => `${timeOf(found.since)} to ${timeOf(found.until)}`);
      fill(totals, found.totals, () => totalsOf(found.totals));
      fill(axis, timeline.span, timeline.axis);
      // In the order of their first marks, lanes stay where they are as needs come and go.
      const began = (part) => part.marks[0]?.began ?? timeline.span[1];
      const parts = sessions
        .toSorted((a, b) => began(a) - began(b))
        .map((part) => ({ part, timeline }));
      const keyOf = ({ part }) => part.alias;
      each(lanes, parts, keyOf, ({ part }) => Lane(opened.includes(part.alias)));
    }
    fill(note, [error, !sessions.length, warnings, without_history], () => [
      error && empty("The report cannot be made", prose(error.message)),
      !error && !sessions.length && empty("No session has a history in this time"),
      warnings.map((warning) => h("p", { class: "caution" }, prose(warning))),
      sessions.length > 0 &&
        h("p", { class: "muted" }, "A + means at least. Costs are estimates at list prices."),
      without_history > 0 &&
        h(
          "p",
          { class: "muted" },
          `Left out: ${plural(without_history, "session")} with no history.`,
        ),
    ]);
  }

  function update() {
    if (period.value !== since()) period.value = since();
    if (asked !== since()) reading.now();
    asked = since();
  }

  const reading = refreshing(() => ["report", { since: since() }], show, 30_000);
  return { element, update, close: reading.stop, title: "Report" };
}

const sumOf = (counts) =>
  Object.values(counts)
    .filter(Number.isFinite)
    .reduce((a, b) => a + b, 0);
const short = (number) => number.toLocaleString("en", { notation: "compact" });
const dollars = (usd) => `$${usd.toFixed(usd && usd < 0.01 ? 4 : 2)}`;

/** A figure that may be too low has a +. One that could not be seen is never shown as zero. */
function figure(value, spell, isIncomplete) {
  if (value === null || value === undefined) return isIncomplete ? "unknown" : null;
  return spell(value) + (isIncomplete ? "+" : "");
}

function totalsOf(totals) {
  const tile = (label, key, spell = String) =>
    h(
      "div",
      { class: "card" },
      h("dt", { class: "muted" }, label),
      h("dd", {}, figure(totals[key], spell, totals.incomplete.includes(key)) ?? "–"),
    );
  return [
    tile("Turns", "turns", sumOf),
    tile("Failed or cut off", "turns", (turns) => turns.failed + turns.cut_off),
    tile("In turns", "working_seconds", duration),
    tile("Waited", "blocked_seconds", duration),
    tile("Approvals", "approvals"),
    tile("Commits", "commits"),
    tile("Tokens", "tokens", (tokens) => short(sumOf(tokens))),
    tile("Cost", "cost_usd", dollars),
  ];
}

function figuresOf(part) {
  const cell = (label, key, spell) =>
    h(
      "div",
      {},
      h("dt", {}, label),
      h("dd", {}, figure(part[key], spell, key in part.unknown) ?? "–"),
    );
  const shared = part.git?.shared_with.length > 0;
  return [
    cell(shared ? "Commits, shared" : "Commits", "git", (git) => git.commits.length),
    cell("Tokens", "tokens", (tokens) => short(sumOf(tokens))),
    cell("Cost", "cost_usd", dollars),
  ];
}

function summaryOf(part) {
  const plus = (key) => (key in part.unknown ? "at least " : "");
  const words = [
    part.turns && plus("turns") + plural(sumOf(part.turns), "turn"),
    part.working_seconds > 0 && `${duration(part.working_seconds)} in turns`,
    part.blocked_seconds > 0 && `${duration(part.blocked_seconds)} waited`,
    part.approvals?.length > 0 && plus("approvals") + plural(part.approvals.length, "approval"),
    part.commands?.length > 0 && plural(part.commands.length, "command"),
  ];
  return ["Table", ...words.filter(Boolean)].join(" · ");
}

/** What stands above a session's table: its last reply, its commits, and what is not known. */
function notesOf({ last_reply, git, unknown }) {
  const headed = (title, content) => h("div", {}, h("h3", {}, title), content);
  const causes = [...new Set(Object.values(unknown))].map((why) => {
    const keys = Object.keys(unknown).filter((key) => unknown[key] === why);
    const names = keys.map((key) => UNKNOWN[key] ?? key.replaceAll("_", " "));
    return [h("strong", {}, `${names.join(", ")}: `), prose(why)];
  });
  const commit = ({ id, ts, subject }) => [
    h("code", {}, id.slice(0, 8)),
    ` ${timeOf(ts)} `,
    subject,
  ];
  const sharing = git?.shared_with.length ? `, shared with ${git.shared_with.join(", ")}` : "";
  const left = git?.uncommitted_count
    ? [`${plural(git.uncommitted_count, "file")} uncommitted`]
    : [];
  return [
    last_reply && headed("Last reply", h("p", { class: "said" }, last_reply)),
    (git?.commits.length > 0 || left.length > 0) &&
      headed(
        `Commits on ${git.branch ?? "a detached head"}${sharing}`,
        bullets([...git.commits.map(commit), ...left]),
      ),
    causes.length > 0 && headed("Not fully known", bullets(causes)),
  ];
}

function Lane(isOpen) {
  const [who, track] = [h("div", { class: "who" }), h("div", { class: "track" })];
  const [figures, summary] = [
    h("dl", { class: "figures" }),
    h("summary", { "data-name": "table" }),
  ];
  const [notes, table] = [h("div", { class: "stack" }), tableOf()];
  const more = h("details", { open: isOpen, ontoggle: drawMore }, summary, notes, table.element);
  let latest;

  // A night has thousands of rows, so a table is drawn only once it is opened.
  function drawMore() {
    if (!more.open) return;
    fill(notes, [latest.last_reply, latest.git, latest.unknown], () => notesOf(latest));
    table.update(latest);
  }

  function update({ part, timeline }) {
    latest = part;
    const about = [part.agent, part.git?.branch && `on ${part.git.branch}`].filter(Boolean);
    fill(who, [part.title, about, part.needs, part.status, part.lost, part.ended], () => [
      h("h2", {}, h("a", { href: sessionPath(part.alias) }, part.title)),
      badgeOf({ ...part, exit_code: part.ended?.exit_code ?? null }),
      h("span", { class: "muted" }, about.join(" · ")),
    ]);
    fill(track, [timeline.span, part.marks.length], () => timeline.marksOf(part));
    fill(figures, [part.git, part.tokens, part.cost_usd, part.unknown], () => figuresOf(part));
    fill(summary, summaryOf(part), () => summaryOf(part));
    drawMore();
  }

  return { element: h("li", { class: "lane" }, who, track, figures, more), update };
}
