"""Reads the process table, through one of two back ends that is chosen once.

Linux has `procfs`, which saves psutil's slow import and tells more. Others have `psutil_backend`.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from surrogate import system
from surrogate.system import procfs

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


class Table(Protocol):
    """What a back end answers. Of a process that has ended or is hidden, it gives empty values."""

    def get(self, pid: int) -> Process | None: ...

    def everything(self) -> Sequence[Process]: ...

    def children(self, pid: int) -> Sequence[Process]: ...

    def argv(self, pid: int) -> list[str]: ...

    def cwd(self, pid: int) -> str: ...

    def environment(self, pid: int) -> dict[str, str]: ...

    def user(self, pid: int) -> int | None: ...

    def identity(self, pid: int) -> str: ...

    def started(self, pid: int) -> float:
        """When it started, on the wall clock, for comparing with times that others noted."""

    def birth(self, pid: int) -> float:
        """When it started, to a clock tick, on the clock that `now` reads."""

    def now(self) -> float: ...

    def program_path(self, pid: int) -> str:
        """The file that it was started from."""

    def executable(self, pid: int, running_since: float) -> str:
        """A path that runs the very binary that the process runs, or "" if there is none."""

    def signals(self, pid: int) -> procfs.Signals:
        """What it does with signals. Without /proc it seems to handle none."""

    def has_terminal_stream(self, pid: int) -> bool:
        """Whether its stdin, stdout or stderr is a terminal. Without /proc, any of them may be."""

    def may_poll(self, pid: int, device: str) -> bool:
        """False only if it is known not to wait for this terminal in select, poll or epoll."""

    def may_listen_at(self, path: str) -> bool:
        """False only if it is known, with no search of processes, that none listens there."""


def _choose_table() -> Table:
    if system.HAS_PROC:
        return procfs
    from surrogate.system import psutil_backend

    return psutil_backend


_table = _choose_table()
argv, cwd, environment, user = _table.argv, _table.cwd, _table.environment, _table.user
started, birth, now = _table.started, _table.birth, _table.now
program_path, executable = _table.program_path, _table.executable
signals, has_terminal_stream = _table.signals, _table.has_terminal_stream
may_poll, may_listen_at = _table.may_poll, _table.may_listen_at


def get(pid: int) -> Process | None:
    """The process, unless it has ended."""
    return _table.get(pid) if pid > 0 else None


def everything() -> list[Process]:
    return list(_table.everything())


def children(pid: int) -> list[Process]:
    return list(_table.children(pid))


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


def identity(pid: int) -> str:
    """What tells this process from any other with its pid, or "" if there is no such process.

    It stays the same when the wall clock steps.
    """
    return _table.identity(pid) if pid > 0 else ""


def still_runs(pid: int, seen_at: float, known_as: str | None = None) -> bool:
    """Whether the process that had this pid at that time still runs. A later one may have it.

    `known_as` is its `identity`. Earlier releases stored none, and then the time must tell.
    """
    if not get(pid):
        return False
    return identity(pid) == known_as if known_as else started(pid) <= seen_at + START_SLACK


def namespace() -> str:
    """The caller's pid namespace, or "" on a system that has none."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""


def is_of_earlier_boot(known_as: str) -> bool:
    """Whether the machine has been started again since this `identity`. Only Linux tells that."""
    boots = (each.rpartition("/")[0] for each in (known_as, identity(os.getpid())))
    return len({*filter(None, boots)}) > 1


def exists(pid: int) -> bool:
    """Whether the pid is in use, even by a process yet to be reaped. Far cheaper than `get`."""
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return pid > 0


def is_started_by_sshd(lineage: Sequence[Process], roots: Collection[int]) -> bool:
    """Whether OpenSSH's server has started a process. Its name is not enough: any can take it.

    `roots` are the first processes of sessions. One that is in between outranks sshd.
    """
    if lineage[0].terminal:
        return False
    for process in lineage:
        if process.pid in roots:
            return False
        if process.name.startswith("sshd") and _is_genuine(process.pid):
            return True
    return False


def _is_genuine(pid: int) -> bool:
    """Whether this sshd runs from a file of root's or, if that is hidden, runs as root."""
    if not (path := program_path(pid)):
        return user(pid) == 0
    try:
        owner: int | None = os.stat(path).st_uid
    except OSError:  # An upgrade has replaced the file.
        owner = user(pid)
    return owner == 0 and os.path.basename(path).startswith("sshd")
