// Taking a session's keyboard. Keys go in order, each with the dialog that the page showed for it.

import { actionButton, actionKeys } from "./acting.js";
import { VERBATIM, button, h } from "./dom.js";
import { Refusal, speak, whyNot } from "./results.js";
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
// These move about or back out. Any other key could answer a dialog.
const NEVER_ANSWERS = new Set(
  "Up Down Left Right Home End PPage NPage BSpace Escape C-c".split(" "),
);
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
  let shown = {};
  let dialogsSeen = 0;
  const element = h("div");
  const whenInSight = actionKeys(element);
  const whenDialogIsKnown = actionKeys(element, () => dialogsSeen);
  const input = h("input", {
    ...VERBATIM,
    "aria-label": "Live keys",
    "aria-describedby": "keys-hint",
    placeholder: "Type here",
    onkeydown,
    oninput: (event) => event.isComposing || onText(event),
    oncompositionend: onText,
    onpaste,
  });
  const control = button("Ctrl", () => holdControl(control.ariaPressed !== "true"), {
    "aria-pressed": "false",
  });
  const keys = BAR.map(([label, name, spoken]) =>
    name ? keyButton(label, name, spoken) : control,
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
      "Keys go straight to the session, until Shift-Esc. The record keeps only their number.",
    ),
  );
  const refusal = Refusal({ tabindex: -1 });
  const toggle = actionButton("Take the keyboard", () => take(live.hidden));
  terminal.addEventListener(
    "click",
    () => !live.hidden && getSelection().isCollapsed && input.focus(),
  );

  function keyButton(label, name, spoken) {
    return actionButton(label, (act) => add(act, "key", name), {
      "aria-label": spoken,
      meaning: () => NEVER_ANSWERS.has(name) || dialogsSeen,
      // A second Enter would take the default of the next question.
      repeats: name !== "Enter",
    });
  }

  function take(isTaken) {
    live.hidden = !isTaken;
    toggle.textContent = isTaken ? "Give the keyboard back" : "Take the keyboard";
    terminal.classList.toggle("taken", isTaken);
    terminal.scrollTop = terminal.scrollHeight;
    if (!isTaken) return;
    refusal.clear();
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
    const when = NEVER_ANSWERS.has(name) ? whenInSight : whenDialogIsKnown;
    when(event, (act) => add(act, "key", name));
  }

  function onText(event) {
    if (input.value) whenDialogIsKnown(event, takeText);
    input.value = ""; // Text that was held must not go with a later key.
  }

  function takeText(act) {
    const text = input.value;
    input.value = "";
    if (control.ariaPressed === "true" && /^[!-~]$/.test(text))
      add(act, "key", `C-${text.toLowerCase()}`);
    else add(act, "text", text);
  }

  function onpaste(event) {
    event.preventDefault();
    const text = event.clipboardData.getData("text");
    if (text) whenDialogIsKnown(event, (act) => add(act, "paste", text));
  }

  function add(act, kind, text) {
    // A phone's keyboard holds a word back until it is complete, and that must go first.
    if (input.value) takeText(act);
    holdControl(false);
    const { dialog = "", question = "" } = state.screen ?? {};
    waiting.push({ press: [kind, text], dialog, question });
    if (!isSending) send(act);
  }

  async function send(act) {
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
      refusal.show(outcome, `${whyNot(outcome)} Look at the screen, then take the keyboard again.`);
      refusal.element.focus();
    }
    isSending = false;
  }

  function update(isPossible) {
    // Typing into a dialog's own field gives it a new id, but leaves its question.
    const { dialog, question } = state.screen ?? {};
    if (dialog && !(shown.dialog && question === shown.question)) dialogsSeen++;
    shown = { dialog, question };
    toggle.hidden = !isPossible;
    if (!isPossible && !live.hidden) take(false);
  }

  element.append(live, refusal.element);
  return { element, toggle, update };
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
