// The page's addresses. Every view has one, so Back, reloading and bookmarks all work.

export function sessionPath(alias, view = "") {
  return `/sessions/${encodeURIComponent(alias)}${view && `/${view}`}`;
}

/** Open an address at its start, also if it is the present one. */
export function go(path) {
  if (path === location.pathname + location.search) history.replaceState(null, "", path);
  else history.pushState(null, "", path);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Give the present view another address. It keeps its place, and is no step for Back. */
export function rename(path) {
  history.replaceState(history.state, "", path);
}

export function filters() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/** The present view's address, with only these filters. An empty one is left out. */
export function place(filters) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  return location.pathname + (query.size ? `?${query}` : "");
}

/** Filters live in the address, but each key that is typed is no step for Back. */
export function setFilters(changes) {
  rename(place({ ...filters(), ...changes }));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
