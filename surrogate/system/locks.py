"""File locks. No other module calls `flock`.

A lock belongs to an open file, so it ends with its holder, and a child that inherits the descriptor
holds it too. Closing one descriptor therefore may not free it, and `release` does.

The journal's writer imports this module, so it imports only light parts of the standard library.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# The interval is fixed. With backoff, whoever has waited longest would try least often.
RETRY_INTERVAL = 0.002


def acquire(
    descriptor: int,
    timeout: float = 0.0,
    *,
    shared: bool = False,
    interval: float = RETRY_INTERVAL,
    check: Callable[[], None] | None = None,
) -> bool:
    """Lock an open file, folder or device. False if another still holds it after the timeout.

    With no timeout it tries once. `check` is called between tries, and may raise to end the wait.
    """
    end = time.monotonic() + timeout
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= end:
            return False
        if check:
            check()
        time.sleep(interval)


def release(descriptor: int) -> None:
    """Free the lock, also for each child that has inherited it."""
    with suppress(OSError):  # A terminal that has hung up may refuse.
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def on_path(
    path: os.PathLike[str],
    timeout: float = 0.0,
    *,
    interval: float = RETRY_INTERVAL,
    check: Callable[[], None] | None = None,
) -> Iterator[bool]:
    """Hold the lock on the file at this path, which is made if need be. Yields whether it got it.

    A lock on a deleted file keeps nobody out, since the next caller makes a new file. So only the
    holder may delete the file, and whoever waited for it then starts over.
    """
    end = time.monotonic() + timeout
    while True:
        descriptor = _open(path)
        try:
            is_held = acquire(descriptor, end - time.monotonic(), interval=interval, check=check)
            if not is_held or is_at(descriptor, path):
                yield is_held
                return
        finally:
            release(descriptor)
            os.close(descriptor)


def open_locked(path: os.PathLike[str]) -> int | None:
    """A descriptor that holds the file's lock, to hand to a child. None if another holds it."""
    if acquire(descriptor := _open(path)):
        return descriptor
    os.close(descriptor)
    return None


def is_at(descriptor: int, path: os.PathLike[str]) -> bool:
    """Whether the open file is still the one at this path, and was not deleted or renamed."""
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    return False


def _open(path: os.PathLike[str]) -> int:
    return os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
