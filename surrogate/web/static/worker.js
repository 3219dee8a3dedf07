// It only opens a session when its notification is clicked. It sees no request and caches nothing.

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data.path));
});

async function open(path) {
  const [tab] = await clients.matchAll({ type: "window", includeUncontrolled: true });
  if (!tab) return clients.openWindow(path);
  tab.postMessage(path);
  return tab.focus();
}
