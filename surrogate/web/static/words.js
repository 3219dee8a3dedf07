// How a session's state reads.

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

/** The fleet's filters go by this. */
export function groupOf(card) {
  if (card.needs.length) return "needs";
  return { running: "working", starting: "working", ended: "ended" }[card.status] ?? "idle";
}

export function stateOf(card) {
  if (card.needs.length) return NEEDS[card.needs[0].kind] ?? "Needs you";
  return STATUSES[card.status] + (card.exit_code === null ? "" : ` (exit ${card.exit_code})`);
}

export function badges(card) {
  return [
    h("span", { class: `badge ${groupOf(card)}` }, stateOf(card)),
    card.paused && h("span", { class: "badge paused" }, "Paused"),
    card.queue.length > 0 && h("span", { class: "badge plain" }, `${card.queue.length} queued`),
    card.draft && h("span", { class: "badge plain" }, "Draft in its box"),
    card.attached && h("span", { class: "badge plain" }, "Attached"),
  ];
}

export function badgeFacts(card) {
  return [stateOf(card), groupOf(card), card.paused, card.queue.length, card.draft, card.attached];
}

export function ago(seconds) {
  const minutes = Math.floor((Date.now() / 1000 - seconds) / 60);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1440
    ? `${Math.floor(minutes / 60)} h ago`
    : `${plural(Math.floor(minutes / 1440), "day")} ago`;
}
