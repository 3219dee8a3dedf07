"""Looking for a pattern in a journal as it grows."""

from collections.abc import Iterator
from heapq import merge

from surrogate.detect import watermarks
from surrogate.detect.watermarks import Redraw
from surrogate.journal import excerpts, files, reading
from surrogate.journal.reading import Journal, Place
from surrogate.store.session_state import Watermark
from surrogate.system.patterns import Pattern

ECHO_LINES = 64  # An echo is taken to have at most this many lines.


def after_input(journal: Journal, cursor: str, watermark: Watermark) -> tuple[Place, Redraw]:
    """Where the echo of an input begins, which was made at this cursor."""
    place = reading.place_of_cursor(journal, cursor)
    count = reading.stop_of_cursor(cursor) - place.line
    changed = journal.text(range(place.line, place.line + count))
    anew = watermarks.redraw(changed + [""] * (count - len(changed)), watermark)
    return Place(place.line + anew.skipped) if anew.skipped else place, anew


class JournalSearch:
    def __init__(
        self,
        folder: str,
        pattern: Pattern,
        cursor: str | None = None,
        command: str | None = None,
        echo_of: Watermark | None = None,
    ) -> None:
        """It searches after `cursor`, or in the output of `command`, or else everywhere."""
        self._folder, self._pattern = folder, pattern
        self._from, self._command, self._echo_of = cursor, command, echo_of
        self._version: bytes | None = None
        self._searched = 0  # The lines before this one can no longer change.
        self.line: str | None = None  # This is the match.
        self.cursor: str | None = None  # This follows the match, or else all that was searched.
        self.is_whole = False  # The journal has all that the session shows.

    def look(self) -> str | None:
        """It costs one small read while the journal stands still."""
        if self.line is None and (version := files.head_version(self._folder)) != self._version:
            self._version = version
            with Journal(self._folder) as journal:
                self._search(journal)
        return self.line

    def look_at_all(self) -> str | None:
        """Also at what the writer has yet to take in."""
        if self.line is None:
            with reading.caught_up(self._folder) as journal:
                self._search(journal)
        return self.line

    def _search(self, journal: Journal) -> None:
        start, stop, self.is_whole = Place(1), journal.kept.stop, journal.is_whole_now
        if not journal.about or (self._from and not reading.is_cursor_of(journal, self._from)):
            self.is_whole = False  # It was deleted.
            return
        echo_of = self._echo_of
        if self._from and echo_of:
            start, (echo_of, _, _) = after_input(journal, self._from, echo_of)
        elif self._from:
            start = reading.place_of_cursor(journal, self._from)
        elif self._command and (ran := journal.command(self._command)):
            start, stop = Place(ran.lines.start), stop if ran.exit_code is None else ran.lines.stop
        elif self._command:
            self.is_whole = False
            return
        wanted = range(max(start.line, self._searched), stop)
        for number in self._matches(journal, wanted):
            [line] = journal.text(range(number, number + 1))
            if self._is_new(line, start.seen * (number == start.line)) and not self._is_echo(
                journal, start.line, number, echo_of
            ):
                self.line, stop = line, number + 1
                break
        journal.warn_of_losses(range(wanted.start, stop))
        self._searched, self.cursor = journal.head.next_line, reading.make_cursor(journal, stop)

    def _matches(self, journal: Journal, wanted: range) -> Iterator[int]:
        """A pattern may have been written from a screen, which shows a tab as spaces."""
        shown = ((n, text.expandtabs()) for n, text in journal.blocks(wanted) if b"\t" in text)
        found = (excerpts.matches(self._pattern, each) for each in (journal.blocks(wanted), shown))
        gaps = {gap.line for gap in journal.gaps(wanted) if gap.number}
        return (number for number in merge(*found) if number not in gaps)

    def _is_new(self, line: str, seen: int) -> bool:
        """An unfinished line that matched before counts again only if its new part matches."""
        if not seen:
            return True
        old, new = self._pattern.found_in([[line[:seen]], [line[seen:]]])
        return new or not old

    def _is_echo(
        self, journal: Journal, start: int, number: int, echo_of: Watermark | None
    ) -> bool:
        if self._from and number in journal.command_lines():
            return True
        first = max(start, number - ECHO_LINES)
        lines = journal.text(range(first, number + 1))
        return bool(echo_of and watermarks.echoes(lines, echo_of, first == start)[-1])
