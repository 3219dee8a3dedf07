"""Keeping a process with threads from growing as it runs for days."""

import ctypes

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # These are from glibc's malloc.h.
_LARGE = 128 * 1024  # glibc starts with this threshold, but raises it unless it has been set.


def keep_small() -> None:
    """Call this before the first thread starts. macOS and musl have no such settings."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Otherwise each thread keeps as much as it ever needed. Python's threads take turns anyway.
        mallopt(_M_ARENA_MAX, 1)
        # Large blocks then go back to the system, as the table of interned strings when it moves.
        mallopt(_M_MMAP_THRESHOLD, _LARGE)
