"""The process table's back end on Linux, which reads /proc. `processes.Table` has its contract."""

import os
import re
import select
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_HAS_CHILDREN_FILE = os.path.exists("/proc/thread-self/children")
_FIRST_PTY_MAJOR = 136
_REMOVED = " (deleted)"
_START_FIELD = 19  # This is its place in /proc/PID/stat, counted from the end of the name.
_CLOCK_BOOTTIME = 7  # A Python that was built for an old C library has no name for this clock.
_LISTENING = "00010000"  # /proc/net/unix shows this flag for a socket that takes connections.
_POLL_ENTRY = struct.Struct("ihh")  # This is C's struct pollfd: a descriptor and two masks.
_MOST_DESCRIPTORS = 1 << 20  # A count is below this, and an address is above it.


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
    """The start on the wall clock, or the stamp of the process's folder if that is earlier.

    Linux counts from the boot, so a forward step of the clock makes every start seem later. The
    folder is stamped when it is first read, and no step changes that stamp.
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
    """The real user, and not the folder's owner, which a process can have shown as root."""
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


def executable(pid: int, running_since: float) -> str:
    """A link that runs the process's own binary, even after an upgrade has replaced the file."""
    return f"/proc/{pid}/exe" if os.path.exists(f"/proc/{pid}/exe") else ""


def may_listen_at(path: str) -> bool:
    with suppress(OSError), open("/proc/net/unix", errors="surrogateescape") as table:
        rows = (line.removesuffix("\n").split(maxsplit=7) for line in table)
        return any(len(row) == 8 and row[3] == _LISTENING and _is_at(row[7], path) for row in rows)
    return True


def _is_at(bound: str, path: str) -> bool:
    has_same_name = os.path.basename(bound) == os.path.basename(path)
    return has_same_name and os.path.realpath(bound) == os.path.realpath(path)


def may_poll(pid: int, device: str) -> bool:
    """Whether it may wait for this terminal in select, poll or epoll, by its threads' calls."""
    folder = Path(f"/proc/{pid}")
    try:
        targets = {int(link.name): os.readlink(link) for link in (folder / "fd").iterdir()}
        on_terminal = {fd for fd, target in targets.items() if target in (device, "/dev/tty")}
        if not on_terminal:
            return False
        # What a ring waits for cannot be seen. Node has one too, but reads terminals by epoll.
        if "anon_inode:[io_uring]" in targets.values() and not _epolls(targets):
            return True
        watched = {fd for epoll in _epolls(targets) for fd in _in_epoll(folder, epoll)}
        for thread in (folder / "task").iterdir():
            watched.update(_in_select_or_poll(thread))
    except (FileNotFoundError, ProcessLookupError):
        return False  # It has ended or closed a file just now, and the next look will tell.
    except (OSError, ValueError, struct.error):
        return True  # It is another user's, or this system hides a process's calls.
    return not on_terminal.isdisjoint(watched)


def _epolls(targets: dict[int, str]) -> list[int]:
    return [fd for fd, target in targets.items() if target == "anon_inode:[eventpoll]"]


def _in_epoll(folder: Path, epoll: int) -> Iterator[int]:
    entries = re.findall(r"tfd: *(\d+) +events: *(\w+)", (folder / f"fdinfo/{epoll}").read_text())
    return (int(fd) for fd, events in entries if int(events, 16) & select.POLLIN)


def _in_select_or_poll(thread: Path) -> list[int]:
    """The descriptors whose input the thread waits for. They are in the arguments of its call."""
    if not re.match(r"do_select|do_(sys_)?poll|poll_schedule_timeout", _asleep_in(thread)):
        return []
    call = (thread / "syscall").read_text().split()
    if len(call) < 3:  # It has woken meanwhile.
        return []
    first, second = (int(word, 16) for word in call[1:3])
    # select takes a count and then a set of bits. poll takes a list of entries and then a count.
    if first < _MOST_DESCRIPTORS:
        bits = int.from_bytes(_memory(thread, second, first // 8 + 1), "little") if second else 0
        return [fd for fd in range(first) if bits >> fd & 1]
    if second >= _MOST_DESCRIPTORS:
        return []  # It has gone on to another call.
    entries = _POLL_ENTRY.iter_unpack(_memory(thread, first, second * _POLL_ENTRY.size))
    return [fd for fd, events, _ in entries if events & select.POLLIN]


def _asleep_in(thread: Path) -> str:
    """The kernel's function in which the thread sleeps, or "0" while it runs."""
    for _ in range(3):  # It can fall asleep between the two reads.
        name = (thread / "wchan").read_text()
        if name != "0" or "(sleeping)" not in (thread / "status").read_text():
            return name
    raise PermissionError("this system hides where a thread sleeps")


def _memory(thread: Path, address: int, size: int) -> bytes:
    with (thread / "mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
