"""Runs other programs, always with a timeout. Their arguments never enter a shell's source.

Nothing here forks Python, since `Client` runs inside other people's threaded programs.

- `run` waits for a program, and kills it if the caller is interrupted.
- `run(finishes=True)` is for one step that must end whole even if the caller is killed.
- `to_the_end` does the same for work of several steps, in a Python process of its own.
- `leave_running` starts a program that outlives the call.
"""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple, TypeVar

from surrogate import system
from surrogate.model.errors import Error, Failed, NotSent
from surrogate.system import diagnostics

A = TypeVar("A")
B = TypeVar("B")

TIMEOUT = 10.0
GRACE = 1.0
# Each step of such work has its own timeout. This one is long: half a paste is worse than a wait.
WORK_TIMEOUT = 300.0
CONFIRM_TIMEOUT = 30.0  # The work waits this long for its caller's permission to go on.

# macOS has no `timeout`. This runs "$@", and kills its whole process group after $0 seconds.
# A shell gives a background job no stdin, so that is handed over on a spare descriptor.
# Where sh is bash, it takes options and functions from its caller, so it drops the former and runs
# programs by `command`.
_TIMEOUT_SCRIPT = """set +emux; exec {spare}<&0
PATH="$PATH:/bin:/usr/bin" command sleep "$0" >/dev/null 2>&1 & timer=$!
(command "$@" <&{spare} {spare}<&-; status=$?; kill -KILL $timer 2>/dev/null; exit $status) & job=$!
exec 2>/dev/null
wait $timer && kill -KILL 0
wait $job"""

# A helper Python never imports from its folder, and ignores PYTHONPATH if this one does.
PYTHON_FLAG = "-I" if sys.flags.isolated else "-P"

_MAY_I, _GO_ON = "may I?", "go on"


class Output(NamedTuple):
    status: int
    out: str
    err: str


def run(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None,
    input: bytes | None = None,
    cwd: str | None = None,
    timeout: float = TIMEOUT,
    finishes: bool = False,
    inherit: Sequence[int] = (),
    capture: bool = True,
    name: str = "",
    label: str = "",
) -> Output:
    """Run a program and return what it printed. Raises `unresponsive` after the timeout.

    With `finishes`, it runs on if the caller is interrupted or killed, and still has its timeout.
    `inherit` names the descriptors of locks that it then holds until it ends.
    Errors call it `name`. The debug log gets `label` and no arguments, which could hold typed text.
    """
    name = name or os.path.basename(argv[0])
    began, outcome = time.monotonic(), "no answer"
    sink = subprocess.PIPE if capture else subprocess.DEVNULL
    # In a session of its own, a signal to the caller's process group cannot cut it short.
    with whole_input(input) as stdin:
        process = subprocess.Popen(
            _with_timeout(argv, timeout, inherit) if finishes else argv,
            stdin=stdin,
            stdout=sink,
            stderr=sink,
            env=env,
            cwd=cwd,
            pass_fds=inherit,
            start_new_session=True,
        )
    try:
        printed = process.communicate(timeout=timeout)
        outcome = f"status {process.returncode}"
    except subprocess.TimeoutExpired:
        _kill(process)
        raise silent(name, timeout) from None
    except BaseException:
        if not finishes:
            _kill(process)
        raise
    finally:
        spent = (time.monotonic() - began) * 1000
        diagnostics.debug("%s: %s in %.1f ms", f"{name} {label}".strip(), outcome, spent)
    if finishes and process.returncode == -signal.SIGKILL:
        raise silent(name, timeout)
    return Output(process.returncode, *((s or b"").decode(errors="replace") for s in printed))


def silent(program: str, timeout: float) -> Error:
    """The error for a program that has run out of time."""
    return Failed("unresponsive", f"{os.path.basename(program)} did not answer in {timeout:g} s")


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


def _with_timeout(argv: Sequence[str], timeout: float, locks: Sequence[int]) -> list[str]:
    """The command under a shell that kills it, so that a hung one frees its locks with no caller.

    The shell acts a little late, so that a caller who lives acts first.
    """
    script = _TIMEOUT_SCRIPT.format(spare=min(set(range(3, 10)) - set(locks)))
    return ["/bin/sh", "-c", script, str(math.ceil(timeout + GRACE)), *argv]


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a process's group. Its output is dropped, as a hung server may hold the pipes open."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a zombie.
            os.killpg(process.pid, signal.SIGKILL)
    for pipe in (process.stdout, process.stderr):
        if pipe:
            pipe.close()
    with suppress(subprocess.TimeoutExpired):  # A process that waits for a hung disk cannot die.
        process.wait(GRACE)


def to_the_end(
    work: Callable[[Callable[[], None]], None],
    confirm: Callable[[], None],
    locks: Sequence[int],
    timeout: float = WORK_TIMEOUT,
) -> None:
    """Do a write of several steps in a helper, which holds the locks and outlives a killed caller.

    `work` is pickled. Just before its first byte it calls its argument, which runs `confirm` in
    this process. If that raises, or this process has died, the call raises in `work` too.
    """
    import pickle
    import socket

    link, far_end = socket.socketpair()
    with link, link.makefile("rb") as replies:
        with far_end:
            helper = subprocess.Popen(
                _with_timeout(own_module(__name__), timeout, locks),
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=locks,
                start_new_session=True,
            )
        link.settimeout(timeout)
        failure: type[Error] = NotSent
        refusal: Exception | None = None
        try:
            link.sendall(pickle.dumps(work))
            while (outcome := pickle.load(replies)) == _MAY_I:
                try:
                    confirm()
                except Exception as error:
                    refusal = error
                    link.shutdown(socket.SHUT_WR)
                else:
                    failure = Failed
                    link.sendall(pickle.dumps(_GO_ON))
        except TimeoutError:
            _kill(helper)
            outcome = failure("unresponsive", f"the write did not finish in {timeout:g} s")
        except (OSError, EOFError, pickle.UnpicklingError):
            outcome = failure("host", "the process that was writing ended early")
    with suppress(subprocess.TimeoutExpired):
        helper.wait(GRACE)
    if error_to_raise := refusal or outcome:
        raise error_to_raise


def main() -> None:
    """The helper of `to_the_end`. Its stdin is a socket to its caller."""
    import pickle
    import socket

    with socket.socket(fileno=0) as link, link.makefile("rb") as orders:
        link.settimeout(CONFIRM_TIMEOUT)

        def confirm() -> None:
            try:
                link.sendall(pickle.dumps(_MAY_I))
                pickle.load(orders)
            except (OSError, EOFError):
                raise NotSent("host", "the sender did not confirm its write") from None

        outcome = None
        try:
            pickle.load(orders)(confirm)
        except Error as failure:
            outcome = failure
        link.sendall(pickle.dumps(outcome))


def own_module(module: str, *arguments: str, stdlib_only: bool = False) -> list[str]:
    """The command that calls `main` of this module, in this very copy of surrogate.

    With `stdlib_only` it starts faster and smaller, and can import no other package.
    """
    program = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; "
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    flags = "-ISc" if stdlib_only else f"{PYTHON_FLAG}c"
    return [sys.executable, flags, program + "main(*sys.argv[2:])", package, *arguments]


def leave_running(
    argv: Sequence[str], stdin: int, env: Mapping[str, str], stderr: int = subprocess.DEVNULL
) -> None:
    """Start a program that outlives this call. A shell starts it, so it is no child of ours."""
    in_background = 'exec 3<&0; "$@" <&3 3<&- &'
    subprocess.run(
        ["/bin/sh", "-c", in_background, "sh", *argv],
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        env=env,
        start_new_session=True,
        timeout=TIMEOUT,
    )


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
