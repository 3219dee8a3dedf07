"""Whether a job waits for its terminal in select, poll or epoll, as Linux's /proc shows it.

The terminal itself tells only of a program that is blocked in read().

What a terminal device says about itself, with no screen scraping.
"""

import fcntl
import os
import re
import select
import signal
import struct
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from surrogate import system

# In line mode the kernel keeps this many bytes of a line, and drops the rest.
LONGEST_LINE = 4095 if system.IS_LINUX else 1023
# This is the place of the delayed suspend key among the special characters. Linux has no such key,
# and Python names it only from 3.13.
DELAYED_SUSPEND = getattr(termios, "VDSUSP", 11 if system.IS_MACOS else None)
STAMP_STEP = 8.0  # Linux notes a terminal's use only once in so many seconds.


_POLL_ENTRY = struct.Struct("ihh")  # This is C's struct pollfd: a descriptor and two masks.
_MOST_DESCRIPTORS = 1 << 20  # A count is below this, and an address is above it.


class Terminal(NamedTuple):
    line_mode: bool = False
    echo: bool = True
    unread: int = 0  # The program has not yet taken this many bytes of input.
    reading: bool | None = None  # A program is blocked in read(). Only Linux tells this.
    signal_keys: bytes = b""  # These keys interrupt, quit, suspend or end the input.
    width: int = 80
    height: int = 24
    # Enter arrives as a line feed, as in line mode. The line editors of shells switch that off.
    maps_enter: bool = False
    sends_signals: bool = True  # Ctrl-C interrupts. A terminal that is fully raw passes it on.

    @property
    def mode(self) -> tuple[bool, bool, bool]:
        return self.line_mode, self.echo, self.maps_enter

    @property
    def edits_line(self) -> bool:
        """Whether it is set as readline and the line editors of shells set it."""
        return self.sends_signals and not (self.line_mode or self.echo or self.maps_enter)

    @property
    def hides_input(self) -> bool:
        return self.line_mode and not self.echo


@contextmanager
def opened(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def inspect(path: str) -> Terminal | None:
    try:
        with opened(path) as device:
            input_flags, _, _, flags, _, _, special = termios.tcgetattr(device)
            height, width = termios.tcgetwinsize(device)
            (unread,) = struct.unpack("i", fcntl.ioctl(device, termios.FIONREAD, bytes(4)))
            reading = _has_reader(device)
    except (OSError, termios.error):
        return None
    keys = [special[n] for n in (termios.VINTR, termios.VQUIT, termios.VSUSP, termios.VEOF)]
    if DELAYED_SUSPEND is not None and flags & termios.ISIG and flags & termios.IEXTEN:
        keys.append(special[DELAYED_SUSPEND])
    return Terminal(
        line_mode=bool(flags & termios.ICANON),
        echo=bool(flags & termios.ECHO),
        unread=unread,
        reading=reading,
        signal_keys=b"".join(keys).translate(None, b"\0\xff"),  # These two mean "switched off".
        width=width or 80,
        height=height or 24,
        maps_enter=input_flags & (termios.ICRNL | termios.INLCR) == termios.ICRNL,
        sends_signals=bool(flags & termios.ISIG),
    )


def last_active(path: str) -> float | None:
    """When the terminal last had output or input, to within `STAMP_STEP`."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return max(status.st_mtime, status.st_atime)


def names() -> list[str]:
    """This changes whenever a terminal is made, as it is for every new session."""
    with suppress(OSError):
        return os.listdir("/dev/pts" if system.IS_LINUX else "/dev")
    return []


def _has_reader(device: int) -> bool | None:
    """A read of zero bytes takes no input, but Linux refuses it while another read is waiting."""
    if not system.REPORTS_READERS:
        return None
    # If this is the caller's own terminal and the caller is in the background, SIGTTIN would come.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    try:
        os.read(device, 0)
    except BlockingIOError:
        return True
    except OSError:
        return None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return False


def may_be_polled(pid: int, device: str) -> bool:
    """False only if the process is known not to wait for input on this terminal."""
    if not system.HAS_PROC:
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
