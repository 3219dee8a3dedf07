"""Locks on files that may be deleted.

A lock on a deleted file keeps nobody out, since the next caller makes a new file. So a file is
deleted only by the holder of its lock, and whoever waited for that lock starts over.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surrogate.model.errors import TimedOut
from surrogate.system import paths, polling

SHORT_TIMEOUT = 5.0  # A longer wait retries less often, and can be cancelled.
RETRY_INTERVAL, LONG_RETRY_INTERVAL = 0.002, 0.02


@contextmanager
def held(file: Path, timeout: float = SHORT_TIMEOUT) -> Iterator[None]:
    """Hold the lock on this file, which is made if need be. A timeout of 0 tries once."""
    deadline = polling.Deadline(timeout)
    while True:
        paths.make_folder(file.parent)
        descriptor = os.open(file, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            _acquire(descriptor, file, deadline, timeout)
            if _is_still_at(descriptor, file):
                yield
                return
        finally:
            # A child that another thread has forked shares the lock, so closing would not free it.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


def _acquire(descriptor: int, file: Path, deadline: polling.Deadline, timeout: float) -> None:
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not deadline.left():
            message = f"another surrogate has held {file} for {timeout:g} s; is one stopped?"
            raise TimedOut("busy", message)
        if timeout > SHORT_TIMEOUT:
            polling.check_cancelled()
        time.sleep(RETRY_INTERVAL if timeout <= SHORT_TIMEOUT else LONG_RETRY_INTERVAL)


def _is_still_at(descriptor: int, file: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), file.stat())
    return False
