"""The results of `log`."""

from collections.abc import Sequence

from surrogate.model.results.base import Result
from surrogate.model.results.session import Names


class Log(Names, Result):
    """Lines of one session's output. They are numbered from 1."""

    source: str  # This is `journal`, or `scrollback` for a session that has none.
    text: str
    first_line: int | None
    last_line: int | None
    cursor: str | None
    dropped_lines: int  # So many of the lines that were asked about are no longer kept.
    omitted_lines: int
    omitted_chars: int
    ended: bool  # The session has ended, so no more will come.
    matches: int = 0  # Only a search gives this.
    # Only one command's output gives these.
    id: str | None = None
    exit_code: int | None = None


class JournalRow(Names):
    id: str  # `log` takes this too, for an older journal whose name has been used again.
    bytes: int
    lines: int
    keeps: str  # Its writer keeps `all`, one `command`, or `nothing`.
    ended: bool


class Journals(Result):
    count: int
    bytes: int
    journals: Sequence[JournalRow]
