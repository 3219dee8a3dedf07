// What a person has typed and not yet sent. It outlasts its field, Back and a reload.

import { cardOf, onChange } from "./server.js";
import { ofTab } from "./storage.js";

// A prompt can seem gone for a moment while its session prints, but for no more than so many ms.
const SECRET_OUTLASTS_PROMPT = 3000;

// By a session's key: the program that asks for its password, and the timer that forgets that.
const secrets = new Map();

export function draftOf(name) {
  return JSON.parse(ofTab.get(`surrogate.${name}`));
}

/** One that `isPrivate` stays in memory alone, and so is lost with a reload. */
export function keepDraft(name, value, isPrivate) {
  ofTab.set(`surrogate.${name}`, JSON.stringify(value), isPrivate);
}

export function dropDraft(name) {
  ofTab.remove(`surrogate.${name}`);
}

/** Give a field its draft, and keep what is typed. This gives a function that drops the draft. */
export function withDraft(input, name, isPrivate) {
  input.value = draftOf(name) ?? input.value;
  input.addEventListener("input", () => keepDraft(name, input.value, isPrivate));
  return () => dropDraft(name);
}

/** The same for a password. It is forgotten once its program no longer asks for one. */
export function withSecretDraft(input, { key, question }) {
  const [asker] = question.split("-"); // A question's id starts with its program's pid.
  if (secrets.get(key)?.asker !== asker) {
    forgetSecret(key);
    secrets.set(key, { asker, timer: null });
  }
  return withDraft(input, `secret.${key}`, true);
}

function forgetSecret(key) {
  clearTimeout(secrets.get(key)?.timer);
  secrets.delete(key);
  dropDraft(`secret.${key}`);
}

onChange(() => {
  for (const [key, secret] of secrets) {
    if (cardOf(key)?.needs.some((need) => need.kind === "secret")) {
      clearTimeout(secret.timer);
      secret.timer = null;
    } else secret.timer ??= setTimeout(() => forgetSecret(key), SECRET_OUTLASTS_PROMPT);
  }
});
