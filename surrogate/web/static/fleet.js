// The fleet: what was lost, those that need a person, and then the rest by project, owner or tag.

import { actionButton, confirm } from "./acting.js";
import { button, each, empty, fill, h, heading, plural } from "./dom.js";
import { Needs } from "./needs.js";
import { filters, sessionPath, setFilters } from "./places.js";
import { report } from "./results.js";
import { state } from "./server.js";
import { startSession } from "./start.js";
import { ofBrowser } from "./storage.js";
import { titleOf } from "./wording.js";
import { ago, badgeFacts, badges, groupOf, lasting, tagsOf } from "./words.js";

const STATES = { "": "All", needs: "Needs you", working: "Working", idle: "Idle", ended: "Ended" };
const GROUPING = "surrogate.grouping";

export function FleetView() {
  const search = h("input", {
    type: "search",
    "aria-label": "Search sessions",
    placeholder: "Search",
    oninput: () => filter({ q: search.value }),
  });
  const grouping = h("select", {
    "aria-label": "Group by",
    onchange() {
      ofBrowser.set(GROUPING, grouping.value);
      update();
    },
  });
  const chips = h("div", { class: "chips", role: "group", "aria-label": "Show only" });
  const summary = h("span");
  const [start, sections, nothing, lost] = [h("div"), h("div"), h("div"), Lost()];
  const element = h(
    "div",
    { class: "fleet" },
    heading("Fleet", summary, start),
    h("div", { class: "toolbar" }, search, grouping, chips),
    lost.element,
    sections,
    nothing,
  );

  function filter(changes) {
    setFilters(changes);
    update();
  }

  function update() {
    const all = state.fleet.sessions;
    const { q = "", state: only = "" } = filters();
    if (search.value !== q) search.value = q;
    const waiting = all.filter((card) => card.needs.length).length;
    const who = waiting ? `${waiting} waiting for you` : "and nobody waits for you";
    fill(summary, [all.length, who], () => `${plural(all.length, "session")}, ${who}`);
    fill(
      start,
      state.mayAct,
      () => state.mayAct && button("New session", startSession, { class: "primary" }),
    );
    const ways = waysToGroup(all);
    fill(grouping, ways, () => ways.map(([value, label]) => h("option", { value }, label)));
    const by = ways.find(([value]) => value === ofBrowser.get(GROUPING))?.[0] ?? "project";
    if (grouping.value !== by) grouping.value = by;
    lost.update(all.filter((card) => card.lost));
    each(sections, sectionsOf(all, by), (section) => section.key, Section);
    const found = narrow(all, q, only);
    const counts = Object.keys(STATES).map(
      (name) => found.filter((card) => !name || groupOf(card) === name).length,
    );
    fill(chips, [only, counts], () =>
      Object.entries(STATES).map(([name, label], index) =>
        button([label, " ", h("span", {}, counts[index])], () => filter({ state: name }), {
          "aria-pressed": String(name === only),
          "data-name": `only-${name}`,
        }),
      ),
    );
    const isBare = !sections.querySelector("section:not([hidden])");
    fill(nothing, [isBare, !all.length], () => {
      if (!all.length)
        return empty(
          "No sessions yet",
          "Start one here, or in tmux or zmx. It shows up by itself.",
        );
      const showAll = button("Show all", () => filter({ q: "", state: "" }));
      return isBare && empty("No session matches", showAll);
    });
  }

  /**
   * Hide the cards that are not wanted, and give those that have the words. A search goes by what is
   * drawn, so it misses nothing that a card shows, and a hidden card keeps what was typed into it.
   */
  function narrow(all, query, only) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const cards = new Map(all.map((card) => [card.key, card]));
    const found = [];
    for (const section of sections.children) {
      const [title, list] = section.children;
      for (const item of list.children) {
        const card = cards.get(item.dataset.key);
        const unseen = [card.session, card.folder, ...tagsOf(card), title.textContent];
        const said = words.length ? [textOf(item), ...unseen].join("\n").toLowerCase() : "";
        const isFound = words.every((word) => said.includes(word));
        if (isFound) found.push(card);
        item.hidden = !isFound || Boolean(only && groupOf(card) !== only);
      }
      section.hidden = [...list.children].every((item) => item.hidden);
    }
    return found;
  }

  return { element, update, title: "Fleet" };
}

function textOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  return [...node.childNodes].map((child) => (child.hidden ? "" : textOf(child))).join("");
}

function waysToGroup(cards) {
  const keys = [...new Set(cards.flatMap((card) => Object.keys(card.tags)))].sort();
  const byTags = keys.map((key) => [`tag:${key}`, `By tag: ${key}`]);
  return [["project", "By project"], ["owner", "By owner"], ...byTags];
}

/** What gives the title of a card's group, and the title for the cards that are in none. */
function groupsBy(by, owners) {
  if (by === "project") return [(card) => card.project, "Outside a project"];
  if (by === "owner") {
    const leadOf = (card) => (owners.has(card.alias) ? card.alias : card.owner);
    return [(card) => leadOf(card) && `Team of ${titleOf(leadOf(card))}`, "In no team"];
  }
  const key = by.replace("tag:", "");
  return [(card) => Object.hasOwn(card.tags, key) && `${key}=${card.tags[key]}`, `No tag ${key}`];
}

function sectionsOf(cards, by) {
  const owners = new Set(cards.map((card) => card.owner));
  const [groupTitle, ofTheRest] = groupsBy(by, owners);
  const waiting = cards.filter((card) => card.needs.length);
  const rest = cards
    .filter((card) => !card.needs.length)
    .sort((a, b) => owners.has(b.alias) - owners.has(a.alias));
  const titles = [...new Set(rest.map((card) => groupTitle(card) || ""))].sort(
    (a, b) => !a - !b || a.localeCompare(b),
  );
  return [
    ...(waiting.length ? [{ key: "needs", title: STATES.needs, cards: waiting }] : []),
    ...titles.map((title) => ({
      key: `${by} ${title}`,
      title: title || ofTheRest,
      cards: rest.filter((card) => (groupTitle(card) || "") === title),
    })),
  ];
}

/** The sessions that went with their host, and the one control that brings them back. */
function Lost() {
  const element = h("section", { class: "lost-team card", "aria-label": "Lost sessions" });

  async function bringBack(act, cards) {
    const content = [
      h("p", {}, cards.map((card) => card.title).join(", ")),
      h("p", {}, "Each agent resumes its conversation, and finishes a turn that was cut off."),
    ];
    const title = `Bring back ${plural(cards.length, "session")}?`;
    if (!(await confirm(title, content, "Bring back", "primary"))) return;
    const outcome = await act("bring-back", { sessions: cards.map((card) => card.key) });
    report(outcome, `${plural(outcome.count ?? 0, "session")} came back.`);
    for (const other of outcome.skipped ?? []) report({ ...other, subject: "bring-back" });
  }

  function update(cards) {
    const team = cards.filter((card) => card.restartable && card.repeatable);
    const others = cards.filter((card) => card.restartable && !card.repeatable);
    const links = (some) => some.flatMap((card, index) => [index > 0 && ", ", link(card)]);
    const facts = cards.map((card) => [card.key, card.title, card.restartable, card.repeatable]);
    element.hidden = !cards.length;
    fill(element, [facts, state.mayAct], () => [
      h(
        "div",
        {},
        h("p", {}, h("strong", {}, "Lost with their host: "), links(cards)),
        others.length > 0 &&
          h(
            "p",
            { class: "muted" },
            "A command may not be safe to repeat, so open these to restart them: ",
            others.map((card) => card.title).join(", "),
          ),
      ),
      state.mayAct &&
        team.length > 0 &&
        actionButton(
          `Bring back ${plural(team.length, "session")}`,
          (act) => bringBack(act, team),
          {
            class: "primary",
          },
        ),
    ]);
  }

  return { element, update };
}

function Section({ key, title }) {
  const needs = key === "needs";
  const list = h("ul", { class: needs ? "waiting" : "rows" });
  const element = h("section", { "aria-label": title }, h("h2", {}, title), list);
  return {
    element,
    update: ({ cards }) => each(list, cards, (card) => card.key, needs ? WaitingCard : Row),
  };
}

function link(card, attributes) {
  return h("a", { href: sessionPath(card.alias), ...attributes }, card.title);
}

function who(card, facts) {
  return h(
    "div",
    { class: "who" },
    h("h3", {}, link(card, { "data-name": "open" })),
    h("span", { class: "muted" }, facts),
  );
}

function about(card, ...more) {
  const words = [
    card.program,
    ...more,
    card.branch && `on ${card.branch}`,
    card.title === card.alias ? card.session : card.alias,
  ].filter((word) => word !== card.title);
  return words.filter(Boolean).join(" · ");
}

function WaitingCard() {
  const head = h("div", { class: "card-head" });
  const needs = Needs();
  function update(card) {
    const owner = card.owner && `owned by ${titleOf(card.owner)}`;
    const turn = card.turn_began && ` · ${lasting(card.turn_began)} into its turn`;
    const facts = about(card, card.project, owner) + (turn || "");
    fill(head, [card.alias, card.title, facts, badgeFacts(card)], () => [
      who(card, facts),
      h("div", { class: "badges" }, badges(card)),
    ]);
    needs.update(card);
  }
  return { element: h("li", { class: "card" }, head, needs.element), update };
}

function Row() {
  const element = h("li", { class: "row" });
  function update(card) {
    const { snippet, doing, turn_began, active_at } = card;
    const when = turn_began ? `for ${lasting(turn_began)}` : active_at ? ago(active_at) : "";
    const facts = [card.alias, card.title, about(card), badgeFacts(card), snippet, doing, when];
    fill(element, facts, () => [
      who(card, about(card)),
      h("p", { class: "snippet" }, doing ? h("code", {}, doing) : snippet),
      h("div", { class: "badges" }, badges(card)),
      h("span", { class: "when muted" }, when),
    ]);
  }
  return { element, update };
}
