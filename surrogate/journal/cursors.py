"""Cursors: a place in a journal, as an opaque word.

A program can draw over its last lines, so a line number alone could pass over new output. A cursor
also holds checksums of the lines before it, and gives again those that have changed.
"""

import os
import re
from binascii import crc32, crc_hqx
from itertools import pairwise
from typing import NamedTuple

from surrogate.journal.page import OPEN_LINES
from surrogate.journal.reading import Journal
from surrogate.model.errors import BadInput

NOW = "now"  # `--since` takes this in place of a cursor.

# Counted back from the cursor, the lines between two of these share a checksum. A prompt of several
# rows may be drawn anew, so each of the last lines has its own.
_EDGES = (*range(9), 16, OPEN_LINES)
_OLDER_EDGES = (0, 1, 2, 4, 16, OPEN_LINES)  # Cursors from release 250e42e have these.
_CODE = "bad-cursor"
_FORM = r"[0-9a-f]{6}\.[0-9]{1,12}\.[0-9]{1,8}\.(?:[0-9a-f]{20}){1,2}"


class Place(NamedTuple):
    line: int  # This is the first line that holds something new.
    seen: int = 0  # So many of its characters are not new.


def make(journal: Journal, stop: int) -> str:
    """The place just before the line with this number."""
    lines = journal.text(range(stop - OPEN_LINES, stop))
    checks = "".join(_checksums(lines, _EDGES))
    return f"{_name(journal)}.{stop}.{_length(journal, lines, stop)}.{checks}"


def check(cursor: str) -> None:
    if not (isinstance(cursor, str) and re.fullmatch(_FORM, cursor)):
        raise BadInput(
            f"{str(cursor)[:80]!r} is no cursor; `log`, `run` and `wait` give one", _CODE
        )


def is_of(journal: Journal, cursor: str) -> bool:
    return cursor.partition(".")[0] == _name(journal)


def stop_of(cursor: str) -> int:
    """The number of the line before which the cursor was made."""
    return int(cursor.split(".")[1])


def place(journal: Journal, cursor: str) -> Place:
    check(cursor)
    if not is_of(journal, cursor):
        message = "the cursor is from another journal: another session's, or one that was removed"
        raise BadInput(message, _CODE)
    _, number, length, stored = cursor.split(".")
    stop, seen = int(number), int(length)
    start = max(1, stop - OPEN_LINES)
    if start < journal.kept.start:
        return Place(stop)
    lines = journal.text(range(start, stop))
    lines += ["\0"] * (stop - start - len(lines))  # These have been erased.
    has_grown = _length(journal, lines, stop) > seen
    edges = _EDGES if len(stored) == 4 * (len(_EDGES) - 1) else _OLDER_EDGES
    now = _checksums([*lines[:-1], lines[-1][:seen]] if has_grown else lines, edges)
    # No checksum of a secret is kept, so a group with a masked line is taken to be as it was.
    masked = [stop - 1 - number for number in journal.lengths_of_masked(range(start, stop))]
    changed = [
        far
        for n, (near, far) in enumerate(pairwise(edges))
        if now[n] != stored[4 * n : 4 * n + 4] and not any(near <= back < far for back in masked)
    ]
    if changed:
        return Place(min(max(1, stop - changed[-1]), journal.kept.stop))
    return Place(stop - 1, seen) if has_grown else Place(stop)


def _length(journal: Journal, lines: list[str], stop: int) -> int:
    """That of the last line, as it was printed."""
    length = len(lines[-1]) if lines else 0
    return journal.lengths_of_masked(range(stop - 1, stop)).get(stop - 1, length)


def _checksums(lines: list[str], edges: tuple[int, ...]) -> list[str]:
    backward = lines[::-1]
    groups = ("\n".join(backward[near:far]) for near, far in pairwise(edges))
    return [f"{crc_hqx(group.encode(), 0xFFFF):04x}" for group in groups]


def _name(journal: Journal) -> str:
    """A session whose journal was deleted may get another, so its key alone would not do."""
    began = journal.about["began"] if journal.about else 0
    return f"{crc32(f'{os.path.basename(journal.folder)} {began}'.encode()) >> 8:06x}"
