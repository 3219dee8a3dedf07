"""Work of several steps that must finish even if the caller is killed halfway.

Running other programs: never through a shell, always with a timeout.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import BinaryIO, NamedTuple, TypeVar

from surrogate import system
from surrogate.model.errors import Error, Failed
from surrogate.system import diagnostics

A = TypeVar("A")
B = TypeVar("B")

TIMEOUT = 10.0
GRACE = 1.0
EXIT_LOOKS, EXIT_INTERVAL = 10, 0.00005

_needed_soon: ContextVar[str] = ContextVar("needed_soon", default="")


T = TypeVar("T")

# Each step has a timeout of its own. This one is long, since half a paste is worse than a wait.
DETACHED_TIMEOUT = 300.0
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.001, 0.05


class Output(NamedTuple):
    status: int
    out: str
    err: str


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """A program ends just after it closes its output, but Popen would sleep for 1 ms then."""
        for _ in range(EXIT_LOOKS):
            if self.poll() is not None:
                break
            time.sleep(EXIT_INTERVAL)
        return super().wait(timeout)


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
    """The debug log gets `label` instead of the arguments, which could hold typed text.

    `inherit` names the locks that the program keeps until it ends, even if the caller is killed.
    """
    began, outcome = time.monotonic(), "no answer"
    try:
        done = _run(argv, env, input, cwd, timeout, inherit, capture)
        outcome = f"status {done.status}"
        return done
    finally:
        name = f"{os.path.basename(argv[0])} {label}".strip()
        diagnostics.debug("%s: %s in %.1f ms", name, outcome, (time.monotonic() - began) * 1000)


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
    with whole_input(input) as stdin:
        # It gets its own session, so a signal to the caller's group cannot cut a write short.
        process = _Process(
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
        if module := _needed_soon.get():
            import_module(module)
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        _end(process)
        raise silent(argv[0], timeout) from None
    except BaseException:
        if not inherit:  # A write is left to finish. Its own alarm ends it if it hangs.
            _end(process)
        raise
    if inherit and process.returncode == -signal.SIGALRM:
        raise silent(argv[0], timeout)
    return Output(process.returncode, *((s or b"").decode(errors="replace") for s in (out, err)))


def own_module(module: str, *arguments: str) -> list[str]:
    """The command that calls `main` of this module, in this very copy of surrogate."""
    program = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; "
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return [sys.executable, "-Pc", program + "main(*sys.argv[2:])", package, *arguments]


def leave_running(argv: Sequence[str], stdin: int, env: Mapping[str, str]) -> None:
    """Start a helper that outlives this call. A shell forks it, so that it is no child of ours."""
    in_background = 'exec 3<&0; "$@" <&3 3<&- &'
    subprocess.run(
        ["/bin/sh", "-c", in_background, "sh", *argv],
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=env,
        start_new_session=True,
        timeout=TIMEOUT,
    )


@contextmanager
def importing_meanwhile(module: str) -> Iterator[None]:
    """Inside, the wait for a program is used to import a slow module that will be needed soon."""
    token = _needed_soon.set(module)
    try:
        yield
    finally:
        _needed_soon.reset(token)


def end_self_after(timeout: float) -> None:
    """Set an alarm in a child that holds a lock, since nobody would end it if its caller died.

    The alarm outlasts an exec. It comes a little late, so that a living caller acts first.
    """
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, timeout + GRACE)


def _end(process: _Process) -> None:
    """Kill the process. Its output is dropped, since a hung server may hold the pipes open."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a zombie.
            os.killpg(process.pid, signal.SIGKILL)
    for pipe in (process.stdout, process.stderr):
        if pipe:
            pipe.close()
    with suppress(subprocess.TimeoutExpired):  # A process that waits for a hung disk cannot die.
        process.wait(GRACE)


def silent(program: str, timeout: float) -> Error:
    return Failed("unresponsive", f"{os.path.basename(program)} did not answer in {timeout:g} s")


def at_once(work: Callable[[A], B], items: Sequence[A], workers: int = 8) -> list[B]:
    """Do `work` on each item, several at a time. This helps if it waits on other programs."""
    return list(as_they_come(work, items, workers))


def as_they_come(work: Callable[[A], B], items: Sequence[A], workers: int = 8) -> Iterator[B]:
    """Like `at_once`, but the caller can use each result while later ones are being made."""
    if len(items) < 2:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(work, items)


def whole_input(input: bytes | None) -> BinaryIO:
    """Put the input in a file. Through a pipe, a sender killed midway would deliver half of it."""
    if input is None:
        return open(os.devnull, "rb")
    if system.HAS_MEMORY_FILES:  # Such a file works on a full disk, and leaves no text on one.
        file: BinaryIO = open(os.memfd_create("input"), "w+b")  # noqa: SIM115
    else:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(input)
    file.seek(0)
    return file


def to_the_end(work: Callable[[], T], timeout: float = DETACHED_TIMEOUT) -> T:
    """Do the work in a forked child, which has the caller's locks and a session of its own.

    The result comes back through a pipe that is read only at the end, so it must be small.
    """
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.setsid()
            end_self_after(timeout)
            os.write(writing, pickle.dumps(_outcome(work)))
        finally:
            os._exit(0)
    os.close(writing)
    os.set_blocking(reading, False)  # Another thread's child may hold the pipe open.
    with open(reading, "rb") as pipe:
        if not _has_ended(child, timeout):
            os.kill(child, signal.SIGKILL)
            _has_ended(child, GRACE)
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
