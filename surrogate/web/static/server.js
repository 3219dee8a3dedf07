// Talking to the server: the key, requests, and the loop that brings news.

import { ofBrowser, ofTab } from "./storage.js";

const KEY = "surrogate.key";
const WAIT_LIMIT = 20_000; // The server answers within 15 s, even with no news.
const ACTION_LIMIT = 180_000; // An action may wait two minutes for a session's lock.

/** `link` is connecting, live, lost or signed-out. */
export const state = {
  link: "connecting",
  cause: "",
  mayAct: false,
  isBehind: false,
  fleet: null,
  screen: null,
  run: "",
};

const listeners = new Set();
let watched = "";
let waiting = new AbortController();

export function onChange(listener) {
  listeners.add(listener);
}

export function cardOf(key) {
  return state.fleet?.sessions.find((card) => card.key === key);
}

/** Wait until this holds, but no longer than so many milliseconds. */
export async function until(holds, milliseconds) {
  const end = Date.now() + milliseconds;
  while (!holds() && Date.now() < end) await new Promise((done) => setTimeout(done, 50));
}

/** The server's JSON. It throws only if no answer came. */
export async function request(path, options = {}) {
  const { body, key = ofBrowser.get(KEY), signal = AbortSignal.timeout(ACTION_LIMIT) } = options;
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: {
      authorization: `Bearer ${key}`,
      ...(body && { "content-type": "application/json" }),
    },
    body: body && JSON.stringify(body),
    signal,
  });
  const answer = await response.json();
  if (answer.error?.code === "signed-out" && ofBrowser.get(KEY) === key) forgetKey();
  return answer;
}

/** For a view's data. With no answer, it gives an error of the usual shape. */
export async function read(path, parameters = {}) {
  try {
    return await request(`${path}?${new URLSearchParams(parameters)}`);
  } catch {
    return { error: { code: "no-answer", message: "the server does not answer" } };
  }
}

/** This gives what went wrong, or "". */
export async function signIn(token) {
  try {
    const answer = await request("sign-in", { body: { token } });
    if (!answer.ok) return answer.error.message;
    const earlier = ofBrowser.get(KEY);
    ofBrowser.set(KEY, answer.key);
    askAgain();
    // Otherwise the earlier key would stay good after this browser has signed out.
    if (earlier) await request("sign-out", { body: {}, key: earlier });
    return "";
  } catch {
    return "the server does not answer";
  }
}

export async function signOut() {
  await request("sign-out", { body: {} });
  forgetKey();
}

/** Follow the screen of the session with this key, or of none. */
export function watch(key) {
  if (key === watched) return;
  watched = key;
  state.screen = null;
  askAgain();
}

export async function follow() {
  let versions = {};
  let release;
  for (let failures = 0; ;) {
    const { signal } = (waiting = new AbortController());
    if (!ofBrowser.get(KEY)) {
      if (state.link !== "signed-out") forgetKey();
      await pause(60_000, signal);
      continue;
    }
    const asked = new URLSearchParams({
      run: state.run,
      behind: state.isBehind ? 1 : "",
      // Until the link is known to work, it asks for everything, so the answer comes at once.
      fleet: state.link === "live" ? versions.fleet : "",
      screen: state.screen ? versions.screen : "",
      ...(document.hidden ? { hidden: 1 } : { session: watched }),
    });
    let news;
    try {
      news = await request(`live?${asked}`, {
        signal: AbortSignal.any([signal, AbortSignal.timeout(WAIT_LIMIT)]),
      });
    } catch {
      news = { error: { message: "" } };
    }
    if (signal.aborted || news.error?.code === "signed-out") continue;
    if (news.error) {
      change({ link: "lost", cause: news.error.message });
      await pause(Math.min(3000, 250 * 2 ** failures++), signal);
      continue;
    }
    // The server has been upgraded, and these files may no longer fit it.
    if ((release ??= news.release) !== news.release) return location.reload();
    failures = 0;
    versions = { ...(news.run === state.run && versions), ...news.versions };
    const { fleet = state.fleet, screen = state.screen } = news;
    change({
      link: "live",
      run: news.run,
      mayAct: news.may_act,
      isBehind: news.behind,
      fleet,
      screen,
    });
    if (news.rests) await pause(document.hidden ? 3000 : 500, signal);
  }
}

function askAgain() {
  waiting.abort();
}

function forgetKey() {
  ofBrowser.remove(KEY);
  ofTab.clear();
  change({ link: "signed-out", fleet: null, screen: null, mayAct: false });
}

function change(facts) {
  Object.assign(state, facts);
  // A listener that fails must not end the loop, or the page would look live and be dead.
  for (const listener of listeners) queueMicrotask(listener);
}

function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    signal.addEventListener("abort", resolve);
  });
}

// After a sleep, the connection that was waiting is dead, and nothing else would say so for long.
let ticked = Date.now();
setInterval(() => {
  if (Date.now() - ticked > 5000 && !document.hidden && state.link === "live") {
    change({ link: "lost", cause: "" });
    askAgain();
  }
  ticked = Date.now();
}, 1000);
document.addEventListener("visibilitychange", () => {
  ticked = Date.now();
  askAgain();
});
for (const event of ["online", "offline"]) addEventListener(event, askAgain);
addEventListener("storage", (event) => event.key === KEY && askAgain());
