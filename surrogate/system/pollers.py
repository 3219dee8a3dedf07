"""Whether a job waits for its terminal in select, poll or epoll, as Linux's /proc shows it.

The terminal itself tells only of a program that is blocked in read().
"""

import os
import re
import select
import struct
from collections.abc import Iterator
from pathlib import Path

from surrogate.system import machine

_POLL_ENTRY = struct.Struct("ihh")  # This is C's struct pollfd: a descriptor and two masks.
_MOST_DESCRIPTORS = 1 << 20  # A count is below this, and an address is above it.


def may_watch(pid: int, device: str) -> bool:
    """False only if the process is known not to wait for input on this terminal."""
    if not machine.HAS_PROC:
        return True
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
