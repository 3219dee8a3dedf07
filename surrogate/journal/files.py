"""The files of a journal and the limits on their size, as its writer and readers know them.

A journal's folder is named by the session's key, and its files have mode 0600.

- `000000000001.txt` and so on are segments of about 1 MiB of finished lines in UTF-8. Each is named
  for its first line's number.
- `head` holds a `Head`, and `marks` has a line for each `Mark`.
- `requests` is a FIFO to the writer, which holds it open for as long as it lives.
- `starting` holds the line before the session's cursor, until the writer has started.
- `about.json` has `"v": 1`, and the session's names, process and owner.
- `redacted` says that its secrets are masked. It has each masked line's number and former length.
  Each file that masking changes is first written as a draft. The drafts count from the moment that
  `redacted` exists, and whoever sees it puts them in place before reading on.
"""

import errno
import os
import time
from binascii import crc32
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

VERSION = 1
HEADER = b"surrogate journal %d\n" % VERSION  # The head, the marks and each segment begin so.
HEAD, MARKS, ABOUT = "head", "marks", "about.json"
REQUESTS, STARTING, REDACTED = "requests", "starting", "redacted"
SEGMENT, DRAFT = ".txt", ".draft"

# What a writer keeps.
ALL, COMMAND, NOTHING = "all", "command", "nothing"
# The kinds of mark.
START, END, GAP = "start", "end", "gap"
# The requests to a writer. AT_PROMPT says that the command has ended with no marker.
CATCH_UP, KEEP_ALL, STOP, AT_PROMPT = b"c", b"a", b"s", b"p"
KILLED = "the writer was killed"  # The cause of a gap.

OPEN_LINES = 64  # So many last lines can still be drawn over. Earlier ones are finished.
HEAD_BYTES = 4096  # The head never has fewer bytes, so it can be rewritten on a full disk.
MIB = 1024 * 1024
SEGMENT_BYTES = MIB
JOURNAL_BYTES = 64 * MIB
TOTAL_BYTES = 1024 * MIB
RESERVED_BYTES = 16 * MIB

START_TIMEOUT = 10.0  # A writer that has not started after this many seconds never will.
TORN_TRIES, TORN_INTERVAL = 50, 0.002


class Head(NamedTuple):
    """How far the other files count, and the lines that can still change."""

    keeps: str = NOTHING
    next_line: int = 1  # The number of the first line that no segment holds.
    segment: int = 0  # The last segment begins with this line.
    size: int = 0  # The last segment has this many bytes.
    unwritten: int = 0  # So many lines are lost, and no segment could yet say so.
    caught_up: int = 0  # All output up to this time (monotonic, in ns) is in.
    received: int = 0  # The writer has taken in this many bytes. Any output changes the head.
    unfinished: int = False  # The last line has no end yet.
    full_screen: int = False
    lines: Sequence[str] = ()

    def encoded(self) -> bytes:
        """The head's bytes, with a checksum that exposes a read in the middle of a rewrite."""
        numbers = (str(int(number)) for number in self[1:-1])
        body = "\n".join([" ".join([self.keeps, *numbers]), *self.lines]).encode()
        return HEADER + b"%08x %d\n" % (crc32(body), len(body)) + body


class Mark(NamedTuple):
    """The start or end of a command from `run`, or a gap where output was lost."""

    kind: str
    line: int  # The mark stands before this line.
    number: int  # An end's exit code or the lines lost in a gap, or else -1.
    words: str  # A command's id or a gap's cause.

    def encoded(self) -> bytes:
        return f"{self.kind} {self.line} {self.number} {self.words}\n".encode()


class LaterVersion(Exception):
    """A later release wrote the journal."""


def read_head(folder: str) -> Head:
    for _ in range(TORN_TRIES):
        stored = read(folder, HEAD)
        first, _, rest = stored.partition(b"\n")
        if not stored:
            break
        if first.startswith(HEADER[:-2]) and first != HEADER[:-1]:
            raise LaterVersion
        check, _, body = rest.partition(b"\n")
        length = check[9:]
        body = body[: int(length)] if length.isdigit() else b""
        if body and check[:8] == b"%08x" % crc32(body):
            fields, *lines = body.decode().split("\n")
            keeps, *numbers = fields.split()
            return Head._make([keeps, *map(int, numbers), lines])
        time.sleep(TORN_INTERVAL)
    return _from_segments(folder)


def _from_segments(folder: str) -> Head:
    """Rebuild a missing or damaged head. The journal then reads as if its writer was killed."""
    if not (firsts := segments(folder)):
        return Head()
    text = read(folder, segment_name(firsts[-1]))
    lines = max(0, text.count(b"\n") - 1)
    return Head(ALL, firsts[-1] + lines, firsts[-1], text.rfind(b"\n") + 1)


def head_version(folder: str) -> bytes:
    """A cheap reading that changes whenever the journal does: the head's checksum."""
    return read(folder, HEAD, len(HEADER) + 8)


def read_marks(folder: str, containing: str = "") -> list[Mark]:
    """The marks whose line has this text. A line that a crash has spoiled is skipped."""
    marks = []
    for line in read(folder, MARKS).decode(errors="replace").split("\n")[1:-1]:
        if containing in line and len(words := line.split(" ", 3)) == 4:
            kind, place, number, rest = words
            if place.isdecimal() and number.removeprefix("-").isdecimal():
                marks.append(Mark(kind, int(place), int(number), rest))
    return marks


def has_writer(folder: str) -> bool:
    return writer_is_starting(folder) or send_request(folder, b"")


def writer_is_starting(folder: str) -> bool:
    with suppress(OSError):
        age = time.time() - os.stat(os.path.join(folder, STARTING)).st_mtime
        return abs(age) < START_TIMEOUT
    return False


def send_request(folder: str, request: bytes) -> bool:
    """Send a request to the writer. False if there is none, since the FIFO then does not open."""
    try:
        fifo = os.open(os.path.join(folder, REQUESTS), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(fifo, request)
    os.close(fifo)
    return True


def put_drafts_in_place(folder: str) -> bool:
    """Finish a committed redaction, and tell whether the journal is redacted.

    Another call may be doing the same.
    """
    if not size_of(folder, REDACTED):
        return False
    for name in _names(folder):
        if name.endswith(DRAFT):
            with suppress(FileNotFoundError):
                os.replace(f"{folder}/{name}", f"{folder}/{name.removesuffix(DRAFT)}")
    return True


def gap_line(lines: int, cause: str) -> str:
    """The line that stands in for lost output. `lines` is -1 if their number is unknown."""
    amount = "1 line" if lines == 1 else f"{lines} lines" if lines > 0 else "any output here"
    return f"[… {amount} not kept: {cause} …]"


def segment_name(first_line: int) -> str:
    return f"{first_line:012}{SEGMENT}"


def segments(folder: str) -> list[int]:
    """The number of each segment's first line, in order."""
    stems = (name.removesuffix(SEGMENT) for name in _names(folder) if name.endswith(SEGMENT))
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def size(folder: str) -> int:
    return sum(size_of(folder, name) for name in _names(folder))


def size_of(folder: str, name: str) -> int:
    try:
        return os.stat(os.path.join(folder, name)).st_size
    except FileNotFoundError:
        return 0


def read(folder: str, name: str, most: int = -1) -> bytes:
    try:
        with open(os.path.join(folder, name), "rb", buffering=0) as file:
            return file.read(most)
    except (FileNotFoundError, NotADirectoryError):
        return b""


def folders(root: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(root) as entries:
        return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return []


def last_in_use(folder: str) -> float:
    times = [0.0]
    for name in (HEAD, ABOUT, ""):  # A folder that was just made has neither file.
        with suppress(OSError):
            times.append(os.stat(os.path.join(folder, name)).st_mtime)
    return max(times)


def make_room(root: str) -> None:
    """While all journals together are too large, remove the oldest that has no writer."""
    sizes = {folder: size(folder) for folder in folders(root)}
    total = sum(sizes.values())
    if total <= TOTAL_BYTES:
        return
    for folder in sorted(sizes, key=last_in_use):
        if total > TOTAL_BYTES and not has_writer(folder):
            remove(folder)
            total -= sizes[folder]


def leave_room(folder: str, size: int) -> None:
    """Raise ENOSPC if writing `size` bytes would take the last of the disk.

    That is left to the audit log, since nothing is typed without a record.
    """
    disk = os.statvfs(folder)
    reserve = min(RESERVED_BYTES, disk.f_blocks * disk.f_frsize // 10)
    if disk.f_blocks and disk.f_bavail * disk.f_frsize - size < reserve:
        raise OSError(errno.ENOSPC, "the disk is nearly full")


def remove(folder: str) -> None:
    """Delete a journal. Another call may be deleting it too."""
    with suppress(FileNotFoundError):
        for name in os.listdir(folder):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, name))
        os.rmdir(folder)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
