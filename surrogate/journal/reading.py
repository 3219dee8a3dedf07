"""Reading a journal: a snapshot of its lines, numbered from 1, and cursors that point into it.

A cursor is an opaque word. A program can draw over its last lines, so a line number alone could
skip new output. A cursor also holds checksums of the lines before it, and gives again those that
have changed.
"""

import os
import re
from binascii import crc32, crc_hqx
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

from surrogate.journal import catalog, files, writer_control
from surrogate.journal.files import OPEN_LINES, Head, Mark
from surrogate.model.errors import BadInput, Failed
from surrogate.system import diagnostics

LISTED_GAPS = 5
DAMAGED = "[… this line is missing from the journal's files …]"
NOW = "now"  # `--since` takes this in place of a cursor.

# Counted back from the cursor, the lines between two of these share a checksum. A prompt of several
# rows may be drawn anew, so each of the last lines has its own.
_EDGES = (*range(9), 16, OPEN_LINES)
_OLDER_EDGES = (0, 1, 2, 4, 16, OPEN_LINES)  # Cursors from release 250e42e have these.
_BAD_CURSOR = "bad-cursor"
_CURSOR_FORM = r"[0-9a-f]{6}\.[0-9]{1,12}\.[0-9]{1,8}\.(?:[0-9a-f]{20}){1,2}"


class Command(NamedTuple):
    """The lines that one `run` printed."""

    id: str
    lines: range
    has_ended: bool
    exit_code: int | None


class Lines:
    """Numbered lines that are all in memory, such as those of a scrollback."""

    def __init__(self, lines: Sequence[str], first: int = 1) -> None:
        self._last, self._last_from = list(lines), first
        self.kept = range(first, first + len(lines))

    def within(self, wanted: range) -> range:
        start = min(max(wanted.start, self.kept.start), self.kept.stop)
        return range(start, max(start, min(wanted.stop, self.kept.stop)))

    def text(self, wanted: range) -> list[str]:
        return [line for _, block in self.blocks(wanted) for line in decoded(block)]

    def blocks(self, wanted: range) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines, each with the number of its first."""
        wanted = self.within(wanted)
        start = max(wanted.start, self._last_from)
        if lines := self._last[start - self._last_from : max(0, wanted.stop - self._last_from)]:
            yield start, "".join(f"{line}\n" for line in lines).encode(errors="replace")


class Journal(Lines):
    """A journal as it stood at one moment.

    All segments are opened at once, so that the writer can drop none from under a reader.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._open()
        if not self.is_redacted_on_disk and files.size_of(folder, files.REDACTED):
            self.__exit__()  # It was redacted meanwhile, so the head may not fit the segments.
            self._open()

    def _open(self) -> None:
        folder = self.folder
        self.is_redacted_on_disk = files.put_drafts_in_place(folder)
        # The writer is asked for first, since one that ends leaves a head that says so.
        is_alive, self.head = files.has_writer(folder), head_of(folder)
        head = self.head
        self._late_gaps: list[Mark] = []  # The writer could not put these into the files.
        self.keeps = head.keeps if is_alive else files.NOTHING
        self.was_killed = not is_alive and head.keeps != files.NOTHING
        last: list[str] = []

        def add_gap(count: int, cause: str) -> None:
            self._late_gaps.append(Mark(files.GAP, head.next_line + len(last), count, cause))
            last.append(files.gap_line(count, cause))

        if head.unwritten:
            add_gap(head.unwritten, "the journal could not be written; is the disk full?")
        last += head.lines
        if self.was_killed:
            add_gap(-1, files.KILLED)
        super().__init__(last, head.next_line)
        self._firsts: list[int] = []
        self._descriptors: list[int] = []
        for first in reversed(files.segments(folder)):
            with suppress(FileNotFoundError):
                if first <= head.segment:
                    path = os.path.join(folder, files.segment_name(first))
                    self._descriptors.insert(0, os.open(path, os.O_RDONLY))
                    self._firsts.insert(0, first)
        self.kept = range(min(self._firsts, default=head.next_line), self.kept.stop)
        self._split: tuple[int, list[bytes]] = (-1, [])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())

    @cached_property
    def about(self) -> catalog.About | None:
        return catalog.about(self.folder)

    @property
    def finished(self) -> int:
        """The number of the first line that has no end yet."""
        is_open = self.head.unfinished and not self.was_killed
        return self.kept.stop - 1 if is_open else self.kept.stop

    @property
    def is_whole_now(self) -> bool:
        """Whether what the session shows now is going into it."""
        return self.keeps != files.NOTHING and not (self._late_gaps or self.head.full_screen)

    def blocks(self, wanted: range) -> Iterator[tuple[int, bytes]]:
        wanted, stops = self.within(wanted), [*self._firsts[1:], self.head.next_line]
        for index in range(max(0, bisect_right(self._firsts, wanted.start) - 1), len(self._firsts)):
            first, stop = self._firsts[index], stops[index]
            part = range(max(first, wanted.start), min(stop, wanted.stop))
            if part == range(first, stop):
                yield first, self._segment(index, len(part))
            elif part:
                if self._split[0] != index:
                    self._split = index, self._segment(index, stop - first).split(b"\n")
                lines = self._split[1][part.start - first : part.stop - first]
                yield part.start, b"\n".join(lines) + b"\n"
        yield from super().blocks(wanted)

    def lengths_of_masked(self, wanted: range) -> dict[int, int]:
        """How long each of these lines was before a secret in it was masked, by its number."""
        return {number: self._lengths[number] for number in wanted if number in self._lengths}

    @cached_property
    def _lengths(self) -> dict[int, int]:
        stored = files.read(self.folder, files.REDACTED) if self.is_redacted_on_disk else b""
        return {int(n): int(length) for n, length in re.findall(rb"(?m)^(\d+) (\d+)$", stored)}

    def gaps(self, wanted: range) -> list[Mark]:
        stored = (m for m in files.read_marks(self.folder, files.GAP) if m.kind == files.GAP)
        return [mark for mark in (*stored, *self._late_gaps) if mark.line in self.within(wanted)]

    def warn_of_losses(self, wanted: range) -> int:
        """Say which of these lines it lacks, and give their number as far as that is known."""
        dropped = len(range(wanted.start, min(wanted.stop, self.kept.start)))
        if dropped:
            limit = f"{files.JOURNAL_BYTES // files.MIB} MiB"
            diagnostics.warn(
                f"the journal keeps its last {limit}, so it begins at line {self.kept.start}"
            )
        gaps = self.gaps(wanted)
        for gap in gaps[-LISTED_GAPS:]:
            lost = f", of {gap.number} line(s)" if gap.number > 0 else ""
            diagnostics.warn(f"the journal has a gap at line {gap.line}{lost}: {gap.words}")
        if len(gaps) > LISTED_GAPS:
            diagnostics.warn(f"it has {len(gaps) - LISTED_GAPS} earlier gap(s) too")
        return dropped + sum(max(0, gap.number) for gap in gaps)

    def command(self, command_id: str | None) -> Command | None:
        """The command from `run` with this id, or with None the last.

        One whose end is not marked goes on to the next start.
        """
        starts = [mark for mark in self._marks if mark.kind == files.START]
        own = [mark for mark in starts if command_id in (None, mark.words)]
        if not own:
            return None
        start = own[0 if command_id else -1]
        later = self._marks[self._marks.index(start) + 1 :]
        if ends := [mark for mark in later if (mark.kind, mark.words) == (files.END, start.words)]:
            code = ends[-1].number if ends[-1].number >= 0 else None
            return Command(start.words, range(start.line, ends[-1].line), True, code)
        stop = next((mark.line - 1 for mark in later if mark.kind == files.START), self.kept.stop)
        return Command(start.words, range(start.line, stop), False, None)

    def command_lines(self) -> set[int]:
        """The numbers of the lines that show what `run` typed."""
        return {mark.line - 1 for mark in self._marks if mark.kind == files.START}

    @cached_property
    def _marks(self) -> list[Mark]:
        return [m for m in files.read_marks(self.folder) if m.line <= self.head.next_line]

    def _segment(self, index: int, count: int) -> bytes:
        """Read a segment as exactly `count` lines, even if a crash has cut it short."""
        descriptor = self._descriptors[index]
        is_last = self._firsts[index] == self.head.segment
        size = self.head.size if is_last else os.fstat(descriptor).st_size
        data = os.pread(descriptor, max(0, size - len(files.HEADER)), len(files.HEADER))
        if data.endswith(b"\n") and data.count(b"\n") == count:
            return data
        diagnostics.warn(f"a file in {self.folder} is damaged, so lines are missing")
        lines = data.split(b"\n")[:-1][:count]
        return b"\n".join([*lines, *[DAMAGED.encode()] * (count - len(lines))]) + b"\n"


def caught_up(folder: str, opened: type[Journal] = Journal) -> Journal:
    """Open the journal once it has all that was printed before this call."""
    head_of(folder)
    if not writer_control.ask(folder):
        diagnostics.warn("the journal's writer does not catch up, so its latest lines are missing")
    return opened(folder)


def head_of(folder: str) -> Head:
    try:
        return files.read_head(folder)
    except files.LaterVersion:
        raise Failed("journal", f"a later release of surrogate wrote {folder}; upgrade") from None


def decoded(block: bytes) -> list[str]:
    return block.decode(errors="replace").split("\n")[:-1]


class Place(NamedTuple):
    """Where the output after a cursor begins."""

    line: int  # The first line that holds something new.
    seen: int = 0  # So many of its characters are not new.


def make_cursor(journal: Journal, stop: int) -> str:
    """A cursor for the place just before the line with this number."""
    lines = journal.text(range(stop - OPEN_LINES, stop))
    checks = "".join(_checksums(lines, _EDGES))
    return f"{_journal_id(journal)}.{stop}.{_last_length(journal, lines, stop)}.{checks}"


def check_cursor(cursor: str) -> None:
    if not (isinstance(cursor, str) and re.fullmatch(_CURSOR_FORM, cursor)):
        raise BadInput(
            f"{str(cursor)[:80]!r} is no cursor; `log`, `run` and `wait` give one", _BAD_CURSOR
        )


def is_cursor_of(journal: Journal, cursor: str) -> bool:
    return cursor.partition(".")[0] == _journal_id(journal)


def stop_of_cursor(cursor: str) -> int:
    """The number of the line before which the cursor was made."""
    return int(cursor.split(".")[1])


def place_of_cursor(journal: Journal, cursor: str) -> Place:
    check_cursor(cursor)
    if not is_cursor_of(journal, cursor):
        message = "the cursor is from another journal: another session's, or one that was removed"
        raise BadInput(message, _BAD_CURSOR)
    _, number, length, stored = cursor.split(".")
    stop, seen = int(number), int(length)
    start = max(1, stop - OPEN_LINES)
    if start < journal.kept.start:
        return Place(stop)
    lines = journal.text(range(start, stop))
    lines += ["\0"] * (stop - start - len(lines))  # These have been erased.
    has_grown = _last_length(journal, lines, stop) > seen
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


def _last_length(journal: Journal, lines: list[str], stop: int) -> int:
    """The length of the last line as it was printed, before any masking."""
    length = len(lines[-1]) if lines else 0
    return journal.lengths_of_masked(range(stop - 1, stop)).get(stop - 1, length)


def _checksums(lines: list[str], edges: tuple[int, ...]) -> list[str]:
    backward = lines[::-1]
    groups = ("\n".join(backward[near:far]) for near, far in pairwise(edges))
    return [f"{crc_hqx(group.encode(), 0xFFFF):04x}" for group in groups]


def _journal_id(journal: Journal) -> str:
    """Identify the journal in a cursor. The key would not do: a session can get a second one."""
    began = journal.about["began"] if journal.about else 0
    return f"{crc32(f'{os.path.basename(journal.folder)} {began}'.encode()) >> 8:06x}"
