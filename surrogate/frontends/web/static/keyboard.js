// Taking a session's keyboard. Keys go in order, each with the dialog that the page showed for it.

import { act, speak, whyNot } from "./acting.js";
import { VERBATIM, button, h } from "./dom.js";
import { state } from "./server.js";

const MOST_KEYS = 256;
const NAMES = {
  Enter: "Enter",
  Escape: "Escape",
  Tab: "Tab",
  Backspace: "BSpace",
  Delete: "DC",
  Insert: "IC",
  ArrowUp: "Up",
  ArrowDown: "Down",
  ArrowLeft: "Left",
  ArrowRight: "Right",
  Home: "Home",
  End: "End",
  PageUp: "PPage",
  PageDown: "NPage",
};
// Each has its label, its key and the name that a screen reader gives it.
const BAR = [
  ["Esc", "Escape"],
  ["Tab", "Tab"],
  ["⇧Tab", "S-Tab", "Shift-Tab"],
  ["↑", "Up", "Up"],
  ["⌫", "BSpace", "Backspace"],
  ["Ctrl-C", "C-c"],
  ["Ctrl"],
  ["Space", "Space"],
  ["←", "Left", "Left"],
  ["↓", "Down", "Down"],
  ["→", "Right", "Right"],
  ["Enter", "Enter"],
];

export function Keyboard(session, terminal) {
  let waiting = [];
  let isSending = false;
  const input = h("input", {
    ...VERBATIM,
    "aria-label": "Live keys",
    "aria-describedby": "keys-hint",
    placeholder: "Keys typed here go straight to the session",
    onkeydown,
    oninput: (event) => event.isComposing || takeText(),
    oncompositionend: takeText,
    onpaste,
  });
  const control = button("Ctrl", () => holdControl(control.ariaPressed !== "true"), {
    "aria-pressed": "false",
  });
  const keys = BAR.map(([label, name, spoken]) =>
    name ? button(label, () => add("key", name), { "aria-label": spoken }) : control,
  );
  // A tap on these must leave the focus in the field, or a phone would put its keyboard away.
  const bar = h(
    "div",
    {
      class: "keys",
      role: "group",
      "aria-label": "Keys",
      onmousedown: (event) => event.preventDefault(),
    },
    keys,
  );
  const live = h(
    "div",
    { class: "keyboard", hidden: true },
    bar,
    input,
    h(
      "small",
      { id: "keys-hint" },
      "Shift-Esc gives the keyboard back. The record keeps only the number of keys.",
    ),
  );
  const problem = h("p", { class: "refusal", role: "alert", tabindex: -1 });
  const toggle = button("Take the keyboard", () => take(live.hidden));
  terminal.addEventListener(
    "click",
    () => !live.hidden && getSelection().isCollapsed && input.focus(),
  );

  function take(isTaken) {
    live.hidden = !isTaken;
    toggle.textContent = isTaken ? "Give the keyboard back" : "Take the keyboard";
    terminal.classList.toggle("taken", isTaken);
    terminal.scrollTop = terminal.scrollHeight;
    if (!isTaken) return;
    problem.textContent = "";
    input.focus();
    live.scrollIntoView({ block: "nearest" });
    speak("Your keys now go to the session. Shift-Escape gives the keyboard back.");
  }

  function holdControl(isHeld) {
    control.setAttribute("aria-pressed", isHeld);
  }

  function onkeydown(event) {
    if (event.isComposing || event.metaKey) return;
    if (event.key === "Escape" && event.shiftKey) {
      take(false);
      return toggle.focus();
    }
    const name = nameOf(event);
    if (!name) return;
    event.preventDefault();
    add("key", name);
  }

  function takeText() {
    const text = input.value;
    input.value = "";
    if (control.ariaPressed === "true" && /^[!-~]$/.test(text))
      add("key", `C-${text.toLowerCase()}`);
    else if (text) add("text", text);
  }

  function onpaste(event) {
    event.preventDefault();
    const text = event.clipboardData.getData("text");
    if (text) add("paste", text);
  }

  function add(kind, text) {
    // A phone's keyboard holds a word back until it is complete, and that must go first.
    if (input.value) takeText();
    holdControl(false);
    const { dialog = "", question = "" } = state.screen ?? {};
    waiting.push({ press: [kind, text], dialog, question });
    if (!isSending) send();
  }

  async function send() {
    isSending = true;
    while (waiting.length) {
      const { dialog, question } = waiting[0];
      const other = waiting.findIndex((each) => each.dialog !== dialog);
      const batch = waiting.splice(0, Math.min(MOST_KEYS, other < 0 ? waiting.length : other));
      const outcome = await act("keys", {
        session,
        dialog,
        question,
        keys: batch.map((each) => each.press),
      });
      if (outcome.ok) continue;
      // The keys that follow were meant for another screen, so the person must look first.
      waiting = [];
      take(false);
      problem.textContent = `${whyNot(outcome)} Look at the screen, then take the keyboard again.`;
      problem.focus();
    }
    isSending = false;
  }

  function update(isPossible) {
    toggle.hidden = !isPossible;
    if (!isPossible && !live.hidden) take(false);
  }

  return { element: h("div", {}, live, problem), toggle, update };
}

/** The key in tmux's spelling, or "" if it makes a character or belongs to the browser. */
function nameOf(event) {
  const { key, ctrlKey, altKey, shiftKey } = event;
  const held = `${ctrlKey ? "C-" : ""}${altKey ? "M-" : ""}`;
  const name = NAMES[key] ?? (/^F(?:[1-9]|1[0-2])$/.test(key) ? key : "");
  if (name) return `${held}${shiftKey ? "S-" : ""}${name}`;
  const isChord = /^[ -~]$/.test(key) && ctrlKey !== altKey;
  const makesCharacter =
    event.getModifierState("AltGraph") || (altKey && /Mac/.test(navigator.platform));
  const isBrowsers = ctrlKey && (key.toLowerCase() === "v" || (shiftKey && /[a-z]/i.test(key)));
  if (!isChord || makesCharacter || isBrowsers) return "";
  return held + (key === " " ? "Space" : key);
}
