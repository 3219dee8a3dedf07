"""Work of several steps that must finish even if the caller is killed halfway."""

import os
import pickle
import signal
import time
from collections.abc import Callable

from surrogate.model.errors import Error, Failed
from surrogate.system import programs

# Each step has a timeout of its own. This one is long, since half a paste is worse than a wait.
TIMEOUT = 300.0
SHORTEST_GAP, LONGEST_GAP = 0.001, 0.05


def to_the_end(work: Callable[[], None], timeout: float = TIMEOUT) -> None:
    """Do the work in a child with a session of its own. It inherits the caller's locks."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.setsid()
            programs.end_self_after(timeout)
            os.write(writing, pickle.dumps(_outcome(work)))
        finally:
            os._exit(0)
    os.close(writing)
    os.set_blocking(reading, False)  # another thread's child may hold the pipe open
    with open(reading, "rb") as pipe:
        if not _has_ended(child, timeout):
            os.kill(child, signal.SIGKILL)
            _has_ended(child, programs.GRACE)
            raise Failed("unresponsive", f"the write did not finish in {timeout:g} s")
        said = pipe.read()
    if not said:
        raise Failed("host", "the process that was writing ended early")
    if failure := pickle.loads(said):
        raise failure


def _has_ended(child: int, timeout: float) -> bool:
    """Not `polling.until`, whose gaps would slow every write, and which can be cancelled."""
    began = time.monotonic()
    while not os.waitpid(child, os.WNOHANG)[0]:
        if (waited := time.monotonic() - began) >= timeout:
            return False
        time.sleep(min(LONGEST_GAP, max(SHORTEST_GAP, waited / 50)))
    return True


def _outcome(work: Callable[[], None]) -> Error | None:
    try:
        work()
    except Error as failure:
        failure.message = failure.message[:1000]  # Nobody reads the pipe yet, so it must not fill.
        return failure
    return None
