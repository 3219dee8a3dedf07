// The audit log: who did what to whom, and whether the log is intact.

import { VERBATIM, button, each, empty, field, fill, form, h, heading, plural } from "./dom.js";
import { recall, remember } from "./keeping.js";
import { messageText } from "./needs.js";
import { filters, setFilters } from "./places.js";
import { refreshing } from "./refreshing.js";
import { read } from "./server.js";
import { prose } from "./wording.js";
import { timeOf } from "./words.js";

const STEP = 200;
const ASKS_AFTER = 250; // This is in milliseconds.
const PERIODS = { "": "Any time", "1h": "Last hour", "24h": "Last day", "7d": "Last week" };
const ACTIONS = [
  "type send submit clear run answer keys secret cancel interrupt new restart rename prune",
  "set pause resume handoff finish withdraw attach serve link sign-in revoke",
  "grant approve revoke-grant log-start log-stop log-delete trim",
].join(" ");

export function RecordView() {
  const options = (pairs) => pairs.map(([value, label]) => h("option", { value }, label));
  const controls = {
    from: h("input", { ...VERBATIM, list: "from-names", placeholder: "Anyone" }),
    to: h("input", { ...VERBATIM, list: "to-names", placeholder: "Any" }),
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
  const names = {
    from: h("datalist", { id: "from-names" }),
    to: h("datalist", { id: "to-names" }),
  };
  const verdict = h("div", { class: "verdict", role: "status" });
  const again = button("Check again", verify);
  const [aboutTalks, talks] = [h("p", { class: "muted" }), h("ul")];
  const list = h("ol", { class: "timeline" });
  const foot = h("div", { class: "note" }, empty("Loading the record…"));
  const element = h(
    "div",
    { class: "record" },
    heading("Record", "Every action and refusal, the newest first", verdict),
    form(
      { class: "filters", "aria-label": "Filters", oninput: apply },
      apply,
      Object.keys(controls).map((name) => field(labels[name], controls[name])),
      Object.values(names),
    ),
    h(
      "section",
      { class: "talks", "aria-label": "Who spoke to whom" },
      h("h2", {}, "Who spoke to whom"),
      aboutTalks,
      talks,
    ),
    h(
      "section",
      { class: "actions", "aria-label": "Timeline" },
      h("h2", {}, "Timeline"),
      list,
      foot,
    ),
  );
  let count = recall("record") ?? STEP;
  let [asked, typing] = [location.search, null];
  remember(element, "record", () => count);

  /** Put the fields into the address at once, but ask only once the typing has paused. */
  function apply() {
    const fields = Object.entries(controls).map(([name, control]) => [name, control.value]);
    setFilters(Object.fromEntries(fields));
    asked = location.search;
    clearTimeout(typing);
    typing = setTimeout(reading.now, ASKS_AFTER);
  }

  function filter(changes) {
    setFilters(changes);
    update();
  }

  function show({ error, actions = [], talks: pairs = [], more, most }) {
    each(list, withKeysJoined(actions), (action) => action.id || JSON.stringify(action), Action);
    fill(foot, [error, more, count, !actions.length], () => {
      if (error) return empty("The record cannot be read", prose(error.message));
      if (!actions.length)
        return empty(location.search ? "No action matches" : "Nothing is on record yet");
      if (more && count >= most)
        return h("p", { class: "muted" }, "Narrow the filters to see earlier actions.");
      return more && button("Show earlier actions", () => ((count += 3 * STEP), reading.now()));
    });
    fill(aboutTalks, !pairs.length, () =>
      pairs.length
        ? "Messages and commands that were delivered, among the actions shown."
        : "No message or command was delivered among the actions shown.",
    );
    const shares = pairs.map((pair) => ({ ...pair, share: pair.count / pairs[0].count }));
    each(talks, shares, ({ from, to }) => `${from} ${to}`, Talk);
  }

  function Talk({ from, to }) {
    const number = h("strong");
    const label = [h("span", {}, `${from} → ${to}`), " ", number];
    const control = button(label, () => filter({ from, to }), {
      class: "talk",
      "data-name": "talk",
    });
    function update({ count, share }) {
      fill(number, count, () => count);
      control.style.setProperty("--share", `${100 * share}%`);
    }
    return { element: h("li", {}, control), update };
  }

  async function offerNames() {
    const known = await read("parties");
    for (const [side, list] of Object.entries(names))
      fill(list, known[side], () => known[side]?.map((value) => h("option", { value })));
  }

  async function verify() {
    fill(verdict, "busy", () => [h("span", { class: "badge plain" }, "Checking the log…"), again]);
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
      again,
      !found.ok &&
        h(
          "div",
          { class: "refusal" },
          h("p", {}, prose(found.error.message)),
          found.problems
            ?.slice(0, 5)
            .map((each) => h("p", {}, `${each.file}, line ${each.line}: ${each.message}`)),
        ),
    ]);
  }

  function update() {
    if (asked !== location.search) reading.now();
    asked = location.search;
    for (const [name, control] of Object.entries(controls))
      if (control.value !== (filters()[name] ?? "")) control.value = filters()[name] ?? "";
  }

  function close() {
    clearTimeout(typing);
    reading.stop();
  }

  const reading = refreshing(() => ["record", { ...filters(), count }], show, 2000);
  verify();
  offerNames();
  controls.from.addEventListener("focus", offerNames);
  controls.to.addEventListener("focus", offerNames);
  return { element, update, close, title: "Record" };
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

function Action() {
  const element = h("li");
  function update(action) {
    const at = action.delivered_at || action.ts;
    const tone = { deny: "paused", fail: "paused", allow: "plain" }[action.decision] ?? "needs";
    const source = action.from + (action.for_agent && ` for ${action.for_agent}`);
    fill(element, action, () => [
      h("time", { datetime: at, class: "muted" }, timeOf(at, "medium")),
      h(
        "div",
        { class: "what" },
        h("strong", {}, action.action),
        " · ",
        source,
        action.to && ` → ${action.to}`,
      ),
      h("span", { class: `badge ${tone}` }, action.outcome),
      h(
        "div",
        { class: "detail" },
        action.text && messageText(action.text),
        action.queued_at &&
          h("p", { class: "muted" }, `Queued at ${timeOf(action.queued_at, "medium")}`),
        action.message && h("p", { class: "muted" }, prose(action.message)),
      ),
      h("small", { class: "id" }, [action.id, action.via].filter(Boolean).join(" · ")),
    ]);
  }
  return { element, update };
}
