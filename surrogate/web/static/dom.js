// Building the page. Text only ever enters it as text nodes, so nothing is read as markup.

/** An element. `on…` names a listener, and any other name an attribute. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

export function field(label, control, hint) {
  return h(
    "label",
    { class: "field" },
    h("span", {}, label),
    control,
    hint && h("small", {}, hint),
  );
}

/** The mark of a cut. A click on it shows `whole`, in place of the element that follows it. */
export function cutMark(words, whole) {
  return h("details", { class: "cut" }, h("summary", {}, words), whole);
}

/** A text of which only the start is shown until the mark of the cut is clicked. */
export function cutText(start, whole) {
  return h(
    "div",
    { class: "cut-text" },
    cutMark("This is cut short. Show all", h("p", { class: "said" }, whole)),
    h("p", { class: "said" }, `${start}…`),
  );
}

/** A form that the page handles itself. One that acts is made by `actionForm`. */
export function form(attributes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...attributes, onsubmit }, children);
}

/** For a field whose text must arrive as it was typed. */
export const VERBATIM = {
  autocomplete: "off",
  autocapitalize: "off",
  autocorrect: "off",
  spellcheck: "false",
};

const drawnFrom = new WeakMap();

/** Draw an element's content again only if its facts have changed. This tells whether they had. */
export function fill(element, facts, draw) {
  const signature = JSON.stringify(facts);
  if (drawnFrom.get(element) === signature) return false;
  drawnFrom.set(element, signature);
  const { dataset, selectionStart, selectionEnd } = document.activeElement;
  const focused = element.contains(document.activeElement) && dataset.name;
  element.replaceChildren(...nodes([draw()]));
  // A keyboard's user must not lose their place when a button or a field is drawn anew.
  const again = focused && element.querySelector(`[data-name="${focused}"]`);
  if (again) again.focus();
  if (again?.type === "text") again.setSelectionRange(selectionStart, selectionEnd);
  return true;
}

const partsOf = new WeakMap();

/** Keep one part for each item, in order. A part is `{element, update}`, and keeps its state. */
export function each(parent, items, keyOf, make) {
  const earlier = partsOf.get(parent) ?? new Map();
  const parts = new Map(items.map((item) => [keyOf(item), earlier.get(keyOf(item)) ?? make(item)]));
  for (const [key, part] of earlier) if (!parts.has(key)) part.element.remove();
  const focused = document.activeElement;
  [...parts.values()].forEach((part, index) => {
    if (parent.children[index] !== part.element)
      parent.insertBefore(part.element, parent.children[index] ?? null);
  });
  if (focused !== document.activeElement && focused?.isConnected)
    focused.focus({ preventScroll: true });
  for (const item of items) parts.get(keyOf(item)).update(item);
  partsOf.set(parent, parts);
}

/** Run `change`, and keep a scrolled pane at its end if it was there. */
export function stayingAtEnd(pane, change) {
  const wasAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
  change();
  if (wasAtEnd) pane.scrollTop = pane.scrollHeight;
}

export function empty(title, ...more) {
  return h(
    "div",
    { class: "empty" },
    h("strong", {}, title),
    nodes(more).map((line) => h("p", {}, line)),
  );
}

export function plural(count, word) {
  return `${count.toLocaleString()} ${word}${count === 1 ? "" : "s"}`;
}

function isShown(value) {
  return value !== false && value !== null && value !== undefined;
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => isShown(child) && child !== "");
}
