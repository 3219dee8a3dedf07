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

/** A view's heading, with a line about it and perhaps a control beside it. */
export function heading(title, about, control) {
  const own = [h("h1", { tabindex: -1 }, title), h("p", { class: "muted" }, about)];
  return h("div", { class: "heading" }, h("div", {}, own), control);
}

export function bullets(items) {
  const points = items.filter(Boolean).map((item) => h("li", {}, item));
  return h("ul", {}, points);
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

const CONTROLS = "button, input, select, textarea";
const drawnFrom = new WeakMap();

/**
 * Draw an element's content again only if its facts have changed. A child that comes out the same
 * stays, and so does a selection in it. One with a control is always new: its handler may differ.
 */
export function fill(element, facts, draw) {
  const signature = JSON.stringify(facts);
  if (drawnFrom.has(element) && drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  const earlier = [...element.childNodes];
  const drawn = nodes([draw()]).map((child, index) => {
    const node = child instanceof Node ? child : new Text(child);
    const hasControl = node.matches?.(CONTROLS) || node.querySelector?.(CONTROLS);
    return !hasControl && earlier[index]?.isEqualNode(node) ? earlier[index] : node;
  });
  arrange(element, drawn);
}

/** Make these the parent's children. One that is there already is moved only if it must be. */
function arrange(parent, children) {
  const wanted = new Set(children);
  const focused = document.activeElement;
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
  if (focused !== document.activeElement && focused?.isConnected)
    focused.focus({ preventScroll: true });
}

const partsOf = new WeakMap();

/**
 * Keep one part for each item, in order. A part is `{element, update}`, and keeps its state.
 * Items with the same key are told apart by their order.
 */
export function each(parent, items, keyOf, make) {
  const earlier = partsOf.get(parent) ?? new Map();
  const parts = new Map();
  for (const item of items) {
    let key = String(keyOf(item));
    while (parts.has(key)) key += "+";
    parts.set(key, earlier.get(key) ?? make(item));
    parts.get(key).element.dataset.key = key;
  }
  const made = [...parts.values()];
  arrange(
    parent,
    made.map((part) => part.element),
  );
  items.forEach((item, index) => made[index].update(item));
  partsOf.set(parent, parts);
}

export function empty(title, ...more) {
  return h(
    "div",
    { class: "empty" },
    h("strong", {}, title),
    more.map((line) => h("p", {}, line)),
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
