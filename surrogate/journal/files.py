"""The files of one journal, as both the writer and its readers know them.

The folder is named by the session's key, and its files have mode 0600.

- `000000000001.txt` and so on are segments of about 1 MiB of finished lines in UTF-8. Each is named
  for its first line's number.
- `head` holds a `Head`, and `marks` has a line for each `Mark`.
- `about.json` has `"v": 1`, and the session's names, process and owner.
- `redacted` says that its secrets are masked. It has each masked line's number and former length.
  Each file that masking changes is first written as a draft. The drafts count from the moment that
  `redacted` exists, and whoever sees it puts them in place before reading on.
"""

import os
import time
from binascii import crc32
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

VERSION = 1
HEADER = b"surrogate journal %d\n" % VERSION  # The head, the marks and each segment begin so.
HEAD, MARKS, ABOUT = "head", "marks", "about.json"
REQUESTS = "requests"  # This is a FIFO, which is open for as long as the writer lives.
STARTING = "starting"  # This holds the cursor's line, until the writer has started.
SEGMENT = ".txt"
REDACTED, DRAFT = "redacted", ".draft"

# These say what the writer keeps.
ALL, COMMAND, NOTHING = "all", "command", "nothing"
# These are the kinds of mark.
START, END, GAP = "start", "end", "gap"
# These are the requests to the writer.
CATCH_UP, KEEP_ALL, STOP = b"c", b"a", b"s"
AT_PROMPT = b"p"  # The command has ended with no marker.

HEAD_BYTES = 4096  # The head always has this many bytes, so a full disk cannot silence it.
KILLED = "the writer was killed"
TORN_TRIES, TORN_INTERVAL = 50, 0.002


class Head(NamedTuple):
    """How far the other files count, and the lines that can still change."""

    keeps: str = NOTHING
    next_line: int = 1  # This is the number of the first line that no segment holds.
    segment: int = 0  # The last segment begins with this line.
    size: int = 0  # The last segment has this many bytes.
    unwritten: int = 0  # So many lines are lost, and no segment could yet say so.
    caught_up: int = 0  # All output up to this time is in. It is on the monotonic clock, in ns.
    received: int = 0  # The writer has taken in this many bytes. Any output changes the head.
    unfinished: int = False  # The last line has no end yet.
    full_screen: int = False
    lines: Sequence[str] = ()

    def encoded(self) -> bytes:
        """It is rewritten in place, which needs no free disk. A checksum shows a torn reading."""
        numbers = (str(int(number)) for number in self[1:-1])
        body = "\n".join([" ".join([self.keeps, *numbers]), *self.lines]).encode()
        return HEADER + b"%08x %d\n" % (crc32(body), len(body)) + body


class Mark(NamedTuple):
    kind: str
    line: int  # It stands before this line.
    number: int  # This is an end's exit code or the lines lost in a gap, or else -1.
    words: str  # This is a command's id or a gap's cause.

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
    """Without a whole head the journal reads as that of a writer which was killed."""
    if not (firsts := segments(folder)):
        return Head()
    text = read(folder, segment_name(firsts[-1]))
    lines = max(0, text.count(b"\n") - 1)
    return Head(ALL, firsts[-1] + lines, firsts[-1], text.rfind(b"\n") + 1)


def read_marks(folder: str, containing: str = "") -> list[Mark]:
    """A line that a crash has spoiled is passed over."""
    marks = []
    for line in read(folder, MARKS).decode(errors="replace").split("\n")[1:-1]:
        if containing in line and len(words := line.split(" ", 3)) == 4:
            kind, place, number, rest = words
            if place.isdecimal() and number.removeprefix("-").isdecimal():
                marks.append(Mark(kind, int(place), int(number), rest))
    return marks


def put_drafts_in_place(folder: str) -> bool:
    """Whether the journal is redacted. Another call may be doing the same."""
    if not size_of(folder, REDACTED):
        return False
    for name in _names(folder):
        if name.endswith(DRAFT):
            with suppress(FileNotFoundError):
                os.replace(f"{folder}/{name}", f"{folder}/{name.removesuffix(DRAFT)}")
    return True


def gap_line(lines: int, cause: str) -> str:
    amount = f"{lines} line{'s' * (lines != 1)}" if lines > 0 else "any output here"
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


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
