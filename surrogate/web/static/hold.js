// A finger that is already on its way must not land on something that has only just come there.
// So a control is held until it has stood still in sight, with the same meaning, for 0.6 s.

import { h } from "./dom.js";

// All times are in milliseconds.
const HOLDS_FOR = 600;
const LOOK_INTERVAL = 100;
const SIGN_SHOWS_FOR = 2500;
// A button is looked for at its middle and near its corners, as shares of its width and height.
const SPOTS = [
  [0.5, 0.5],
  [0.1, 0.2],
  [0.9, 0.2],
  [0.1, 0.8],
  [0.9, 0.8],
];

const looks = new WeakMap();
let pointerDownAt = 0;
let sign = null;

/** The hold on a button. It starts again when the label, the place or `meaning()` changes. */
export function holdButton(button, meaning) {
  return Hold(
    button,
    () => {
      const place = placeInSight(button);
      return place && [place, button.textContent, meaning?.()];
    },
    (isHeld) => {
      if (button.ariaDisabled !== String(isHeld)) button.ariaDisabled = String(isHeld);
    },
  );
}

/**
 * The hold on keys that are typed in this element. A key goes to the focus wherever that has moved,
 * and typing itself moves a field, so only being in sight and `meaning()` count.
 */
export function holdKeys(element, meaning) {
  return Hold(element, () => {
    const { top, bottom } = element.getBoundingClientRect();
    return element.checkVisibility() && bottom >= 0 && top <= innerHeight && [meaning?.()];
  });
}

/** `describe` gives all that must stay the same, or false while the element is out of sight. */
function Hold(element, describe, show) {
  let described = "";
  let since = Infinity;

  function look() {
    const facts = !document.hidden && describe();
    const latest = JSON.stringify(facts);
    if (latest !== described) since = facts ? performance.now() : Infinity;
    described = latest;
    show?.(performance.now() - since < HOLDS_FOR);
  }

  function restart() {
    described = "";
    look();
  }

  /** Whether this press may act. If it may not, the person is told. */
  function admits(event) {
    look();
    // A click counts from when the finger came down, however long it has stayed there.
    const pressedAt = event.type === "click" && event.detail ? pointerDownAt : event.timeStamp;
    if (pressedAt - since >= HOLDS_FOR) {
      sign?.remove();
      return true;
    }
    // Otherwise a run of taps or keys would get through with its first one after the hold.
    restart();
    showSign(element);
    return false;
  }

  element.dataset.hold = "";
  looks.set(element, [...(looks.get(element) ?? []), look]);
  show?.(true);
  return { admits, restart };
}

/** Where a button is on the glass, and which parts are uncovered. False if its middle is not. */
function placeInSight(button) {
  const { left, top, width, height } = button.getBoundingClientRect();
  const shows = ([x, y]) =>
    button.contains(document.elementFromPoint(left + x * width, top + y * height));
  if (!shows(SPOTS[0])) return false;
  const { offsetLeft, offsetTop, scale } = visualViewport;
  const box = [left - offsetLeft, top - offsetTop, width, height];
  return [box.map((length) => Math.round(length * scale)), SPOTS.map(shows)];
}

/** Say beside the element that a press was ignored. It floats, so that nothing moves for it. */
function showSign(element) {
  sign?.remove();
  const words = "Ignored: this has just moved or changed. Look, then try again.";
  const shown = (sign = h("p", { class: "held", popover: "manual", role: "alert" }, words));
  // A screen reader hears nothing from outside an open dialog.
  (element.closest("dialog") ?? document.body).append(shown);
  shown.showPopover();
  const { left, bottom } = element.getBoundingClientRect();
  const within = (start, room) => `${Math.max(8, Math.min(start, room - 8))}px`;
  shown.style.left = within(left, innerWidth - shown.offsetWidth);
  shown.style.top = within(bottom + 6, innerHeight - shown.offsetHeight);
  setTimeout(() => shown.remove(), SIGN_SHOWS_FOR);
}

function lookAtAll() {
  for (const element of document.querySelectorAll("[data-hold]"))
    for (const look of looks.get(element)) look();
}

function onPointerDown(event) {
  pointerDownAt = event.timeStamp;
  sign?.remove();
}

addEventListener("pointerdown", onPointerDown, { capture: true });
// Not every move has an event, so the clock looks too. It also ends the holds.
setInterval(lookAtAll, LOOK_INTERVAL);
for (const event of ["scroll", "resize", "visibilitychange"])
  addEventListener(event, lookAtAll, { capture: true });
new MutationObserver(lookAtAll).observe(document.body, { childList: true, subtree: true });
