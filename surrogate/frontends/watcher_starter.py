"""The process that the hook starts when the watcher is missing. It starts that as any call does."""

from surrogate.api import this_process
from surrogate.store import watch_list

if __name__ == "__main__":
    watch_list.revive(this_process.settings())
