"""The process table.

psutil is slow to import, so what typing and reading need is read from /proc, if there is one.
psutil answers all other questions.
"""

import os
import time
from collections.abc import Iterator
from typing import Protocol

from surrogate.system import from_proc, from_psutil, machine

TICK = 0.01  # A process's start time is rounded down to this many seconds.
START_SLACK = 5.0  # On the wall clock it is known to about a second, and that may be corrected.


class Process(Protocol):
    """One reading of a process. Get a new one for each look."""

    @property
    def pid(self) -> int: ...

    @property
    def parent(self) -> int: ...

    @property
    def group(self) -> int: ...

    @property
    def name(self) -> str: ...

    @property
    def terminal(self) -> str:
        """The path of its terminal device, or ""."""

    @property
    def foreground(self) -> int:
        """The foreground group of its terminal. Without /proc, this and `state` cost one `ps`."""

    @property
    def state(self) -> str:
        """The letter that `ps` shows: R for running, S for sleeping, T for stopped, and so on."""

    def foreground_leader(self) -> "Process | None":
        """The first process of that foreground group, unless it has ended."""


def get(pid: int) -> Process | None:
    """The process, unless it has ended."""
    if pid <= 0:
        return None
    return from_proc.get(pid) if machine.HAS_PROC else from_psutil.get(pid)


def everything() -> list[Process]:
    return [*(from_proc.everything() if machine.HAS_PROC else from_psutil.everything())]


def children(pid: int) -> list[Process]:
    return [*(from_proc.children(pid) if machine.HAS_PROC else from_psutil.children(pid))]


def descendants(pid: int) -> Iterator[Process]:
    for child in children(pid):
        yield child
        yield from descendants(child.pid)


def lineage(pid: int) -> Iterator[Process]:
    """The process, its parent, and so on up."""
    while pid > 0 and (process := get(pid)):
        yield process
        pid = process.parent


def may_signal(group: int) -> bool:
    """False if the whole process group is another user's."""
    try:
        os.killpg(group, 0)
    except PermissionError:
        return False
    except ProcessLookupError:
        pass
    return True


def argv(pid: int) -> list[str]:
    return from_proc.argv(pid) if machine.HAS_PROC else from_psutil.argv(pid)


def cwd(pid: int) -> str:
    return from_proc.cwd(pid) if machine.HAS_PROC else from_psutil.cwd(pid)


def environment(pid: int) -> dict[str, str]:
    return from_proc.environment(pid) if machine.HAS_PROC else from_psutil.environment(pid)


def started(pid: int) -> float:
    """When it started, on the wall clock. This is for comparing with times that others noted."""
    return from_proc.started(pid) if machine.HAS_PROC else from_psutil.started(pid)


def identity(pid: int) -> str:
    """What tells this process from any other with its pid, or "" if there is no such process.

    It stays the same when the wall clock steps.
    """
    if pid <= 0:
        return ""
    return from_proc.identity(pid) if machine.HAS_PROC else from_psutil.identity(pid)


def still_runs(pid: int, seen_at: float, known_as: str | None = None) -> bool:
    """Whether the process that had this pid at that time still runs. A later one may have it.

    `known_as` is its `identity`. Earlier releases stored none, and then the time must tell.
    """
    if not get(pid):
        return False
    return identity(pid) == known_as if known_as else started(pid) <= seen_at + START_SLACK


def exists(pid: int) -> bool:
    """This is far cheaper than `get`, but also true of a process that has yet to be reaped."""
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return pid > 0


def birth(pid: int) -> float:
    """When it started, to a clock tick, on the clock that `now` reads."""
    return from_proc.birth(pid) if machine.HAS_PROC else started(pid)


def now() -> float:
    """The time on the clock of `birth`."""
    return from_proc.now() if machine.HAS_PROC else time.time()


def program_path(pid: int) -> str:
    """The file that it was started from, or "" if that is hidden from this user."""
    return from_proc.program_path(pid) if machine.HAS_PROC else from_psutil.program_path(pid)


def user(pid: int) -> int | None:
    return from_proc.user(pid) if machine.HAS_PROC else from_psutil.user(pid)


def signals(pid: int) -> from_proc.Signals:
    """What it does with signals. Only /proc tells, so elsewhere it seems to handle none."""
    return from_proc.signals(pid) if machine.HAS_PROC else from_proc.Signals(set(), set())


def has_terminal_stream(pid: int) -> bool:
    """Whether its stdin, stdout or stderr is a terminal. Without /proc, any of them may be."""
    return from_proc.has_terminal_stream(pid) if machine.HAS_PROC else True


def executable(pid: int, running_since: float) -> str:
    """A path that runs the very binary that the process runs, or "" if there is none."""
    if machine.HAS_PROC:
        return from_proc.executable(pid)
    return from_psutil.executable(pid, running_since)
