// What a person has typed and not yet sent. It outlasts its field, Back and a reload.

import { cardOf, onChange } from "./server.js";
import { ofTab } from "./storage.js";

const SECRET_OUTLASTS_PROMPT = 3000; // A prompt can seem gone for a moment while its session prints.

const secrets = new Map(); // By a session's key, the timer that forgets its password, or null.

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

/** Give a field its draft, and keep what is typed. This gives a function that empties both. */
export function withDraft(input, name, isPrivate) {
  input.value = draftOf(name) ?? input.value;
  input.addEventListener("input", () => keepDraft(name, input.value, isPrivate));
  return () => {
    input.value = "";
    dropDraft(name);
  };
}

/** The same for a session's password, which is forgotten once the session asks for none. */
export function withSecretDraft(input, key) {
  if (!secrets.has(key)) secrets.set(key, null);
  return withDraft(input, `secret.${key}`, true);
}

onChange(() => {
  for (const [key, timer] of secrets) {
    if (cardOf(key)?.needs.some((need) => need.kind === "secret")) {
      clearTimeout(timer);
      secrets.set(key, null);
    } else if (!timer) {
      const forget = () => secrets.delete(key) && dropDraft(`secret.${key}`);
      secrets.set(key, setTimeout(forget, SECRET_OUTLASTS_PROMPT));
    }
  }
});
