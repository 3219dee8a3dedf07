"""Asks a terminal device for its modes, size and unread input, with no screen scraping."""

import fcntl
import os
import signal
import struct
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from surrogate import system

# In line mode the kernel keeps this many bytes of a line, and drops the rest.
LONGEST_LINE = 4095 if system.IS_LINUX else 1023
# This is the place of the delayed suspend key among the special characters. Linux has no such key,
# and Python names it only from 3.13.
DELAYED_SUSPEND = getattr(termios, "VDSUSP", 11 if system.IS_MACOS else None)
STAMP_STEP = 8.0  # Linux notes a terminal's use only once in so many seconds.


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
    """The state of this terminal, or None if it cannot be opened."""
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


def last_read(path: str) -> float:
    """The latest time at which a program may have read input from the terminal."""
    stamp = os.stat(path).st_atime
    return (stamp // STAMP_STEP + 1) * STAMP_STEP


def names() -> list[str]:
    """The names of the terminal devices. They change whenever a session is made."""
    with suppress(OSError):
        return os.listdir("/dev/pts" if system.IS_LINUX else "/dev")
    return []


def _has_reader(device: int) -> bool | None:
    """Whether a program is blocked in a read. Linux then refuses even a read of zero bytes."""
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
