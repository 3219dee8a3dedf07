// A person's place: how far they have scrolled, their focus and their selection. Each entry of the
// browser's history has its own, which is stored as it is left and put back after Back or a reload.

import { addressOf, caretOf, focusAt } from "./focus.js";
import { ofTab } from "./storage.js";

const RESTORES_WITHIN = 10_000; // A view's content comes later, and is awaited for so many ms.
const NEAR_END = 40; // A pane within so many pixels of its end counts as at its end.

const keepers = new Map();
let current = "";
let kept = {};
let pending = {}; // What of the place is yet to be put back.
let timer;

/** The id of the history's present entry. */
export function entry() {
  return current;
}

/** Have `get()` stored with the place, for as long as this element is on the page. */
export function remember(element, name, get) {
  keepers.set(name, { element, get });
}

/** What was remembered under this name when this entry was left, if it has been. */
export function recall(name) {
  return kept[name];
}

/** Store the place of the entry that is being left, while its view is still there. */
export function leave() {
  if (!current || pending.y) return;
  const active = document.activeElement;
  const focus = active.matches("main *") && [addressOf(active), caretOf(active)];
  const place = { y: scrollY, focus, selection: selected() };
  for (const [name, { element, get }] of keepers) if (element.isConnected) place[name] = get();
  ofTab.set(`surrogate.place.${current}`, JSON.stringify(place));
}

/** Take up the history's present entry. Call `restore` once its view is made. */
export function arrive() {
  current = history.state?.entry ?? crypto.randomUUID();
  history.replaceState({ entry: current }, "");
  kept = JSON.parse(ofTab.get(`surrogate.place.${current}`)) ?? {};
  pending = { ...kept };
  clearTimeout(timer);
  timer = setTimeout(giveUp, RESTORES_WITHIN);
}

export function restore() {
  if (pending.y !== undefined) {
    scrollTo(0, pending.y);
    if (Math.abs(scrollY - pending.y) < 1) delete pending.y;
  }
  if (pending.focus && focusAt(...pending.focus)) delete pending.focus;
  const points = pending.selection?.map(pointAt);
  if (points?.every(Boolean)) {
    getSelection().setBaseAndExtent(...points.flat());
    delete pending.selection;
  }
}

function giveUp() {
  pending = {};
}

/** Each end of the selection, as the key of its item and the number of characters into that. */
function selected() {
  if (getSelection().isCollapsed) return null;
  const { startContainer, startOffset, endContainer, endOffset } = getSelection().getRangeAt(0);
  const points = [placeOf(startContainer, startOffset), placeOf(endContainer, endOffset)];
  return points.every(Boolean) ? points : null;
}

function placeOf(node, offset) {
  const item = (node.closest ? node : node.parentElement).closest("[data-key]");
  if (!item) return null;
  const range = new Range();
  range.setStart(item, 0);
  range.setEnd(node, offset);
  return [item.dataset.key, range.toString().length];
}

/** A point between two texts goes with the one that is selected. */
function pointAt([key, count], isEnd) {
  const item = itemWith(document, key);
  const texts = item && document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
  for (let left = count; texts?.nextNode(); left -= texts.currentNode.length)
    if (left < texts.currentNode.length + Boolean(isEnd)) return [texts.currentNode, left];
  return null;
}

function itemWith(parent, key) {
  return parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
}

export function hasSelectionIn(element) {
  return !getSelection().isCollapsed && getSelection().containsNode(element, true);
}

/** The place of whoever reads a pane that scrolls, and whose items are made by `each`. */
export function Reader(pane) {
  const offsetOf = (item) => item.getBoundingClientRect().top - pane.getBoundingClientRect().top;

  /** Whether they are at its end, and so want to see what comes. */
  function isFollowing() {
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_END;
    return isAtEnd && !hasSelectionIn(pane);
  }

  /** The first item in sight, and how far that is from the pane's top. */
  function place() {
    const items = [...pane.querySelectorAll("[data-key]")];
    const item = items.find((each) => offsetOf(each) + each.offsetHeight > 0);
    return item && { key: item.dataset.key, offset: offsetOf(item) };
  }

  /** This gives whether that item is still there. */
  function goTo(place) {
    const item = place && itemWith(pane, place.key);
    if (item) pane.scrollTop += offsetOf(item) - place.offset;
    return Boolean(item);
  }

  /** Run `change`. Then show the end if `follows`, and else what was in sight before. */
  function steady(change, follows = isFollowing()) {
    const before = !follows && place();
    change();
    if (follows) pane.scrollTop = pane.scrollHeight;
    else goTo(before);
  }

  /** Go where they were, or else to the item that the address has chosen, or else to `top`. */
  function open(place, top = pane.scrollHeight) {
    const chosen = pane.querySelector(".chosen");
    if (goTo(place)) return;
    if (!chosen) return void (pane.scrollTop = top);
    goTo({ key: chosen.dataset.key, offset: pane.clientHeight / 3 });
    pane.scrollIntoView({ block: "nearest" }); // On a phone, a dialog's card can stand above it.
  }

  return { isFollowing, place, steady, open };
}

history.scrollRestoration = "manual";
addEventListener("pagehide", leave);
// A phone may end a page that is out of sight, with no further event.
document.addEventListener("visibilitychange", () => document.hidden && leave());
for (const event of ["wheel", "pointerdown", "keydown"])
  addEventListener(event, giveUp, { capture: true, passive: true });
new MutationObserver(restore).observe(document.getElementById("main"), {
  childList: true,
  subtree: true,
});
