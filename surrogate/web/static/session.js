// One session: what it needs, its screen, conversation or journal, and what can be done with it.

import { actionButton, confirm, report } from "./acting.js";
import { Composer } from "./composer.js";
import { ConversationPane } from "./conversation.js";
import { cutText, fill, h } from "./dom.js";
import { JournalPane } from "./journal.js";
import { Needs, cancelTurn } from "./needs.js";
import { go, sessionPath } from "./places.js";
import { ScreenPane } from "./screen.js";
import { state, watch } from "./server.js";
import { badgeFacts, badges } from "./words.js";

// The queue shows this much of a message: up to four lines of up to 120 characters.
const QUEUED_START = /^(?:[^\n]{0,120}\n){0,3}[^\n]{0,120}/u;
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
  const heading = h("h1", { tabindex: -1 }, alias);
  const title = h("div", { class: "title" }, heading, marks);
  const element = h(
    "div",
    { class: "session" },
    h("div", { class: "heading" }, h("div", {}, title, facts), controls),
    h("section", { class: "asks", "aria-label": "What it needs" }, needs.element),
    h("div", { class: "views" }, tabs, holder),
    h("div", { class: "side" }, composer.element, queue),
  );
  let pane = null;
  let key = "";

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
      history.replaceState(null, "", sessionPath(renamed.alias, view));
      return go(location.pathname);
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
      facts.textContent = "No session has this name now.";
      for (const part of [marks, controls, queue]) fill(part, null, () => null);
      return;
    }
    const tags = Object.entries(card.tags).map((tag) => tag.join("="));
    heading.textContent = self.title = card.title;
    facts.textContent = [
      card.program,
      card.alias !== card.title && card.alias,
      card.session.startsWith("tmux/") ? card.session : `${card.host}:${card.session}`,
      card.folder,
      ...tags,
    ]
      .filter(Boolean)
      .join(" · ");
    fill(marks, badgeFacts(card), () => badges(card));
    const isWorking = card.ui_hint === "agent" && card.status === "running";
    const hasEnded = card.status === "ended";
    fill(
      controls,
      [key, card.title, state.mayAct, isWorking, hasEnded, card.paused, card.restartable],
      () => state.mayAct && controlsOf(card, isWorking, hasEnded),
    );
    fill(queue, [state.mayAct, card.queue.map(({ id, reason }) => [id, reason])], () =>
      queueOf(card),
    );
    needs.update(card);
  }

  function close() {
    pane?.close?.();
    watch("");
  }

  const self = { element, update, close, title: alias };
  return self;
}

function controlsOf(card, isWorking, hasEnded) {
  const { title, key: session } = card;
  const control = (name, label, run, style) =>
    actionButton(label, run, { "data-name": name, class: style });

  async function restart(act) {
    const fresh = h("input", { type: "checkbox" });
    const content = [
      h(
        "p",
        {},
        `${hasEnded ? "" : "What runs there now is ended first. "}It keeps its name and its queue, and an agent resumes its conversation.`,
      ),
      h("label", { class: "check" }, fresh, "Start afresh, with a new conversation"),
    ];
    if (!(await confirm(`Restart ${title}?`, content, "Restart"))) return;
    const fields = { session, force: !hasEnded, fresh: fresh.checked };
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
  return [
    isWorking && control("cancel", "Cancel turn", (act) => cancelTurn(card, act)),
    card.listed &&
      (card.paused || !hasEnded) &&
      control("pause", card.paused ? "Resume" : "Pause", switchPause),
    card.restartable && control("restart", "Restart", restart),
    (card.listed || card.restartable) && control("end", hasEnded ? "Remove" : "End", end, "risky"),
  ];
}

function queuedText(text) {
  const [start] = QUEUED_START.exec(text);
  return start === text ? h("p", { class: "said" }, text) : cutText(start, text);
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
  const from = ({ sender }) =>
    state.fleet.sessions.find((each) => each.alias === sender)?.title ?? sender;
  const row = (message) =>
    h(
      "li",
      {},
      queuedText(message.text),
      h("p", { class: "muted" }, `From ${from(message)}. It waits because ${message.reason}.`),
      state.mayAct && actionButton("Take back", (act) => withdraw(act, message)),
    );
  return (
    card.queue.length > 0 && [
      h("h2", {}, `Queue (${card.queue.length})`),
      h("ol", {}, card.queue.map(row)),
    ]
  );
}
