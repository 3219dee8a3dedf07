// The browser's storage. Where that is blocked or full, things last as long as the page does.

function Store(name) {
  const unsaved = new Map();
  function attempt(use) {
    try {
      return use(window[name]);
    } catch {
      return undefined;
    }
  }
  return {
    isBlocked: !attempt((storage) => storage),
    get: (key) => unsaved.get(key) ?? attempt((storage) => storage.getItem(key)) ?? null,
    /** A value that `isPrivate` is never written down, since it may be a password. */
    set(key, value, isPrivate = false) {
      const isSaved = !isPrivate && attempt((storage) => (storage.setItem(key, value), true));
      if (isSaved) return void unsaved.delete(key);
      this.remove(key);
      unsaved.set(key, value);
    },
    remove(key) {
      unsaved.delete(key);
      attempt((storage) => storage.removeItem(key));
    },
    clear() {
      unsaved.clear();
      attempt((storage) => storage.clear());
    },
  };
}

export const ofBrowser = Store("localStorage");
export const ofTab = Store("sessionStorage");
