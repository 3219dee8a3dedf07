// The browser's own notifications. They are the server's notices, so notify.toml rules them too.

import { problem } from "./results.js";
import { cardOf } from "./server.js";
import { ofBrowser } from "./storage.js";

const WANTED = "surrogate.notices";
const WORKER = "/static/worker.js";
let known = null;
let registered = null;

// The content security policy lets only this one script be started by its address.
const policy = globalThis.trustedTypes?.createPolicy("worker", { createScriptURL: () => WORKER });

export function areOn() {
  return Boolean(ofBrowser.get(WANTED)) && globalThis.Notification?.permission === "granted";
}

export async function switchNotices() {
  if (areOn()) return ofBrowser.remove(WANTED);
  if (!(globalThis.Notification && navigator.serviceWorker))
    return problem(
      "This browser has no notifications here. On iOS, put the page on the home screen.",
    );
  if ((await Notification.requestPermission()) !== "granted")
    return problem("The browser's settings block notifications from this page.");
  await (registered ??= worker());
  ofBrowser.set(WANTED, "on");
}

/** Show the new notices, and take back those that have been dealt with. */
export async function updateNotices(notices) {
  // Those that were there when the page was opened are old news.
  const fresh = known ? notices.filter((notice) => !known.has(notice.id)) : [];
  known ??= new Set();
  for (const notice of notices) known.add(notice.id);
  if (!areOn()) return;
  const shower = await (registered ??= worker());
  for (const { id, title, body, path, needs } of fresh.filter(stands)) {
    // With the same tag, several tabs make one notification.
    const options = { body, tag: id, data: { path, needs }, icon: "/static/icon.png" };
    await shower.showNotification(title, options);
  }
  for (const shown of await shower.getNotifications()) if (!stands(shown.data)) shown.close();
}

/** Whether a notice still holds. One that tells of no need always does. */
function stands({ needs = [] }) {
  const isOpen = ([key, kind, id]) =>
    cardOf(key)?.needs.some((need) => need.kind === kind && need.id === id);
  return !needs.length || needs.some(isOpen);
}

/** A phone shows a notification only through a service worker, and only once that is active. */
async function worker() {
  const address = policy?.createScriptURL(WORKER) ?? WORKER;
  const registration = await navigator.serviceWorker.register(address);
  const starting = () => registration.installing ?? registration.waiting;
  while (!registration.active && starting()) {
    await new Promise((done) => starting().addEventListener("statechange", done, { once: true }));
  }
  return registration;
}
