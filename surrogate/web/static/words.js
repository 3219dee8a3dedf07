// How a session's state reads, and times.

import { h, plural } from "./dom.js";

const NEEDS = {
  handoff: "Handoff",
  secret: "Needs a password",
  dialog: "Needs an answer",
  question: "Asks a question",
  lost: "Lost",
  "cut-off": "Turn cut off",
  "turn-failed": "Turn failed",
  stalled: "Stalled",
  undelivered: "Message not delivered",
  draft: "Draft in the way",
};
const STATUSES = {
  starting: "Starting",
  idle: "Idle",
  running: "Working",
  "awaiting-input": "Waits for input",
  "awaiting-approval": "Waits for approval",
  "awaiting-secret": "Waits for a password",
  ended: "Ended",
  unknown: "Unknown",
};
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });
const TIMES = {
  short: new Intl.DateTimeFormat([], { timeStyle: "short" }),
  medium: new Intl.DateTimeFormat([], { timeStyle: "medium" }),
};

/** The fleet's filters go by this. */
export function groupOf(card) {
  if (card.needs.length) return "needs";
  return { running: "working", starting: "working", ended: "ended" }[card.status] ?? "idle";
}

export function stateOf(card) {
  if (card.needs.length) return NEEDS[card.needs[0].kind] ?? "Needs you";
  if (card.lost) return NEEDS.lost;
  return STATUSES[card.status] + (card.exit_code === null ? "" : ` (exit ${card.exit_code})`);
}

export function tagsOf({ tags }) {
  return Object.entries(tags).map((tag) => tag.join("="));
}

export function badgeOf(card) {
  return h("span", { class: `badge ${groupOf(card)}` }, stateOf(card));
}

export function badges(card) {
  const until = card.granted_until * 1000;
  const plain = [
    card.queue.length > 0 && `${card.queue.length} queued`,
    card.draft && "Draft in its box",
    card.attached && "Attached",
    card.retry && "Retries",
    until > Date.now() && `Grant until ${timeOf(until)}`,
  ];
  return [
    badgeOf(card),
    card.paused && h("span", { class: "badge paused" }, "Paused"),
    plain.filter(Boolean).map((words) => h("span", { class: "badge plain" }, words)),
  ];
}

export function badgeFacts(card) {
  return badges(card)
    .flat()
    .map((badge) => badge.textContent);
}

/** A time of day, with its date unless that is today. It takes a stamp, or milliseconds. */
export function timeOf(stamp, timeStyle = "short") {
  const when = new Date(stamp);
  if (isNaN(when)) return "?";
  const isToday = when.toDateString() === new Date().toDateString();
  return (isToday ? "" : `${DAY.format(when)} `) + TIMES[timeStyle].format(when);
}

export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${Math.round(seconds)} s`;
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

/** How long ago something began. The page is not drawn often enough to count seconds. */
export function lasting(began) {
  const seconds = Date.now() / 1000 - began;
  return seconds < 60 ? "<1 min" : duration(seconds);
}

export function ago(seconds) {
  const minutes = Math.floor((Date.now() / 1000 - seconds) / 60);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1440
    ? `${Math.floor(minutes / 60)} h ago`
    : `${plural(Math.floor(minutes / 1440), "day")} ago`;
}
