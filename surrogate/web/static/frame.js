// What stands around every view: the top bar, its settings, and the banners.

import { actionButton, confirm, modal, report, sentence, toast } from "./acting.js";
import { button, field, fill, h } from "./dom.js";
import { areOn, switchNotices } from "./notices.js";
import { signOut, state } from "./server.js";

const THEME = "surrogate.theme";
const LINKS = { connecting: "Connecting…", live: "Live", lost: "Disconnected" };

// It outlives each drawing of the top bar, so that news of the fleet does not hold the brake.
const pauseAll = actionButton("", async (act) => report(await act(pauseAll.value)), {
  class: "quiet",
  "data-name": "all",
  meaning: () => state.link,
});

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

export function updateFrame(waiting) {
  const isIn = state.link !== "signed-out";
  const isPaused = Boolean(state.fleet?.all_paused);
  const section = location.pathname === "/record" ? "record" : "fleet";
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
    state.fleet?.trouble && ["problem", sentence(state.fleet.trouble)],
  ].filter(Boolean);
  fill(document.getElementById("banners"), banners, () =>
    banners.map(([tone, words]) => h("p", { class: `banner ${tone}` }, words)),
  );
  document.body.classList.toggle("stale", state.link === "lost" || isBehind);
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
  theme.value = localStorage.getItem(THEME) ?? "";
  theme.addEventListener("change", () => {
    localStorage.setItem(THEME, theme.value);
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
      toast("The server does not answer, so this browser is still signed in.", true),
    );
  }

  const dialog = modal(
    "Settings",
    field("Theme", theme),
    h("label", { class: "check" }, notices, "Notify me in this browser while the page is open"),
    h(
      "div",
      { class: "buttons end" },
      button("Sign out", leave, { class: "risky" }),
      button("Close", () => dialog.close(), { class: "primary" }),
    ),
  );
}
