// A session's live screen, at the size that its real terminal has.

import { button, empty, fill, h } from "./dom.js";
import { Reader, hasSelectionIn } from "./keeping.js";
import { Keyboard } from "./keyboard.js";
import { state } from "./server.js";
import { prose } from "./wording.js";

const MARGIN = 24;
const MARKS = ["bold", "dim", "italic", "underline", "strike", "conceal"];

export function ScreenPane(key) {
  const rows = h("div");
  const cursor = h("div", { class: "cursor" });
  const grid = h("div", { class: "grid" }, rows, cursor);
  const terminal = h(
    "div",
    { class: "terminal", tabindex: 0, role: "group", "aria-label": "Its screen", translate: "no" },
    grid,
  );
  const note = h("div");
  const size = h("span", { class: "muted size" });
  const keyboard = Keyboard(key, terminal);
  const fit = button(
    "Fit",
    () => fit.setAttribute("aria-pressed", terminal.classList.toggle("fit")),
    { "aria-pressed": "false" },
  );
  const tools = h("div", { class: "tools" }, keyboard.toggle, size, fit);
  const resizing = new ResizeObserver(markCut);
  for (const part of [terminal, grid]) resizing.observe(part);
  const reader = Reader(terminal);
  let [drawn, latest] = [null, null];
  // Whoever types must see what is there now. Otherwise a selection holds the screen still.
  const isHeld = () => hasSelectionIn(terminal) && !terminal.classList.contains("taken");
  const catchUp = () => drawn && (show(), markCut());
  document.addEventListener("selectionchange", catchUp);

  function update(card) {
    const frame = state.screen?.key === key ? state.screen : null;
    const isGone = !card?.listed;
    fill(note, [isGone, !frame, frame?.trouble], () => {
      if (isGone)
        return empty(
          "It has no screen now",
          "Its host no longer has this session. The journal may have its output.",
        );
      if (frame?.trouble) return empty("Its screen cannot be read", prose(frame.trouble));
      return !frame && empty("Loading its screen…");
    });
    terminal.hidden = tools.hidden = isGone || !frame?.rows;
    keyboard.update(!terminal.hidden && state.mayAct && card.status !== "ended");
    latest = terminal.hidden ? drawn : frame;
    show();
  }

  function show() {
    if (latest === drawn || (drawn && isHeld())) return;
    const hasMoved = String(latest.cursor) !== String(drawn?.cursor);
    reader.steady(() => draw((drawn = latest)));
    if (hasMoved && drawn.cursor && terminal.classList.contains("taken")) revealCursor();
  }

  /** A phone shows only a part of the screen, and whoever types needs the part with the cursor. */
  function revealCursor() {
    const [spot, pane] = [cursor, terminal].map((each) => each.getBoundingClientRect());
    const beyond = (start, end) =>
      Math.max(0, spot[end] + MARGIN - pane[end]) + Math.min(0, spot[start] - MARGIN - pane[start]);
    terminal.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
  }

  function draw(frame) {
    // Blank rows at the end would push a short shell out of sight on a phone.
    const count =
      Math.max(
        frame.rows.findLastIndex((runs) => runs.length),
        frame.cursor?.[1] ?? 0,
      ) + 1;
    while (rows.children.length > count) rows.lastChild.remove();
    while (rows.children.length < count) rows.append(h("div", { class: "line" }));
    [...rows.children].forEach((line, y) =>
      fill(line, frame.rows[y] ?? [], () => (frame.rows[y] ?? []).map(run)),
    );
    grid.style.setProperty("--columns", frame.width);
    cursor.hidden = !frame.cursor;
    cursor.style.setProperty("--x", frame.cursor?.[0] ?? 0);
    cursor.style.setProperty("--y", frame.cursor?.[1] ?? 0);
    markCut();
  }

  /** A phone draws no scroll bars, so words must tell that a part of the screen is out of view. */
  function markCut() {
    if (!drawn) return;
    const isCut =
      terminal.scrollHeight > terminal.clientHeight || terminal.scrollWidth > terminal.clientWidth;
    const warning = isHeld() ? "Held while you select" : isCut && "Cut off";
    const words = warning || `${drawn.width} × ${drawn.height}`;
    fill(size, words, () => words);
    size.classList.toggle("is-cut", Boolean(warning));
  }

  return {
    element: h("div", {}, note, terminal, keyboard.element, tools),
    update,
    close() {
      resizing.disconnect();
      document.removeEventListener("selectionchange", catchUp);
    },
  };
}

function run([text, cells, look]) {
  const element = h("span", { class: MARKS.filter((mark) => look[mark]).join(" ") || null }, text);
  const [ink, paper] = [colour(look.colour), colour(look.background)];
  element.style.width = `${cells}ch`;
  element.style.color = (look.reverse ? (paper ?? "var(--terminal)") : ink) ?? "";
  element.style.background = (look.reverse ? (ink ?? "var(--terminal-ink)") : paper) ?? "";
  return element;
}

function colour(value) {
  return typeof value === "number" ? `var(--ansi-${value})` : value;
}
