"""Work of several steps that must finish even if the caller is killed halfway."""

import os
import pickle
import signal
import time
from collections.abc import Callable

from surrogate.result import Failure, NotSent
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
            raise Failure("unresponsive", f"the write did not finish in {timeout:g} s")
        said = pipe.read()
    if not said:
        raise Failure("host", "the process that was writing ended early")
    if problem := pickle.loads(said):
        not_sent, *details = problem
        raise (NotSent if not_sent else Failure)(*details)


def _has_ended(child: int, timeout: float) -> bool:
    """Not `polling.until`, whose gaps would slow every write, and which can be cancelled."""
    began = time.monotonic()
    while not os.waitpid(child, os.WNOHANG)[0]:
        if (waited := time.monotonic() - began) >= timeout:
            return False
        time.sleep(min(LONGEST_GAP, max(SHORTEST_GAP, waited / 50)))
    return True


def _outcome(work: Callable[[], None]) -> tuple[bool, str, str, int] | None:
    try:
        work()
    except Failure as failure:
        return isinstance(failure, NotSent), failure.code, failure.message[:1000], failure.exit
    return None
