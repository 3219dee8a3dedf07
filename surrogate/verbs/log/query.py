"""Which lines `log` is asked for, and how they are shown."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from surrogate.journal import excerpts, reading
from surrogate.journal.reading import Lines
from surrogate.model.errors import BadInput
from surrogate.system import patterns
from surrogate.system.patterns import Pattern

LAST = 100  # With no range and no search, so many lines are shown.
END = 10**12


class Query(NamedTuple):
    last: int | None = None
    cmd: str | None = None
    lines: range | None = None
    since: str | None = None
    pattern: Pattern | None = None
    context: int = 0
    unbounded: bool = False

    @property
    def has_range(self) -> bool:
        return (self.cmd, self.lines, self.since) != (None, None, None)

    def options(self) -> list[str]:
        """Its search, for a command that goes over other lines."""
        context = ["-C", str(self.context)] if self.context else []
        return [f"--grep={self.pattern.source}", *context] if self.pattern else []


class Selection(NamedTuple):
    numbers: Sequence[int]
    shown: excerpts.Bounded
    matches: int | None = None


def parsed(
    last: int | None,
    cmd: str | None,
    lines: str | None,
    since: str | None,
    grep: str | None,
    context: int,
    unbounded: bool,
) -> Query:
    if sum(each is not None for each in (cmd, lines, since)) > 1:
        raise BadInput("choose one of --cmd, --lines and --since")
    if cmd is not None and not re.fullmatch(r"[0-9a-f]{12}|last", str(cmd)):
        raise BadInput("--cmd takes the `id` that `run` gave, or `last`")
    if since is not None and since != reading.NOW:
        reading.check_cursor(since)
    if grep == "" or (context and grep is None):
        raise BadInput("the pattern is empty" if grep == "" else "-C needs --grep")
    pattern = patterns.compiled(grep) if grep else None
    wanted = None if lines is None else _range(str(lines))
    return Query(last, cmd, wanted, since, pattern, context, unbounded)


def _range(text: str) -> range:
    found = re.fullmatch(r"([0-9]{1,12})?(:)?([0-9]{1,12})?", text.strip())
    first, colon, last = found.groups() if found else (None, None, None)
    start, stop = int(first or 1), int(last or (END if colon else first or 0)) + 1
    if not 1 <= start < stop or (last and not colon):
        raise BadInput("--lines takes A:B, A: or :B, where lines count from 1 and A is not after B")
    return range(start, stop)


def select(query: Query, source: Lines, wanted: range) -> Selection:
    within = source.within(wanted)
    if not query.pattern:
        last = query.last or (None if query.has_range or query.unbounded else LAST)
        return _shown(query, source, within[-last:] if last else within, None)
    found = list(excerpts.matches(query.pattern, source.blocks(within)))
    kept = found[-query.last :] if query.last else found
    numbers: list[int] = []
    for number in kept if query.context else ():
        start = max(number - query.context, numbers[-1] + 1 if numbers else within.start)
        numbers += range(start, min(number + query.context + 1, within.stop))
    return _shown(query, source, numbers or kept, set(found))._replace(matches=len(found))


def _shown(
    query: Query, source: Lines, numbers: Sequence[int], found: set[int] | None
) -> Selection:
    def text_of(part: Sequence[int]) -> list[str]:
        if found is None:
            return source.text(range(part[0], part[-1] + 1)) if part else []
        lines: list[str] = []
        for _, pairs in groupby(enumerate(part), lambda pair: pair[1] - pair[0]):
            run = [number for _, number in pairs]
            texts = zip(run, source.text(range(run[0], run[-1] + 1)), strict=True)
            lines += ["--"] * bool(lines and query.context)
            lines += [f"{number}{':' if number in found else '-'}{text}" for number, text in texts]
        return lines

    if query.unbounded:
        return Selection(numbers, excerpts.Bounded("\n".join(text_of(numbers))))
    return Selection(numbers, excerpts.bounded(numbers, text_of))
