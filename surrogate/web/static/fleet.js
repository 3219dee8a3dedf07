// The fleet: those that need a person first, then the rest by project.

import { button, each, empty, fill, h, plural } from "./dom.js";
import { Needs } from "./needs.js";
import { filters, sessionPath, setFilters } from "./places.js";
import { state } from "./server.js";
import { startSession } from "./start.js";
import { ago, badgeFacts, badges, groupOf } from "./words.js";

const GROUPS = { "": "All", needs: "Needs you", working: "Working", idle: "Idle", ended: "Ended" };
const NO_PROJECT = "Outside a project";

export function FleetView() {
  const search = h("input", {
    type: "search",
    "aria-label": "Search sessions",
    placeholder: "Search names, projects, tags and replies",
    value: filters().q,
    oninput: () => filter({ q: search.value }),
  });
  const chips = h("div", { class: "chips", role: "group", "aria-label": "Show only" });
  const summary = h("p", { class: "muted" });
  const start = h("div");
  const sections = h("div");
  const nothing = h("div");
  const element = h(
    "div",
    { class: "fleet" },
    h(
      "div",
      { class: "heading" },
      h("div", {}, h("h1", { tabindex: -1 }, "Fleet"), summary),
      start,
    ),
    h("div", { class: "toolbar" }, search, chips),
    sections,
    nothing,
  );

  function filter(changes) {
    setFilters(changes);
    update();
  }

  function update() {
    const all = state.fleet.sessions;
    const { q = "", state: group = "" } = filters();
    if (search.value !== q) search.value = q;
    const found = all.filter((card) => matches(card, q));
    const shown = found.filter((card) => !group || groupOf(card) === group);
    const counts = Object.keys(GROUPS).map(
      (name) => found.filter((card) => !name || groupOf(card) === name).length,
    );
    const waiting = all.filter((card) => card.needs.length).length;
    const who = waiting ? `${waiting} waiting for you` : "and nobody waits for you";
    summary.textContent = `${plural(all.length, "session")}, ${who}`;
    fill(
      start,
      state.mayAct,
      () => state.mayAct && button("New session", startSession, { class: "primary" }),
    );
    fill(chips, [group, counts], () =>
      Object.entries(GROUPS).map(([name, label], index) =>
        button([label, " ", h("span", {}, counts[index])], () => filter({ state: name }), {
          "aria-pressed": String(name === group),
          "data-name": `only-${name}`,
        }),
      ),
    );
    each(sections, sectionsOf(shown), (section) => `${section.needs} ${section.title}`, Section);
    fill(nothing, [!shown.length, !all.length], () => {
      if (!all.length)
        return empty(
          "No sessions yet",
          "Start one here, with `surrogate new`, or in tmux or zmx. It shows up by itself.",
        );
      return (
        !shown.length &&
        empty(
          "No session matches",
          button("Show all", () => filter({ q: "", state: "" })),
        )
      );
    });
  }

  return { element, update, title: "Fleet" };
}

function matches(card, query) {
  const tags = Object.entries(card.tags).map((tag) => tag.join("="));
  const said = [card.snippet, ...card.needs.map((need) => need.detail)];
  const all = [card.alias, card.session, card.project, card.folder, card.program, ...tags, ...said]
    .join("\n")
    .toLowerCase();
  return query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

function sectionsOf(cards) {
  const waiting = cards.filter((card) => card.needs.length);
  const rest = cards.filter((card) => !card.needs.length);
  const projects = [...new Set(rest.map((card) => card.project))].sort(
    (a, b) => !a - !b || a.localeCompare(b),
  );
  return [
    ...(waiting.length ? [{ needs: true, title: GROUPS.needs, cards: waiting }] : []),
    ...projects.map((name) => ({
      title: name || NO_PROJECT,
      cards: rest.filter((card) => card.project === name),
    })),
  ];
}

function Section({ title, needs }) {
  const list = h("ul", { class: needs ? "waiting" : "rows" });
  const element = h("section", { "aria-label": title }, h("h2", {}, title), list);
  return {
    element,
    update: ({ cards }) => each(list, cards, (card) => card.key, needs ? WaitingCard : Row),
  };
}

function name(card) {
  return h("h3", {}, h("a", { href: sessionPath(card.alias), "data-name": "open" }, card.title));
}

function about(card, ...more) {
  const words = [
    card.program,
    ...more,
    card.title === card.alias ? card.session : card.alias,
  ].filter((word) => word !== card.title);
  return words.filter(Boolean).join(" · ");
}

function WaitingCard() {
  const head = h("div", { class: "card-head" });
  const needs = Needs();
  function update(card) {
    const facts = about(card, card.project);
    fill(head, [card.alias, card.title, facts, badgeFacts(card)], () => [
      h("div", { class: "who" }, name(card), h("span", { class: "muted" }, facts)),
      h("div", { class: "badges" }, badges(card)),
    ]);
    needs.update(card);
  }
  return { element: h("li", { class: "card" }, head, needs.element), update };
}

function Row() {
  const element = h("li", { class: "row" });
  function update(card) {
    const when = card.active_at ? ago(card.active_at) : "";
    fill(
      element,
      [card.alias, card.title, about(card), badgeFacts(card), card.snippet, when],
      () => [
        h("div", { class: "who" }, name(card), h("span", { class: "muted" }, about(card))),
        h("p", { class: "snippet" }, card.snippet),
        h("div", { class: "badges" }, badges(card)),
        h("span", { class: "when muted" }, when),
      ],
    );
  }
  return { element, update };
}
