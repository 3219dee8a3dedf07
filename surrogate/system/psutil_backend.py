"""The process table's back end where there is no /proc, as on macOS: psutil, helped by `ps`.

psutil does not know a terminal's foreground group, nor a terminal made after its first look. Its
status of a process on macOS is the kernel's `p_stat`, which does not tell running from sleeping.
`processes.Table` has the contract.
"""

import os
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from surrogate.model.errors import Failed
from surrogate.system import programs
from surrogate.system.procfs import Signals

if TYPE_CHECKING:
    import psutil

T = TypeVar("T")


class Row(NamedTuple):
    """A process as `ps` lists it."""

    pid: int
    parent: int
    group: int
    foreground: int
    terminal: str
    state: str
    name: str

    def foreground_leader(self) -> "Row | None":
        if self.foreground == self.pid:
            return self
        return _ps("-p", str(self.foreground)).get(self.foreground) if self.foreground > 0 else None


class Reading:
    """A process as psutil gives it. It runs `ps` only when a caller first needs that."""

    def __init__(self, process: "psutil.Process") -> None:
        self.pid, self.parent, self.name = process.pid, process.ppid(), process.name()
        self.group = os.getpgid(process.pid)

    @property
    def terminal(self) -> str:
        if self._listed_terminal:
            return self._listed_terminal
        return row.terminal if (row := self._own_row.get(self.pid)) else ""

    @property
    def foreground(self) -> int:
        return row.foreground if (row := self._neighbours.get(self.pid)) else -1

    @property
    def state(self) -> str:
        return row.state if (row := self._neighbours.get(self.pid)) else "Z"

    def foreground_leader(self) -> Row | None:
        return self._neighbours.get(self.foreground)

    @cached_property
    def _listed_terminal(self) -> str | None:
        """psutil lists the terminal devices once, and so misses each one that is made later."""
        return _ask(self.pid, lambda process: process.terminal(), None)

    @cached_property
    def _own_row(self) -> dict[int, Row]:
        return _ps("-p", str(self.pid))

    @cached_property
    def _neighbours(self) -> dict[int, Row]:
        """The process and the others on its terminal, among which is the foreground group."""
        rows = {}
        if self.terminal:
            rows = _ps("-p", str(self.pid), "-t", self.terminal.removeprefix("/dev/"))
        if self.pid not in rows:  # `ps` lists nothing at all if the terminal has just gone.
            rows = self._own_row
        if self.pid not in rows and get(self.pid):
            raise Failed("system", f"ps does not list process {self.pid}, which is alive")
        return rows


def get(pid: int) -> Reading | None:
    def read(process: "psutil.Process") -> Reading | None:
        with process.oneshot():
            return None if process.status() == "zombie" else Reading(process)

    return _ask(pid, read, None)


def everything() -> list[Row]:
    return list(_ps("-ax").values())


def children(pid: int) -> list[Reading]:
    pids = _ask(pid, lambda process: [child.pid for child in process.children()], list[int]())
    return [found for child in pids if (found := get(child))]


def argv(pid: int) -> list[str]:
    return _ask(pid, lambda process: process.cmdline(), None) or [""]


def cwd(pid: int) -> str:
    return _ask(pid, lambda process: process.cwd(), "")


def environment(pid: int) -> dict[str, str]:
    return _ask(pid, lambda process: process.environ(), None) or {}


def started(pid: int) -> float:
    return _ask(pid, lambda process: process.create_time(), 0.0)


def identity(pid: int) -> str:
    """The start time by which psutil tells processes apart. The public one follows the clock."""
    return _ask(pid, lambda process: str(vars(process)["_ident"][1] or ""), "")


def program_path(pid: int) -> str:
    """The kernel's answer. psutil's public method guesses from argv, which a process chooses."""
    return _ask(pid, lambda process: vars(process)["_proc"].exe(), "")


def user(pid: int) -> int | None:
    return _ask(pid, lambda process: process.uids().real, None)


def executable(pid: int, running_since: float) -> str:
    """The binary's path, unless an upgrade may have put another file there since that time."""

    def unchanged(process: "psutil.Process") -> str:
        path = process.exe()
        # For a deleted binary psutil guesses from argv, which may name a link to the new one.
        is_real = path == os.path.realpath(path)
        return path if is_real and os.stat(path).st_ctime < running_since else ""

    return _ask(pid, unchanged, "")


def birth(pid: int) -> float:
    return started(pid)


def now() -> float:
    return time.time()


# Only /proc answers the next four, so each gives what is safe to assume.


def signals(pid: int) -> Signals:
    return Signals(ignored=set(), caught=set())


def has_terminal_stream(pid: int) -> bool:
    return True


def may_poll(pid: int, device: str) -> bool:
    return True


def may_listen_at(path: str) -> bool:
    return True


def _ask(pid: int, question: Callable[["psutil.Process"], T], default: T) -> T:
    """The answer, or the default if the process has ended or is hidden from this user."""
    import psutil

    try:
        return question(psutil.Process(pid))
    except (psutil.Error, OSError):
        return default


def _ps(*selection: str) -> dict[int, Row]:
    """The selected processes that have not ended. Guards rely on this, so PATH cannot pick `ps`."""
    columns = "pid=,ppid=,pgid=,tpgid=,tty=,state=,ucomm="
    listing = programs.run(["ps", *selection, "-o", columns], env={"PATH": os.defpath})
    rows = {}
    for line in listing.out.splitlines():
        pid, parent, group, foreground, tty, state, *name = line.split(maxsplit=6)
        terminal = "" if tty.startswith("?") else f"/dev/{tty}"
        numbers = int(pid), int(parent), int(group), int(foreground)
        if not state.startswith("Z"):
            rows[int(pid)] = Row(*numbers, terminal, state[0], "".join(name).strip())
    return rows
