"""One sender at a time in a session.

The lock is an flock on the session's terminal device. So it is shared by callers with different
homes, leaves no file behind, and is gone when its holder is.
"""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from surrogate.model.errors import Error, TimedOut, command
from surrogate.model.session import Session
from surrogate.system import polling, processes, terminal

TIMEOUT = 120.0
# A fixed gap. With backoff, the sender that has waited longest would retry least often.
RETRY_INTERVAL = 0.004


@contextmanager
def held(session: Session, patience: float | None = None) -> Iterator[tuple[int, ...]]:
    """Yields the lock's descriptor; none if the session has no terminal left to type into."""
    program = processes.get(session.pid)
    with ExitStack() as stack:
        lock: tuple[int, ...] = ()
        with suppress(FileNotFoundError):
            if program and program.terminal:
                lock = (stack.enter_context(terminal.opened(program.terminal)),)
        for device in lock:
            _acquire(device, session, patience or TIMEOUT)
        try:
            yield lock
        except Error as error:
            if not error._stop:  # After a Ctrl-C a write may still run, and it must keep the lock.
                _release(lock)
            raise
        _release(lock)


def _release(lock: tuple[int, ...]) -> None:
    """A child that another thread has forked shares the lock, so closing would not free it."""
    for device in lock:
        with suppress(OSError):
            fcntl.flock(device, fcntl.LOCK_UN)


def _acquire(device: int, session: Session, patience: float) -> None:
    deadline = polling.Deadline(patience)
    while deadline.left():
        with suppress(BlockingIOError):
            return fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        polling.check_cancelled()
        time.sleep(RETRY_INTERVAL)
    message = f"another sender has held {session.alias} for {patience:g} s; nothing was typed"
    raise TimedOut("busy", message, [command("read", session.alias)])
