// The keyboard's focus. When its control is drawn anew it goes to the new one, and when that has
// gone for good it goes to something near by and in sight, where no key acts.

const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex]";
const LANDINGS = "h1, h2, li, p";

let last = null; // The control that has had the focus, with its address and its ancestors.

/** What tells a control from the others, also once it has been drawn anew. */
export function addressOf(control) {
  const name =
    control.dataset.name ??
    control.getAttribute("href") ??
    (control.id || control.ariaLabel || control.labels?.[0]?.firstChild.textContent) ??
    control.textContent;
  return JSON.stringify([control.closest("[data-key]")?.dataset.key, control.tagName, name]);
}

export function caretOf(control) {
  return [control.selectionStart, control.selectionEnd];
}

/** Focus the control with this address, and give whether one is shown. */
export function focusAt(address, caret) {
  const twin = [...document.querySelectorAll(CONTROLS)].find(
    (each) => addressOf(each) === address && each.checkVisibility(),
  );
  twin?.focus({ preventScroll: true });
  if (Number.isInteger(twin?.selectionStart)) twin.setSelectionRange(...caret);
  return Boolean(twin);
}

/** Whether the person is in no control, so that one may take the focus. */
export function isFocusFree() {
  const active = document.activeElement;
  return !active.matches("input, select, textarea, dialog *") || !active.checkVisibility();
}

/** How far down the window the banners reach. */
function covered() {
  return Math.max(0, document.getElementById("banners").getBoundingClientRect().bottom);
}

function isInSight(element) {
  const { top, height } = element.getBoundingClientRect();
  return height > 0 && top >= covered() && top + Math.min(height, 24) <= innerHeight;
}

function mend() {
  if (!last || document.querySelector("dialog[open]")) return;
  const { element, address, ancestors } = last;
  const active = document.activeElement;
  if (element.checkVisibility()) {
    if (active === document.body) last = null; // The person has clicked beside it.
    return;
  }
  if (active !== document.body && active !== element) return;
  if (focusAt(address, caretOf(element))) return;
  for (const ancestor of ancestors.filter((each) => each.isConnected)) {
    const landing = [...ancestor.querySelectorAll(LANDINGS)].find(isInSight);
    if (!landing) continue;
    landing.tabIndex = -1;
    return landing.focus({ preventScroll: true });
  }
  last = null;
  document.querySelector("h1")?.focus();
}

function onFocus({ target: element }) {
  if (element.closest("dialog")) return;
  const ancestors = [];
  for (let each = element.parentElement; each; each = each.parentElement) ancestors.push(each);
  last = { element, address: addressOf(element), ancestors };
}

/** Keep the banners off whatever has the focus, now and when the browser scrolls to it. */
function onBanners([{ target }]) {
  document.documentElement.style.scrollPaddingTop = `${target.offsetHeight + 8}px`;
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  if (document.activeElement.matches("main *") && bottom > 0 && top < covered())
    document.activeElement.scrollIntoView({ block: "nearest" });
}

addEventListener("focusin", onFocus);
addEventListener("focusout", () => setTimeout(mend));
new MutationObserver(mend).observe(document.body, {
  childList: true,
  subtree: true,
  attributeFilter: ["hidden"],
});
new ResizeObserver(onBanners).observe(document.getElementById("banners"));
