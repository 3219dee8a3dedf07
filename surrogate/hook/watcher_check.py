"""Tells the hook whether to start the watcher, without the imports of store/watch_list.py."""

import os

from surrogate.hook import records


def is_missing(root: str) -> bool:
    """Whether sessions are to be watched, and no watcher runs. `root` is `records.root`."""
    state = os.path.dirname(root)
    if not os.path.isdir(os.path.join(state, "watched")):
        return False
    try:
        return not records.is_locked(os.path.join(state, "watcher.lock"))
    except OSError:
        return True
