// The report's timeline, as a drawing and as a table. Each mark leads to its place in the
// conversation. The drawing is for a pointer, and the table for a keyboard or a screen reader.

import { each, fill, h } from "./dom.js";
import { go, sessionPath } from "./places.js";
import { duration, timeOf } from "./words.js";

const KINDS = {
  work: "Work",
  waiting: "Waiting",
  approval: "Approval",
  failure: "Failure",
  gap: "Gap: not running, or not known",
};
const TICKS = [1, 2, 5, 15, 30, 60, 120, 180, 360, 720, 1440, 2880].map((minutes) => minutes * 60);
const MOST_TICKS = 6;
const SHORTEST = 120; // The timeline spans at least so many seconds.
const REACH = 16; // A tap counts for a mark that is within so many pixels.

/** The scale of a report's timeline. It starts at the first mark, since a night starts late. */
export function Timeline({ sessions, since, until }) {
  const [earliest, end] = [since, until].map((stamp) => Date.parse(stamp) / 1000);
  const first = Math.min(...sessions.map(({ marks }) => marks[0]?.began ?? end), end - SHORTEST);
  const start = Math.max(earliest, first);
  const share = (at) => (100 * (Math.min(end, Math.max(start, at)) - start)) / (end - start);

  function placed(element, began, ended = began) {
    element.style.left = `${share(began)}%`;
    if (ended > began) element.style.width = `${share(ended) - share(began)}%`;
    return element;
  }

  function axis() {
    const step = TICKS.find((seconds) => (end - start) / seconds <= MOST_TICKS) ?? TICKS.at(-1);
    const midnight = new Date(start * 1000).setHours(0, 0, 0, 0) / 1000;
    const format = step < 720 * 60 ? { timeStyle: "short" } : { weekday: "short", hour: "numeric" };
    const ticks = [];
    for (let at = midnight + Math.ceil((start - midnight) / step) * step; at < end; at += step) {
      const label = new Date(at * 1000).toLocaleString([], format);
      const tick = h("span", { class: share(at) > 75 && "late" }, label);
      if (share(at) < 92) ticks.push(placed(tick, at));
    }
    return h("div", { class: "ticks", "aria-hidden": "true" }, ticks);
  }

  function marksOf(part) {
    const marks = part.marks.map((mark) => {
      const title = [`${timeOf(mark.began * 1000)} ${mark.label}`, mark.about].filter(Boolean);
      const link = { href: pathOf(part, mark), title: title.join(": "), tabindex: -1 };
      return placed(h("a", { ...link, class: `mark ${mark.kind}` }), mark.began, mark.ended);
    });
    return h("div", { "aria-hidden": "true", onclick: followNearest }, marks);
  }

  return { span: [start, end], axis, marksOf };
}

/** A mark can be too thin for a finger. */
function followNearest({ target, currentTarget, clientX: x, clientY: y }) {
  if (target !== currentTarget) return;
  const distances = [...target.children].map((mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    return Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
  });
  const least = Math.min(...distances);
  if (least <= REACH) go(target.children[distances.indexOf(least)].getAttribute("href"));
}

function pathOf(part, mark) {
  if (!part.agent || mark.label.startsWith("Command")) return sessionPath(part.alias, "journal");
  return `${sessionPath(part.alias, "conversation")}?at=${mark.began}`;
}

export function legend() {
  const item = ([kind, label]) => h("li", {}, h("span", { class: `mark ${kind}` }), label);
  return h("ul", { class: "legend", "aria-hidden": "true" }, Object.entries(KINDS).map(item));
}

/** The table of one session's marks. */
export function tableOf() {
  const [caption, rows] = [h("caption", { class: "unseen" }), h("tbody")];
  const headings = ["When", "What", "For", "About"].map((name) => h("th", { scope: "col" }, name));
  const element = h("table", {}, caption, h("thead", {}, h("tr", {}, headings)), rows);

  function Row() {
    const element = h("tr");
    const update = ({ mark, path }) =>
      fill(element, [mark, path], () => [
        h("td", {}, h("a", { href: path }, timeOf(mark.began * 1000))),
        h("td", { class: mark.kind }, mark.label),
        h("td", {}, mark.ended > mark.began && duration(mark.ended - mark.began)),
        h("td", {}, mark.about),
      ]);
    return { element, update };
  }

  function update(part) {
    caption.textContent = `The timeline of ${part.title}`;
    element.hidden = !part.marks.length;
    const items = part.marks.map((mark) => ({ mark, path: pathOf(part, mark) }));
    each(rows, items, ({ mark }) => `${part.alias} ${mark.began} ${mark.kind}`, Row);
  }

  return { element, update };
}
