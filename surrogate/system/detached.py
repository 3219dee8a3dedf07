"""Work of several steps that must finish even if the caller is killed halfway."""

import os
import pickle
import signal
import time
from collections.abc import Callable
from typing import TypeVar

from surrogate.model.errors import Error, Failed
from surrogate.system import programs

T = TypeVar("T")

# Each step has a timeout of its own. This one is long, since half a paste is worse than a wait.
TIMEOUT = 300.0
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.001, 0.05


def to_the_end(work: Callable[[], T], timeout: float = TIMEOUT) -> T:
    """Do the work in a forked child, which has the caller's locks and a session of its own.

    The result comes back through a pipe that is read only at the end, so it must be small.
    """
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.setsid()
            programs.end_self_after(timeout)
            os.write(writing, pickle.dumps(_outcome(work)))
        finally:
            os._exit(0)
    os.close(writing)
    os.set_blocking(reading, False)  # Another thread's child may hold the pipe open.
    with open(reading, "rb") as pipe:
        if not _has_ended(child, timeout):
            os.kill(child, signal.SIGKILL)
            _has_ended(child, programs.GRACE)
            raise Failed("unresponsive", f"the write did not finish in {timeout:g} s")
        said = pipe.read()
    if not said:
        raise Failed("host", "the process that was writing ended early")
    outcome: T | Error = pickle.loads(said)
    if isinstance(outcome, Error):
        raise outcome
    return outcome


def _has_ended(child: int, timeout: float) -> bool:
    """`polling.until` would not do: it can be cancelled, and its gaps would slow every write."""
    began = time.monotonic()
    while _is_running(child):
        if (waited := time.monotonic() - began) >= timeout:
            return False
        time.sleep(min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, waited / 50)))
    return True


def _is_running(child: int) -> bool:
    try:
        return not os.waitpid(child, os.WNOHANG)[0]
    except ChildProcessError:  # The caller ignores SIGCHLD, so the kernel has reaped the child.
        return False


def _outcome(work: Callable[[], T]) -> T | Error:
    try:
        return work()
    except Error as failure:
        failure.message = failure.message[:1000]  # Nobody reads the pipe yet, so it must not fill.
        return failure
