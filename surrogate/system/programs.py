"""Running other programs: never through a shell, always with a timeout."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple, TypeVar

from surrogate.model.errors import Error, Failed
from surrogate.system import debug

A = TypeVar("A")
B = TypeVar("B")

TIMEOUT = 10.0
GRACE = 1.0


class Output(NamedTuple):
    status: int
    out: str
    err: str


def run(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    input: bytes | None = None,
    cwd: str | None = None,
    timeout: float = TIMEOUT,
    inherit: Sequence[int] = (),
    capture: bool = True,
    label: str = "",
) -> Output:
    """`label` tells the debug log what the call is for. The arguments could hold typed text."""
    began, outcome = time.monotonic(), "no answer"
    try:
        done = _run(argv, env, input, cwd, timeout, inherit, capture)
        outcome = f"status {done.status}"
        return done
    finally:
        name = f"{os.path.basename(argv[0])} {label}".strip()
        debug.log("%s: %s in %.1f ms", name, outcome, (time.monotonic() - began) * 1000)


def _run(
    argv: Sequence[str],
    env: Mapping[str, str],
    input: bytes | None,
    cwd: str | None,
    timeout: float,
    inherit: Sequence[int],
    capture: bool,
) -> Output:
    sink = subprocess.PIPE if capture else subprocess.DEVNULL
    with _whole(input) as stdin:
        # Its own session: a signal to the caller's process group cannot cut a write short.
        process = subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=sink,
            stderr=sink,
            env=env,
            cwd=cwd,
            pass_fds=inherit,
            start_new_session=True,
            preexec_fn=(lambda: end_self_after(timeout)) if inherit else None,
        )
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        _end(process)
        raise _silent(argv, timeout) from None
    except BaseException:
        if not inherit:  # a write must be whole, and has its alarm
            _end(process)
        raise
    if inherit and process.returncode == -signal.SIGALRM:
        raise _silent(argv, timeout)
    return Output(process.returncode, *((s or b"").decode(errors="replace") for s in (out, err)))


def end_self_after(timeout: float) -> None:
    """For a child that holds a lock: if its caller is killed, nobody else would ever end it.

    The alarm outlasts an exec. It comes a little late, so that a living caller acts first.
    """
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, timeout + GRACE)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Its output is not read to the end, since a hung server may hold the pipes open."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a zombie
            os.killpg(process.pid, signal.SIGKILL)
    for pipe in (process.stdout, process.stderr):
        if pipe:
            pipe.close()
    with suppress(subprocess.TimeoutExpired):  # one that waits for a hung disk cannot be killed
        process.wait(GRACE)


def _silent(argv: Sequence[str], timeout: float) -> Error:
    return Failed("unresponsive", f"{os.path.basename(argv[0])} did not answer in {timeout:g} s")


def at_once(work: Callable[[A], B], items: Sequence[A], workers: int = 8) -> list[B]:
    """`work` on each item, several at a time, for work that waits on other programs."""
    if len(items) < 2:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def _whole(input: bytes | None) -> BinaryIO:
    """Input as a file. Through a pipe, a sender killed midway would deliver half of it."""
    if input is None:
        return open(os.devnull, "rb")
    if hasattr(os, "memfd_create"):  # needs no disk space, and leaves the text on none
        file: BinaryIO = open(os.memfd_create("input"), "w+b")  # noqa: SIM115
    else:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(input)
    file.seek(0)
    return file
