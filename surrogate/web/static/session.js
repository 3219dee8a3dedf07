// One session: what it needs, its screen, conversation or journal, and what can be done with it.

import { actionButton, confirm } from "./acting.js";
import { Composer } from "./composer.js";
import { ConversationPane } from "./conversation.js";
import { button, fill, h } from "./dom.js";
import { isFocusFree } from "./focus.js";
import { giveGrant } from "./grants.js";
import { JournalPane } from "./journal.js";
import { Needs, cancelTurn, messageText, retrySwitch } from "./needs.js";
import { go, rename, sessionPath } from "./places.js";
import { report } from "./results.js";
import { ScreenPane } from "./screen.js";
import { state, watch } from "./server.js";
import { prose, titleOf } from "./wording.js";
import { badgeFacts, badges, lasting, tagsOf } from "./words.js";

const PANES = {
  "": ["Screen", ScreenPane],
  conversation: ["Conversation", ConversationPane],
  journal: ["Journal", JournalPane],
};

export function SessionView(alias) {
  const [facts, marks, controls, tabs, queue] = [
    h("p", { class: "muted facts" }),
    h("div", { class: "badges" }),
    h("div", { class: "buttons" }),
    h("nav", { class: "tabs", "aria-label": "Views of this session" }),
    h("section", { class: "queue", "aria-label": "Queue" }),
  ];
  const [needs, composer, holder] = [Needs(), Composer(alias), h("div", { class: "pane" })];
  const doing = h("p", { class: "muted" });
  const heading = h("h1", { tabindex: -1 }, alias);
  const title = h("div", { class: "title" }, heading, marks);
  const element = h(
    "div",
    { class: "session" },
    h("div", { class: "heading" }, h("div", {}, title, facts, doing), controls),
    h("section", { class: "asks", "aria-label": "What it needs" }, needs.element),
    h("div", { class: "views" }, tabs, holder),
    h("div", { class: "side" }, composer.element, queue),
  );
  let pane = null;
  let key = "";
  let askedSecret = false;

  function update() {
    const cards = state.fleet.sessions;
    const named = [
      ...cards.filter((each) => each.alias === alias),
      ...cards.filter((each) => each.session === alias),
    ];
    const card = named.find((each) => each.listed) ?? named[0];
    const renamed = !card && cards.find((each) => each.key === key);
    const asked = location.pathname.split("/")[3] ?? "";
    const view = Object.hasOwn(PANES, asked) ? asked : "";
    if (renamed) {
      composer.moveTo(renamed.alias);
      rename(sessionPath(renamed.alias, view) + location.search);
      return dispatchEvent(new PopStateEvent("popstate"));
    }
    key = card?.key ?? key;
    if (pane?.name !== `${view} ${key}`) {
      pane?.close?.();
      // A journal outlives its session, and is then found by name.
      pane = { name: `${view} ${key}`, ...PANES[view][1](key || alias) };
      holder.replaceChildren(pane.element);
    }
    watch(view === "" && card?.listed ? key : "");
    element.classList.toggle("gone", !card);
    fill(tabs, view, () =>
      Object.entries(PANES).map(([name, [label]]) =>
        h(
          "a",
          {
            href: sessionPath(alias, name),
            "aria-current": name === view && "page",
            "data-name": `tab-${name}`,
          },
          label,
        ),
      ),
    );
    pane.update(card);
    composer.update(card);
    if (!card) {
      fill(facts, null, () => "No session has this name now.");
      for (const part of [marks, controls, queue, doing]) fill(part, null, () => null);
      return;
    }
    self.title = card.title;
    fill(heading, card.title, () => card.title);
    const about = [
      card.program,
      card.alias !== card.title && card.alias,
      card.session.startsWith("tmux/") ? card.session : `${card.host}:${card.session}`,
      card.folder,
      card.branch && `on ${card.branch}`,
      card.owner && `owned by ${titleOf(card.owner)}`,
      ...tagsOf(card),
    ];
    fill(facts, about, () => about.filter(Boolean).join(" · "));
    const turn = card.turn_began && `In this turn for ${lasting(card.turn_began)}`;
    fill(doing, [turn, card.doing], () => [
      turn,
      card.doing && [turn && " · ", h("code", {}, card.doing)],
    ]);
    fill(marks, badgeFacts(card), () => badges(card));
    const isWorking = card.ui_hint === "agent" && card.status === "running";
    const hasEnded = card.status === "ended";
    const switches = [card.paused, card.restartable, card.retry, card.ui_hint, isCutOff(card)];
    fill(
      controls,
      [key, card.title, state.mayAct, isWorking, hasEnded, switches],
      () => state.mayAct && controlsOf(card, isWorking, hasEnded),
    );
    fill(queue, [state.mayAct, card.queue.map(({ id, reason }) => [id, reason])], () =>
      queueOf(card),
    );
    needs.update(card);
    const password = needs.element.querySelector("input[type=password]");
    if (password && !askedSecret && isFocusFree()) password.focus();
    askedSecret = Boolean(password);
  }

  function close() {
    pane?.close?.();
    watch("");
  }

  const self = { element, update, close, title: alias };
  return self;
}

function isCutOff(card) {
  return card.needs.some((need) => ["lost", "cut-off"].includes(need.kind) && need.id);
}

function controlsOf(card, isWorking, hasEnded) {
  const { title, key: session } = card;
  const control = (name, label, run, style) =>
    actionButton(label, run, { "data-name": name, class: style });

  async function restart(act) {
    const fresh = h("input", { type: "checkbox" });
    const goOn = h("input", { type: "checkbox", checked: isCutOff(card) });
    const content = [
      h(
        "p",
        {},
        `${hasEnded ? "" : "What runs there now is ended first. "}It keeps its name and its queue, and an agent resumes its conversation.`,
      ),
      isCutOff(card) && h("label", { class: "check" }, goOn, "Finish the turn that was cut off"),
      h("label", { class: "check" }, fresh, "Start afresh, with a new conversation"),
    ];
    if (!(await confirm(`Restart ${title}?`, content, "Restart"))) return;
    const fields = { session, force: !hasEnded, fresh: fresh.checked, go_on: goOn.checked };
    report(await act("restart", fields), `Restarted ${title}.`);
  }

  async function end(act) {
    const warning = `${hasEnded ? "" : "What runs there is ended. "}It cannot be restarted afterwards.`;
    if (
      !(await confirm(
        `${hasEnded ? "Remove" : "End"} ${title}?`,
        warning,
        hasEnded ? "Remove" : "End session",
      ))
    )
      return;
    if (report(await act("end", { session }), `${title} is gone.`)) go("/");
  }

  const switchPause = async (act) =>
    report(await act(card.paused ? "resume" : "pause", { session }));
  // A machine with release 250e42e has neither grants nor retries.
  const isAgent = card.ui_hint === "agent" && !hasEnded && "retry" in card;
  return [
    isAgent && [button("Give a grant", () => giveGrant(card)), retrySwitch(card)],
    isWorking && control("cancel", "Cancel turn", (act) => cancelTurn(card, act)),
    card.listed &&
      (card.paused || !hasEnded) &&
      control("pause", card.paused ? "Resume" : "Pause", switchPause),
    card.restartable && control("restart", "Restart", restart),
    (card.listed || card.restartable) && control("end", hasEnded ? "Remove" : "End", end, "risky"),
  ];
}

function queueOf(card) {
  async function withdraw(act, message) {
    if (
      !(await confirm(
        "Take this message back?",
        h("pre", { class: "asked" }, message.text),
        "Take it back",
      ))
    )
      return;
    const fields = { message: message.id, machine: card.machine };
    report(await act("withdraw", fields), "The message is taken back.");
  }
  const row = (message) =>
    h(
      "li",
      {},
      messageText(message.text),
      h(
        "p",
        { class: "muted" },
        `From ${titleOf(message.sender)}. `,
        prose(`it waits because ${message.reason}`),
      ),
      state.mayAct && actionButton("Take back", (act) => withdraw(act, message)),
    );
  return (
    card.queue.length > 0 && [
      h("h2", {}, `Queue (${card.queue.length})`),
      h("ol", {}, card.queue.map(row)),
    ]
  );
}
