"""Keeping a process that runs for days from growing."""

import ctypes

_M_MMAP_THRESHOLD = -3  # This is from glibc's malloc.h.
_LARGE = 128 * 1024  # glibc starts with this threshold, but raises it unless it has been set.


def give_back_large_blocks() -> None:
    """Otherwise glibc lets each thread keep the largest block that it ever freed.

    Python's table of interned strings is such a block. It takes 2 MB, and is made anew now and
    then by whichever thread adds to it.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # macOS and musl have none.
        mallopt(_M_MMAP_THRESHOLD, _LARGE)
