// The browser's own notifications. They are the server's notices, so notify.toml rules them too.

import { toast } from "./acting.js";

const WANTED = "surrogate.notices";
const WORKER = "/static/worker.js";
let known = null;

// The content security policy lets only this one script be started by its address.
const policy = globalThis.trustedTypes?.createPolicy("worker", { createScriptURL: () => WORKER });

export function areOn() {
  return Boolean(localStorage.getItem(WANTED)) && globalThis.Notification?.permission === "granted";
}

export async function switchNotices() {
  if (areOn()) return localStorage.removeItem(WANTED);
  if (!(globalThis.Notification && navigator.serviceWorker))
    return toast("This browser has no notifications for pages.", true);
  if ((await Notification.requestPermission()) !== "granted")
    return toast("The browser's settings block notifications from this page.", true);
  await worker();
  localStorage.setItem(WANTED, "on");
}

/** Those that were there when the page was opened are old news. */
export async function showNew(notices) {
  const fresh = known ? notices.filter((notice) => !known.has(notice.id)) : [];
  known ??= new Set();
  for (const notice of notices) known.add(notice.id);
  for (const { id, title, body, path } of areOn() ? fresh : []) {
    // With the same tag, several tabs make one notification.
    await (
      await worker()
    ).showNotification(title, { body, tag: id, data: path, icon: "/static/icon.svg" });
  }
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
