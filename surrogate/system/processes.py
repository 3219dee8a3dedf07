"""The process table.

psutil does not report a terminal's foreground group, and importing it costs a fifth of a whole
command. So the tree comes from /proc, or from `ps` where there is none, and psutil gives the rest.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from surrogate.system import programs

T = TypeVar("T")

HAS_PROC = os.path.exists("/proc/self/stat")
_HAS_CHILDREN_FILE = os.path.exists("/proc/thread-self/children")
_FIRST_PTY_MAJOR = 136
_START_FIELD = 19  # of /proc/PID/stat, counted after the name


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    foreground: int  # the foreground group of its terminal
    terminal: str  # the device's path, or ""
    state: str  # R running, S sleeping, T stopped…
    name: str


def get(pid: int) -> Process | None:
    """The process, unless it has ended."""
    if pid <= 0:
        return None
    found = _from_proc(pid) if HAS_PROC else next(_from_ps("-p", str(pid)), None)
    return found if found and found.state != "Z" else None


def everything() -> list[Process]:
    if not HAS_PROC:
        return [process for process in _from_ps("-ax") if process.state != "Z"]
    return [found for name in os.listdir("/proc") if name.isdigit() and (found := get(int(name)))]


def children(pid: int) -> list[Process]:
    if not (HAS_PROC and _HAS_CHILDREN_FILE):
        return [process for process in everything() if process.parent == pid]
    pids: list[bytes] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            pids += _read(f"/proc/{pid}/task/{thread}/children").split()
    return [found for child in pids if (found := get(int(child)))]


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
    if HAS_PROC:
        return os.fsdecode(_read(f"/proc/{pid}/cmdline")).removesuffix("\0").split("\0")
    return _ask_psutil(pid, "cmdline", [""]) or [""]


def cwd(pid: int) -> str:
    return _ask_psutil(pid, "cwd", "")


def environment(pid: int) -> dict[str, str]:
    return _ask_psutil(pid, "environ", {})


def started(pid: int) -> float:
    return _ask_psutil(pid, "create_time", 0.0)


def birth(pid: int) -> float:
    """When it started, to a clock tick. On Linux, `started` can be a second out."""
    if not HAS_PROC:
        return started(pid)
    fields = _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split()
    return int(fields[_START_FIELD]) / os.sysconf("SC_CLK_TCK") if fields else 0.0


def now() -> float:
    """The time on the clock of `birth`."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if HAS_PROC else time.time()


def executable(pid: int) -> str:
    """A path that runs the process's own binary, even if that was replaced since; or ""."""
    return f"/proc/{pid}/exe" if os.path.exists(f"/proc/{pid}/exe") else ""


def _ask_psutil(pid: int, question: str, default: T) -> T:
    import psutil

    try:
        answer: T = getattr(psutil.Process(pid), question)()
    except (psutil.Error, OSError):
        return default
    return answer


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _from_proc(pid: int) -> Process | None:
    head, _, tail = _read(f"/proc/{pid}/stat").rpartition(b") ")
    if not head:
        return None
    state, parent, group, _, device, foreground = tail.split(maxsplit=6)[:6]
    major, minor = os.major(int(device) & 0xFFFFFFFF), os.minor(int(device) & 0xFFFFFFFF)
    terminal = f"/dev/pts/{minor}" if major == _FIRST_PTY_MAJOR else ""
    name = head.partition(b"(")[2].decode(errors="replace")
    return Process(pid, int(parent), int(group), int(foreground), terminal, state.decode(), name)


def _from_ps(*selection: str) -> Iterator[Process]:
    columns = "pid=,ppid=,pgid=,tpgid=,tty=,state=,ucomm="
    listing = programs.run(["ps", *selection, "-o", columns], env={"PATH": os.defpath})
    for line in listing.out.splitlines():
        pid, parent, group, foreground, tty, state, name = line.split(maxsplit=6)
        terminal = "" if tty.startswith("?") else f"/dev/{tty}"
        numbers = int(pid), int(parent), int(group), int(foreground)
        yield Process(*numbers, terminal, state[0], name.strip())
