"""Whether OpenSSH's server has started a process. Any program can take its name.

The process table.

psutil is slow to import, so what typing and reading need is read from /proc, if there is one.
psutil answers all other questions.
"""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from surrogate import system
from surrogate.system import procfs, psutil_backend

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
    return procfs.get(pid) if system.HAS_PROC else psutil_backend.get(pid)


def everything() -> list[Process]:
    return [*(procfs.everything() if system.HAS_PROC else psutil_backend.everything())]


def children(pid: int) -> list[Process]:
    return [*(procfs.children(pid) if system.HAS_PROC else psutil_backend.children(pid))]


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
    return procfs.argv(pid) if system.HAS_PROC else psutil_backend.argv(pid)


def cwd(pid: int) -> str:
    return procfs.cwd(pid) if system.HAS_PROC else psutil_backend.cwd(pid)


def environment(pid: int) -> dict[str, str]:
    return procfs.environment(pid) if system.HAS_PROC else psutil_backend.environment(pid)


def started(pid: int) -> float:
    """When it started, on the wall clock. This is for comparing with times that others noted."""
    return procfs.started(pid) if system.HAS_PROC else psutil_backend.started(pid)


def identity(pid: int) -> str:
    """What tells this process from any other with its pid, or "" if there is no such process.

    It stays the same when the wall clock steps.
    """
    if pid <= 0:
        return ""
    return procfs.identity(pid) if system.HAS_PROC else psutil_backend.identity(pid)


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
    return procfs.birth(pid) if system.HAS_PROC else started(pid)


def now() -> float:
    """The time on the clock of `birth`."""
    return procfs.now() if system.HAS_PROC else time.time()


def program_path(pid: int) -> str:
    """The file that it was started from, or "" if that is hidden from this user."""
    return procfs.program_path(pid) if system.HAS_PROC else psutil_backend.program_path(pid)


def user(pid: int) -> int | None:
    return procfs.user(pid) if system.HAS_PROC else psutil_backend.user(pid)


def signals(pid: int) -> procfs.Signals:
    """What it does with signals. Only /proc tells, so elsewhere it seems to handle none."""
    return procfs.signals(pid) if system.HAS_PROC else procfs.Signals(set(), set())


def has_terminal_stream(pid: int) -> bool:
    """Whether its stdin, stdout or stderr is a terminal. Without /proc, any of them may be."""
    return procfs.has_terminal_stream(pid) if system.HAS_PROC else True


def executable(pid: int, running_since: float) -> str:
    """A path that runs the very binary that the process runs, or "" if there is none."""
    if system.HAS_PROC:
        return procfs.executable(pid)
    return psutil_backend.executable(pid, running_since)


def is_started_by_sshd(lineage: Sequence[Process], roots: Collection[int]) -> bool:
    """`roots` are the first processes of sessions. One that is in between outranks sshd."""
    if lineage[0].terminal:
        return False
    for process in lineage:
        if process.pid in roots:
            return False
        if process.name.startswith("sshd") and _is_genuine(process.pid):
            return True
    return False


def _is_genuine(pid: int) -> bool:
    """Only root can own such a file, or run a process that is closed to this user as root."""
    if not (path := program_path(pid)):
        return user(pid) == 0
    try:
        owner: int | None = os.stat(path).st_uid
    except OSError:  # An upgrade has replaced the file.
        owner = user(pid)
    return owner == 0 and os.path.basename(path).startswith("sshd")
