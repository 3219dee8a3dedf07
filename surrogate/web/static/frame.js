// What stands around every view: the top bar, its settings, and the banners.

import { actionButton, confirm, modal } from "./acting.js";
import { button, field, fill, h } from "./dom.js";
import { areOn, switchNotices } from "./notices.js";
import { problem, report } from "./results.js";
import { signOut, state } from "./server.js";
import { ofBrowser } from "./storage.js";
import { sentence, withCode } from "./wording.js";
import { duration } from "./words.js";

const THEME = "surrogate.theme";
const LINKS = { connecting: "Connecting…", live: "Live", lost: "Disconnected" };

// It outlives each drawing of the top bar, so that news of the fleet does not hold the brake.
const pauseAll = actionButton("", async (act) => report(await act(pauseAll.value)), {
  class: "quiet",
  "data-name": "all",
  meaning: () => state.link,
});

export function applyTheme() {
  document.documentElement.style.colorScheme = ofBrowser.get(THEME) ?? "";
}

export function updateFrame(waiting) {
  const isIn = state.link !== "signed-out";
  const isPaused = Boolean(state.fleet?.all_paused);
  const section = /^\/(report|grants|record)$/.exec(location.pathname)?.[1] ?? "fleet";
  const link = (name, href, ...label) =>
    h("a", { href, "aria-current": section === name && "page", "data-name": name }, label);
  const isBehind = state.link === "live" && state.isBehind;
  const isReadOnly = state.link === "live" && !state.mayAct;
  pauseAll.value = isPaused ? "resume" : "pause";
  fill(pauseAll, isPaused, () => (isPaused ? "Resume all" : "Pause all"));
  fill(
    document.getElementById("top"),
    [state.link, isBehind, state.mayAct, section, waiting],
    () => [
      button("Skip to the content", () => document.querySelector("h1")?.focus(), { class: "skip" }),
      h(
        "span",
        { class: "brand" },
        h("img", { src: "/static/icon.svg", alt: "" }),
        h("span", {}, "Surrogate"),
      ),
      isIn && [
        h(
          "nav",
          { "aria-label": "Views" },
          link(
            "fleet",
            "/",
            "Fleet",
            waiting > 0 && [
              " ",
              h("span", { class: "count" }, waiting, h("span", { class: "unseen" }, " waiting")),
            ],
          ),
          link("report", "/report", "Report"),
          link("grants", "/grants", "Grants"),
          link("record", "/record", "Record"),
        ),
        h(
          "span",
          { class: `link ${isBehind ? "lost" : state.link}` },
          h("span", {}, isBehind ? "Delayed" : LINKS[state.link]),
        ),
        isReadOnly && h("span", { class: "badge plain" }, "Read-only"),
        state.mayAct && pauseAll,
        button("⋯", settings, {
          class: "quiet",
          "aria-label": "Settings",
          "data-name": "settings",
        }),
      ],
    ],
  );
  const lost = `Disconnected. ${state.fleet ? "What you see may be out of date. " : ""}Trying again…`;
  const banners = [
    state.link === "lost" && ["problem", state.cause ? `${lost} ${sentence(state.cause)}` : lost],
    isBehind && [
      "problem",
      "The server cannot read the sessions just now. What you see may be out of date.",
    ],
    isPaused && ["", "All input from agents and scripts is paused. Yours still goes through."],
    ofBrowser.isBlocked && ["", "This browser blocks site storage, so a reload signs you out."],
    state.fleet?.trouble && ["problem", sentence(state.fleet.trouble)],
  ].filter(Boolean);
  fill(document.getElementById("banners"), banners, () =>
    banners.map(([tone, words]) => h("p", { class: `banner ${tone}` }, withCode(words))),
  );
  document.body.classList.toggle("stale", state.link === "lost" || isBehind);
}

function delayOfNotices() {
  const seconds = state.fleet?.notices_after;
  const owners = "One about a worker first waits up to two minutes for its owner.";
  if (!seconds) return `A notice comes at once. ${owners}`;
  return `A notice comes only if nobody has dealt with the thing within ${duration(seconds)}. ${owners}`;
}

function settings() {
  const themes = [
    ["", "As the system"],
    ["light", "Light"],
    ["dark", "Dark"],
  ];
  const theme = h(
    "select",
    {},
    themes.map(([value, label]) => h("option", { value }, label)),
  );
  theme.value = ofBrowser.get(THEME) ?? "";
  theme.addEventListener("change", () => {
    ofBrowser.set(THEME, theme.value);
    applyTheme();
  });
  const notices = h("input", { type: "checkbox", checked: areOn() });
  notices.addEventListener("change", () =>
    switchNotices().finally(() => (notices.checked = areOn())),
  );

  async function leave() {
    dialog.close();
    if (
      !(await confirm(
        "Sign this browser out?",
        "To come back you will need a new link from `surrogate serve --link`.",
        "Sign out",
      ))
    )
      return;
    await signOut().catch(() =>
      problem("The server does not answer, so this browser is still signed in."),
    );
  }

  const dialog = modal(
    "Settings",
    field("Theme", theme),
    h("label", { class: "check" }, notices, "Notify me in this browser while the page is open"),
    h("small", {}, delayOfNotices()),
    h(
      "div",
      { class: "buttons end" },
      button("Sign out", leave, { class: "risky" }),
      button("Close", () => dialog.close(), { class: "primary" }),
    ),
  );
}
