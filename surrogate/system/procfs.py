"""Processes as Linux's /proc shows them."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

_HAS_CHILDREN_FILE = os.path.exists("/proc/thread-self/children")
_FIRST_PTY_MAJOR = 136
_REMOVED = " (deleted)"
_START_FIELD = 19  # This is its place in /proc/PID/stat, counted from the end of the name.
_CLOCK_BOOTTIME = 7  # A Python that was built for an old C library has no name for this clock.


class Stat(NamedTuple):
    pid: int
    parent: int
    group: int
    foreground: int
    terminal: str
    state: str
    name: str

    def foreground_leader(self) -> "Stat | None":
        return self if self.foreground == self.pid else get(self.foreground)


class Signals(NamedTuple):
    ignored: set[int]
    caught: set[int]

    def may_survive(self, number: int) -> bool:
        return number in self.ignored | self.caught


def get(pid: int) -> Stat | None:
    head, _, tail = _read(f"/proc/{pid}/stat").rpartition(b") ")
    if not head or tail.startswith(b"Z"):
        return None
    state, parent, group, _, device, foreground = tail.split(maxsplit=6)[:6]
    major, minor = os.major(int(device) & 0xFFFFFFFF), os.minor(int(device) & 0xFFFFFFFF)
    terminal = f"/dev/pts/{minor}" if major == _FIRST_PTY_MAJOR else ""
    name = head.partition(b"(")[2].decode(errors="replace")
    return Stat(pid, int(parent), int(group), int(foreground), terminal, state.decode(), name)


def everything() -> list[Stat]:
    return [found for name in os.listdir("/proc") if name.isdigit() and (found := get(int(name)))]


def children(pid: int) -> list[Stat]:
    if not _HAS_CHILDREN_FILE:
        return [process for process in everything() if process.parent == pid]
    pids: list[bytes] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            pids += _read(f"/proc/{pid}/task/{thread}/children").split()
    return [found for child in pids if (found := get(int(child)))]


def argv(pid: int) -> list[str]:
    return os.fsdecode(_read(f"/proc/{pid}/cmdline")).removesuffix("\0").split("\0")


def cwd(pid: int) -> str:
    with suppress(OSError):
        folder = os.readlink(f"/proc/{pid}/cwd")
        # Linux adds this to the name of a folder that has been removed.
        is_marked = folder.endswith(_REMOVED) and not os.path.exists(folder)
        return folder.removesuffix(_REMOVED) if is_marked else folder
    return ""


def environment(pid: int) -> dict[str, str]:
    pairs = (
        entry.partition("=") for entry in os.fsdecode(_read(f"/proc/{pid}/environ")).split("\0")
    )
    return {name: value for name, sign, value in pairs if name and sign}


def started(pid: int) -> float:
    """Linux counts from the boot, so a forward step of the clock makes every start seem later.

    The process's folder is stamped when it is first read, and no step changes that stamp.
    """
    with suppress(OSError):
        if born := birth(pid):
            return min(time.time() - now() + born, os.stat(f"/proc/{pid}").st_ctime)
    return 0.0


def identity(pid: int) -> str:
    boot = _read("/proc/sys/kernel/random/boot_id").decode().strip()
    return f"{boot}/{born:.2f}" if (born := birth(pid)) else ""


def birth(pid: int) -> float:
    fields = _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split()
    return int(fields[_START_FIELD]) / os.sysconf("SC_CLK_TCK") if fields else 0.0


def now() -> float:
    return time.clock_gettime(_CLOCK_BOOTTIME)


def program_path(pid: int) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/exe")
    return ""


def user(pid: int) -> int | None:
    """The folder's owner would not do, since a process can have that shown as root."""
    fields = _read(f"/proc/{pid}/status").partition(b"\nUid:")[2].split()
    return int(fields[0]) if fields else None


def signals(pid: int) -> Signals:
    status = _read(f"/proc/{pid}/status")

    def numbers(field: bytes) -> set[int]:
        words = status.partition(b"\n" + field)[2].split()
        mask = int(words[0], 16) if words else 0
        return {bit + 1 for bit in range(mask.bit_length()) if mask >> bit & 1}

    return Signals(ignored=numbers(b"SigIgn:"), caught=numbers(b"SigCgt:"))


def has_terminal_stream(pid: int) -> bool:
    for stream in range(3):
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{stream}").startswith(("/dev/pts/", "/dev/tty")):
                return True
    return False


def executable(pid: int) -> str:
    """This link runs the process's own binary, even after an upgrade has replaced the file."""
    return f"/proc/{pid}/exe" if os.path.exists(f"/proc/{pid}/exe") else ""


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
