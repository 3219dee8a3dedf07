// Grants: those in force, and giving one. Its whole scope is shown before it can be given.

import { actionButton, modal } from "./acting.js";
import {
  VERBATIM,
  bullets,
  button,
  each,
  empty,
  field,
  fill,
  form,
  h,
  heading,
  plural,
} from "./dom.js";
import { withDraft } from "./drafts.js";
import { refreshing } from "./refreshing.js";
import { Refusal, report, toast } from "./results.js";
import { read, state } from "./server.js";
import { prose } from "./wording.js";
import { tagsOf, timeOf } from "./words.js";

export const USUAL_HOURS = 8;
const HOURS = [1, 4, USUAL_HOURS, 12, 24];

export function GrantsView() {
  const [start, note, list] = [h("div"), h("div"), h("ul", { class: "grants" })];
  const element = h(
    "div",
    { class: "stack" },
    heading("Grants", "What agents may do without asking you", start),
    list,
    note,
  );
  note.append(empty("Loading the grants…"));

  function show({ error, grants = [], warnings = [] }) {
    each(list, grants, (grant) => grant.id, GrantCard);
    fill(note, [error, !grants.length, warnings], () => [
      error && empty("The grants cannot be read", prose(error.message)),
      !error &&
        !grants.length &&
        empty(warnings.length ? "None was found" : "No grant is in force"),
      warnings.map((warning) => h("p", { class: "refusal" }, prose(warning))),
    ]);
  }

  function GrantCard(first) {
    const [scope, uses] = [h("div", { class: "scope" }), h("span", { class: "muted" })];
    async function revoke(act) {
      const fields = { grant: first.id, machine: first.machine ?? "" };
      report(await act("revoke", fields), "The grant is revoked.");
      reading.now();
    }
    const control = actionButton("Revoke", revoke, { class: "risky" });
    function update(grant) {
      const used = grant.uses === null ? "its uses are not known" : plural(grant.uses, "use");
      fill(scope, [grant.sessions, timeOf(grant.expires)], () => scopeOf(grant));
      fill(uses, used, () => `Given at ${timeOf(grant.given)} · ${used}`);
      control.hidden = !state.mayAct;
    }
    const foot = h("div", { class: "heading" }, uses, control);
    return { element: h("li", { class: "card stack" }, scope, foot), update };
  }

  function update() {
    const give = () => giveGrant().then(reading.now);
    fill(
      start,
      state.mayAct,
      () => state.mayAct && button("New grant", give, { class: "primary" }),
    );
  }

  const reading = refreshing(() => ["grants"], show, 5000);
  return { element, update, close: reading.stop, title: "Grants" };
}

/** All that a grant allows, in words. */
function scopeOf(grant) {
  const code = (text) => h("code", {}, text);
  const tags = tagsOf(grant).join(" ");
  return [
    h("p", {}, h("strong", {}, `Until ${timeOf(grant.expires)}`), ", this is approved unasked:"),
    bullets([
      ...grant.commands.map((words) => [code(words), ", with any further arguments"]),
      grant.edits && "Edits of files in each one's folder, but not of git's or an agent's settings",
    ]),
    h("p", {}, "It holds for:"),
    bullets([
      ...grant.sessions.map((each) => [`${each.title} (${each.agent}), in `, code(each.folder)]),
      tags && ["Workers that they start later with the tag ", code(tags)],
    ]),
    grant.worktrees.length > 0 && [
      h("p", {}, "It also holds when they work in one of these worktrees:"),
      bullets(grant.worktrees.map(code)),
    ],
  ];
}

/** Each agent, and each tag that an agent has, as a label and the terms that name it. */
function holders() {
  const agents = state.fleet.sessions.filter(
    (card) => card.ui_hint === "agent" && card.status !== "ended",
  );
  const found = new Map();
  for (const { key, title, machine = "" } of agents)
    found.set(key, [title, { sessions: [key], machine }]);
  for (const { tags, machine = "" } of agents)
    for (const tag of Object.entries(tags)) {
      const label = `Agents tagged ${tag.join("=")}${machine && ` on ${machine}`}`;
      found.set(label, [label, { tag, machine }]);
    }
  return found;
}

/**
 * Open the form for a grant, perhaps to this card's session. With `covering`, it is the narrowest
 * one for the card's dialog, and opens at its scope. The promise ends when the form is closed.
 */
export function giveGrant(card, covering = false) {
  const choices = holders();
  if (!choices.size) return Promise.resolve(toast("A grant is for an agent, and none runs now."));
  const options = [...choices].map(([value, [label]]) => h("option", { value }, label));
  const holder = h("select", {}, options);
  const commands = h("textarea", { ...VERBATIM, class: "code", rows: 3, placeholder: "npm test" });
  const edits = h("input", { type: "checkbox", checked: covering && card.grantable_edits });
  const hours = h(
    "select",
    {},
    HOURS.map((value) => h("option", { value, selected: value === USUAL_HOURS }, `${value} h`)),
  );
  if (card) holder.value = card.key;
  if (covering) commands.value = card.grantable_commands.join("\n");
  const forget = !covering && withDraft(commands, "grant");
  const refusal = Refusal();
  const review = h("div", { class: "stack", tabindex: -1, hidden: true });
  const fields = form(
    { hidden: covering },
    look,
    field("For", holder),
    field("Commands", commands, "One on each line. Each is the words that a command starts with."),
    h("label", { class: "check" }, edits, "Edits of files in its folder"),
    field("How long", hours),
    h(
      "div",
      { class: "buttons end" },
      button("Go back", () => dialog.close()),
      h("button", { class: "primary" }, "See what it allows"),
    ),
  );

  function showFields(areShown) {
    [fields.hidden, review.hidden] = [!areShown, areShown];
    (areShown ? commands : review).focus();
  }

  async function look() {
    const terms = {
      ...choices.get(holder.value)?.[1],
      commands: commands.value.split("\n").filter((line) => line.trim()),
      edits: edits.checked,
      duration: `${hours.value}h`,
    };
    const grant = await read("preview", { terms: JSON.stringify(terms) });
    if (grant.error) {
      refusal.show({ error: grant.error });
      return showFields(true);
    }
    const give = (act) => giveWith(act, { ...terms, scope: grant.scope });
    refusal.clear();
    review.replaceChildren(
      h("div", { class: "scope" }, scopeOf(grant)),
      ...(grant.warnings ?? []).map((warning) => h("p", { class: "caution" }, prose(warning))),
      h("p", { class: "muted" }, "A dialog that it covers, and that waits now, is approved too."),
      h(
        "div",
        { class: "buttons end" },
        button("Go back", () => dialog.close()),
        button("Change", () => showFields(true)),
        actionButton("Give the grant", give, { class: "danger" }),
      ),
    );
    showFields(false);
  }

  async function giveWith(act, terms) {
    const outcome = await act("grant", terms);
    if (outcome.ok || !dialog.open) {
      report({ ...outcome, warnings: [] }, "The grant is given."); // Its warnings were on show.
      if (outcome.ok && forget) forget();
      return dialog.close();
    }
    if (outcome.error.code === "changed") await look();
    refusal.show(outcome);
  }

  const dialog = modal("Give a grant", refusal.element, fields, review);
  if (covering) look();
  return new Promise((closed) => dialog.addEventListener("close", closed));
}
