// The audit log: who did what to whom, and whether the log is intact.

import { sentence } from "./acting.js";
import { VERBATIM, button, each, empty, field, fill, form, h, plural } from "./dom.js";
import { filters, setFilters } from "./places.js";
import { refreshing } from "./refreshing.js";
import { read } from "./server.js";

const STEP = 200;
const PERIODS = { "": "Any time", "1h": "Last hour", "24h": "Last day", "7d": "Last week" };
const ACTIONS = [
  "type send submit clear run answer keys secret cancel interrupt new restart rename prune",
  "pause resume handoff finish withdraw attach serve link sign-in revoke",
  "grant approve revoke-grant log-start log-stop log-delete trim",
].join(" ");

export function RecordView() {
  const options = (pairs) => pairs.map(([value, label]) => h("option", { value }, label));
  const controls = {
    from: h("input", { ...VERBATIM, placeholder: "Anyone" }),
    to: h("input", { ...VERBATIM, placeholder: "Any session" }),
    action: h(
      "select",
      {},
      options([["", "Any"], ...ACTIONS.split(" ").map((name) => [name, name])]),
    ),
    since: h("select", {}, options(Object.entries(PERIODS))),
    refused: h(
      "select",
      {},
      options([
        ["", "Any"],
        ["1", "Refused"],
      ]),
    ),
  };
  const labels = { from: "From", to: "To", action: "Action", since: "When", refused: "Outcome" };
  const apply = () =>
    filter(
      Object.fromEntries(
        Object.entries(controls).map(([name, control]) => [name, control.value.trim()]),
      ),
    );
  const verdict = h("div", { class: "verdict", role: "status" });
  const talks = h("section", { class: "talks", "aria-label": "Who spoke to whom" });
  const list = h("ol", { class: "timeline" });
  const foot = h("div", { class: "note" }, empty("Loading the record…"));
  const element = h(
    "div",
    { class: "record" },
    h(
      "div",
      { class: "heading" },
      h(
        "div",
        {},
        h("h1", { tabindex: -1 }, "Record"),
        h("p", { class: "muted" }, "Every action and refusal, the newest first"),
      ),
      verdict,
    ),
    form(
      { class: "filters", "aria-label": "Filters", onchange: apply },
      apply,
      Object.keys(controls).map((name) => field(labels[name], controls[name])),
    ),
    talks,
    h(
      "section",
      { class: "actions", "aria-label": "Timeline" },
      h("h2", {}, "Timeline"),
      list,
      foot,
    ),
  );
  let count = STEP;
  let asked = null;

  function filter(changes) {
    setFilters(changes);
    update();
  }

  function show({ error, actions = [], talks: pairs = [], more, most }) {
    each(list, withKeysJoined(actions), (action) => action.id || JSON.stringify(action), Action);
    fill(foot, [error, more, count, !actions.length], () => {
      if (error) return empty("The record cannot be read", sentence(error.message));
      if (!actions.length)
        return empty(location.search ? "No action matches" : "Nothing is on record yet");
      if (more && count >= most)
        return h(
          "p",
          { class: "muted" },
          "Narrow the filters to see earlier actions, or use `surrogate audit`.",
        );
      return more && button("Show earlier actions", () => ((count += 3 * STEP), reading.now()));
    });
    fill(talks, pairs, () => [
      h("h2", {}, "Who spoke to whom"),
      h(
        "p",
        { class: "muted" },
        pairs.length
          ? "Messages and commands that were delivered, among the actions shown."
          : "No message or command was delivered among the actions shown.",
      ),
      h(
        "ul",
        {},
        pairs.map((pair) =>
          talk(pair, pairs[0].count, () => filter({ from: pair.from, to: pair.to })),
        ),
      ),
    ]);
  }

  async function verify() {
    fill(verdict, "busy", () => h("span", { class: "badge plain" }, "Checking the log…"));
    const found = await read("verify");
    fill(verdict, found, () => [
      found.ok
        ? h(
            "span",
            { class: "badge working" },
            `The log verifies: ${plural(found.records, "record")}`,
          )
        : h(
            "span",
            { class: "badge paused" },
            found.problem_count ? "The log does not verify" : "The log could not be checked",
          ),
      h("small", {}, `at ${new Date().toLocaleTimeString()}`),
      button("Check again", verify),
      !found.ok &&
        h(
          "div",
          { class: "refusal" },
          h("p", {}, sentence(found.error.message)),
          found.problems
            ?.slice(0, 5)
            .map((each) => h("p", {}, `${each.file}, line ${each.line}: ${each.message}`)),
        ),
    ]);
  }

  function update() {
    if (asked === location.search) return;
    if (asked !== null) reading.now();
    asked = location.search;
    for (const [name, control] of Object.entries(controls)) control.value = filters()[name] ?? "";
  }

  const reading = refreshing(() => ["record", { ...filters(), count }], show, 2000);
  verify();
  return { element, update, close: reading.stop, title: "Record" };
}

function senderOf({ from, at_page, via }) {
  if (via === "terminal") return "in the terminal";
  if (via === "unknown") return "not through surrogate";
  return at_page ? "person at the page" : from;
}

function talk(pair, most, onclick) {
  const { to, count } = pair;
  const element = button(
    [h("span", {}, `${senderOf(pair)} → ${to}`), " ", h("strong", {}, count)],
    onclick,
    { class: "talk" },
  );
  element.style.setProperty("--share", `${(100 * count) / most}%`);
  return h("li", {}, element);
}

/** Each few live keys are an action of their own, and would push all else out of sight. */
function withKeysJoined(actions) {
  const joined = [];
  for (const action of actions) {
    const last = joined.at(-1);
    if (!(action.keys && last?.keys && last.to === action.to && last.outcome === action.outcome))
      joined.push({ ...action });
    else last.text = `(${plural((last.keys += action.keys), "key")})`;
  }
  return joined;
}

function timeOf(stamp) {
  const when = new Date(stamp);
  const isToday = when.toDateString() === new Date().toDateString();
  return isNaN(when) ? "?" : isToday ? when.toLocaleTimeString() : when.toLocaleString();
}

function Action() {
  const element = h("li");
  function update(action) {
    const at = action.delivered_at || action.ts;
    const tone = { deny: "paused", fail: "paused", allow: "plain" }[action.decision] ?? "needs";
    const source = senderOf(action) + (action.for_agent && ` for ${action.for_agent}`);
    fill(element, action, () => [
      h("time", { datetime: at, class: "muted" }, timeOf(at)),
      h(
        "div",
        { class: "what" },
        h("strong", {}, action.action),
        " · ",
        source,
        action.to !== "all" && ` → ${action.to}`,
      ),
      h("span", { class: `badge ${tone}` }, action.outcome),
      h(
        "div",
        { class: "detail" },
        action.text && h("p", { class: "said" }, action.text),
        action.queued_at && h("p", { class: "muted" }, `Queued at ${timeOf(action.queued_at)}`),
        action.message && h("p", { class: "muted" }, sentence(action.message)),
      ),
      h("small", { class: "id" }, [action.id, action.via].filter(Boolean).join(" · ")),
    ]);
  }
  return { element, update };
}
