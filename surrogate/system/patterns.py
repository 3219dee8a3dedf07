"""A user's regular expression, searched under a time limit.

`re` has no timeout and holds the interpreter's lock, so the search runs in a child that the kernel
ends. That works from any thread, and counts only the search's own processor time.
"""

import mmap
import os
import re
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import NamedTuple

from surrogate.model.errors import BadInput

LIMIT = 1.0  # A search may take this many seconds of processor time.
STRETCH = 250_000  # The limit starts anew after this many characters, so a long text gets longer.

_NONE = -1
_LOW_DESCRIPTORS = 1024
_ESCAPE_OR_SET = r"(?s)\\.|(\[\^?+\]?+(?>(?:\[:\w+:\]|\\.|[^\]\\])*))\]"
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}

# Python warns that sets such as `[[a]` may change their meaning one day. They are valid today.
warnings.filterwarnings("ignore", "Possible (nested )?set", FutureWarning)


class TooSlow(BadInput):
    def __init__(self, source: str) -> None:
        advice = "avoid a repeat inside a repeat, as in (a+)+, and a leading .*"
        message = f"the pattern '{source}' took over {LIMIT:g} s to search; {advice}"
        super().__init__(message, "bad-pattern")


class Pattern(NamedTuple):
    source: str  # This is the pattern as the user wrote it.
    expression: re.Pattern[str]

    def first(self, lines: Sequence[str]) -> str | None:
        """The first line that holds a match."""
        [number] = self._first_numbers([lines])
        return None if number == _NONE else lines[number]

    def found_in(self, groups: Sequence[Sequence[str]]) -> list[bool]:
        """For each group of lines, whether one holds a match. All share one time limit."""
        return [number != _NONE for number in self._first_numbers(groups)]

    def matching(self, lines: bytes) -> list[int]:
        """The index of every line that holds a match. Each line ends in a line break."""
        return self._run(partial(_search_all, self.expression, lines), lines.count(b"\n"))

    def _first_numbers(self, groups: Sequence[Sequence[str]]) -> list[int]:
        return self._run(partial(_search, self.expression, groups), len(groups))

    def _run(self, search: Callable[[bool], Iterator[int]], most: int) -> list[int]:
        """`search` is told whether to keep a time limit, and gives at most `most` numbers."""
        if not most or set(self.source).isdisjoint("*+?{|"):  # Without these it cannot backtrack.
            return list(search(False))
        with mmap.mmap(-1, 8 * (most + 1)) as shared, memoryview(shared).cast("q") as slots:
            slots[-1] = _NONE
            if not (child := os.fork()):
                try:
                    _become_searcher()
                    count = 0
                    for count, number in enumerate(search(True), 1):
                        slots[count - 1] = number
                    slots[-1] = count
                finally:
                    os._exit(0)
            with suppress(ChildProcessError):  # The caller may have left SIGCHLD ignored.
                os.waitpid(child, 0)
            if slots[-1] == _NONE:
                raise TooSlow(self.source)
            return slots[: slots[-1]].tolist()


def compiled(source: str, flags: int = 0) -> Pattern:
    """Compile Python's syntax, extended by POSIX classes such as `[[:digit:]]`."""
    try:
        spelled = re.sub(_ESCAPE_OR_SET, _with_ranges, source) if "[:" in source else source
        return Pattern(source, re.compile(spelled, flags))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise BadInput(f"{source!r} is not a regular expression: {error}", "bad-pattern") from None


def _with_ranges(match: re.Match[str]) -> str:
    def ranges(part: re.Match[str]) -> str:
        if part[1] and part[1] not in _POSIX_CLASSES:
            raise re.error(f"there is no class {part[0]}")
        return _POSIX_CLASSES.get(part[1], part[0])

    return re.sub(r"(?s)\\.|\[:(\w+):\]", ranges, match[1]) + "]" if match[1] else match[0]


def _become_searcher() -> None:
    os.closerange(3, _LOW_DESCRIPTORS)  # These include other threads' locks and pipes.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])


def _search_all(expression: re.Pattern[str], text: bytes, limited: bool) -> Iterator[int]:
    first = start = 0
    while start < len(text):
        end = text.index(b"\n", min(start + STRETCH, len(text) - 1))
        lines = text[start:end].decode(errors="replace").split("\n")
        if limited:
            signal.setitimer(signal.ITIMER_PROF, LIMIT * max(1, (end - start) / STRETCH))
        yield from compress(range(first, first + len(lines)), map(expression.search, lines))
        first, start = first + len(lines), end + 1


def _search(
    expression: re.Pattern[str], groups: Sequence[Sequence[str]], limited: bool
) -> Iterator[int]:
    """The number of each group's first matching line. A limited search can end its process."""
    searched = STRETCH
    for lines in groups:
        for number, line in enumerate(lines):
            if limited and searched >= STRETCH:
                searched = 0
                signal.setitimer(signal.ITIMER_PROF, LIMIT)
            if expression.search(line):
                yield number
                break
            searched += len(line) + 1
        else:
            yield _NONE
