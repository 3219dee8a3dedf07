// The start: sign in, then show the view that the address names.

import { VERBATIM, empty, field, form, h } from "./dom.js";
import { FleetView } from "./fleet.js";
import { applyTheme, updateFrame } from "./frame.js";
import { GrantsView } from "./grants.js";
import { arrive, leave, restore } from "./keeping.js";
import { updateNotices } from "./notices.js";
import { go, rename } from "./places.js";
import { RecordView } from "./record.js";
import { ReportView } from "./report.js";
import { problem, speak } from "./results.js";
import { follow, onChange, signIn, state } from "./server.js";
import { SessionView } from "./session.js";
import { sentence, withCode } from "./wording.js";
import { stateOf } from "./words.js";

const VIEWS = { report: ReportView, grants: GrantsView, record: RecordView };

const main = document.getElementById("main");
let view = null;
let waitedBefore = null;
let noticed = null; // The notices are up to date with this fleet.
let signInProblem = "";

/** A view's name, and how it is made. It stays for as long as its name does. */
function wanted() {
  // An alias is plain, but for the @ before a machine and the + before a tmux server.
  const [, first, alias] = location.pathname.replace(/%40|%2B/gi, decodeURIComponent).split("/");
  if (state.link === "signed-out") return [`sign-in ${signInProblem}`, SignInView];
  if (!state.fleet)
    return [
      state.link,
      () => ({ element: empty(state.link === "lost" ? "The server does not answer" : "Loading…") }),
    ];
  if (first === "sessions") return [`session ${alias}`, () => SessionView(alias)];
  return Object.hasOwn(VIEWS, first) ? [first, VIEWS[first]] : ["fleet", FleetView];
}

function update(isNavigation) {
  const waiting = state.fleet?.sessions.filter((card) => card.needs.length) ?? [];
  updateFrame(waiting.length);
  const [name, make] = wanted();
  if (view?.name !== name) {
    view?.close?.();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    view = Object.assign(make(), { name });
    main.replaceChildren(view.element);
    if (isNavigation) {
      scrollTo(0, 0);
      main.querySelector("h1")?.focus({ preventScroll: true });
    }
  }
  view.update?.();
  const prefix = state.link === "lost" ? "(?) " : waiting.length ? `(${waiting.length}) ` : "";
  document.title = `${prefix}${view.title ? `${view.title} · ` : ""}Surrogate`;
  if (!state.fleet) return;
  const newcomers = waiting.filter((card) => waitedBefore && !waitedBefore.has(card.key));
  if (newcomers.length)
    speak(newcomers.map((card) => `${card.title}: ${stateOf(card)}.`).join(" "));
  waitedBefore = new Set(waiting.map((card) => card.key));
  if (noticed !== state.fleet) updateNotices((noticed = state.fleet).notices);
}

function SignInView() {
  const input = h("input", { ...VERBATIM, type: "password", required: true });
  const element = h(
    "div",
    { class: "sign-in card" },
    h("h1", { tabindex: -1 }, "Sign in"),
    h("p", { class: "refusal", role: "alert" }, withCode(signInProblem)),
    h(
      "p",
      {},
      "This page opens with a link that works once. To get one, run this in a terminal on its machine:",
    ),
    h("pre", { class: "asked" }, "surrogate serve --link"),
    form(
      {},
      () => enter(input.value.trim().split("#").at(-1)),
      field("Open the link, or paste it here", input),
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
  return { element, title: "Sign in" };
}

async function enter(token) {
  const cause = await signIn(token);
  signInProblem = cause && sentence(cause);
  if (cause && state.link === "live") problem(withCode(signInProblem));
  update();
}

/** The token leaves the address first, so that it stays in no history. */
async function takeLink() {
  const token = location.hash.slice(1);
  if (!token) return;
  rename(location.pathname + location.search);
  await enter(token);
}

applyTheme();
onChange(() => update());
arrive();
addEventListener("popstate", () => {
  leave();
  arrive();
  update(true);
  restore();
});
addEventListener("hashchange", takeLink);
navigator.serviceWorker?.addEventListener("message", (event) => go(event.data));
navigator.serviceWorker?.startMessages();
await takeLink();
follow();
