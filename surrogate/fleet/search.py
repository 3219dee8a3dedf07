"""`find` and `peek`: the text of every session."""

import re
from collections.abc import Sequence
from itertools import compress

from surrogate import hosts
from surrogate.detect import state
from surrogate.fleet.survey import Row, lines_of, row_of, survey
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.fleet import Listing, Match, SessionRow
from surrogate.model.screen import Screen
from surrogate.model.widths import cells
from surrogate.system import patterns
from surrogate.verbs.names import newest_first


def find(context: Context, query: str, count: int, around: int) -> Listing:
    """`find`: the hits in each session's last `count` lines, with `around` lines of context."""
    if not query.strip():
        raise BadInput("the query is empty")
    sessions, folded = newest_first(hosts.sessions(context.settings)), query.casefold()

    def has_hit(screen: Screen) -> bool:
        return bool(_hits(folded, lines_of(screen)[-count:], screen.width))

    rows, found = [row_of(seen) for seen in state.observe_all(sessions, count, has_hit)], []
    for row in rows:
        lines = row.lines()[-count:]
        matches = [
            Match(
                line=lines[n],
                before=lines[max(0, n - around) : n],
                after=lines[n + 1 : n + 1 + around],
                _number=n,
            )
            for n in _hits(folded, lines, row.seen.screen.width)
        ]
        if matches:
            found.append(row.public()._replace(matches=matches))
    return _search_result(rows, found)._replace(_any_session=bool(sessions))


def peek(context: Context, count: int, pattern: str | None) -> Listing:
    """`peek`: the last `count` lines of each session, or of those where they match the pattern."""
    wanted = patterns.compiled(pattern, re.IGNORECASE) if pattern else None
    rows = survey(newest_first(hosts.sessions(context.settings)), scrollback=count)
    tails = [row.lines()[-count:] for row in rows]
    matching = wanted.found_in(tails) if wanted else [True] * len(rows)
    kept = compress(zip(rows, tails, strict=True), matching)
    return _search_result(rows, [row.public()._replace(lines=lines) for row, lines in kept])


def _hits(query: str, lines: list[str], width: int) -> list[int]:
    """The indexes of the lines that hold the query, which is casefolded."""
    folded = [line.casefold() for line in lines]
    hits = []
    for n, (line, following) in enumerate(zip(folded, [*folded[1:], ""], strict=False)):
        # A line that the terminal wrapped at a space looks like two, the first one cell short.
        wrapped = " " in query and cells(lines[n]) % width == width - 1
        if query in (f"{line} {following[: max(0, len(query) - 2)]}" if wrapped else line):
            hits.append(n)
    return hits


def _search_result(rows: Sequence[Row], found: list[SessionRow]) -> Listing:
    silent = [row for row in rows if not (row.answered or row.seen.is_unreadable)]
    warnings = [f"{row.session.alias} was not read: {row.seen.status_rule}" for row in silent]
    return Listing(count=len(found), sessions=found, warnings=warnings, _any_session=bool(rows))
