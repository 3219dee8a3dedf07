"""Finding the lines that match a pattern, in up to 64 MiB.

A regular expression reads some 50 MB a second, and a search for plain bytes twenty times as much.
So only the lines that hold a word which the pattern needs are matched against it.

Long output keeps both ends, and says what it leaves out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple, TypeVar

from surrogate.system.patterns import Pattern

T = TypeVar("T")

KEPT_LINES, KEPT_CHARS = 200, 16_000  # So much is kept at each end.


COMMON = 2000  # With more hits in a block than this, trying every line is quicker.
# Ignoring case, these match the letters i, s and k.
_LOOKALIKES = tuple(letter.encode() for letter in "İıſK")


class Bounded(NamedTuple):
    text: str
    omitted_lines: int = 0
    omitted_chars: int = 0

    @property
    def is_whole(self) -> bool:
        return not (self.omitted_lines or self.omitted_chars)


def bounded(lines: Sequence[T], text_of: Callable[[Sequence[T]], Sequence[str]]) -> Bounded:
    """`lines` may be only numbers, so that `text_of` need not read those that are left out."""
    omitted = max(0, len(lines) - 2 * KEPT_LINES)
    if omitted:
        note = f"[… {omitted} lines left out …]"
        text = "\n".join([*text_of(lines[:KEPT_LINES]), note, *text_of(lines[-KEPT_LINES:])])
    else:
        text = "\n".join(text_of(lines))
    if cut := max(0, len(text) - 2 * KEPT_CHARS):
        gap = f"\n[… {cut} characters{f' and {omitted} lines' if omitted else ''} left out …]\n"
        text = text[:KEPT_CHARS] + gap + text[-KEPT_CHARS:]
    return Bounded(text, omitted, cut)


def matches(pattern: Pattern, blocks: Iterable[tuple[int, bytes]]) -> Iterator[int]:
    """The numbers of the matching lines. Each block comes with the number of its first."""
    numbers: list[int] = []
    lines: list[bytes] = []  # These hold a needed word, and are yet to be tried.

    def of_lines() -> list[int]:
        found = [numbers[index] for index in pattern.matching(b"".join(lines))]
        del numbers[:], lines[:]
        return found

    for first, block in blocks:
        starts, counted = _line_starts(pattern.expression, block), 0
        if starts is None:
            yield from of_lines()
            yield from (first + index for index in pattern.matching(block))
        for start in sorted(starts or ()):
            first, counted = first + block.count(b"\n", counted, start), start
            numbers.append(first)
            lines.append(block[start : block.index(b"\n", start) + 1])
    yield from of_lines()


def _line_starts(expression: re.Pattern[str], block: bytes) -> set[int] | None:
    """Where the lines that hold a needed word begin. None if any line may match."""
    if not (words := _needed_words(expression)):
        return None
    if expression.flags & re.IGNORECASE:
        block, words = block.lower(), words if block.isascii() else (*words, *_LOOKALIKES)
    starts: set[int] = set()
    for word in words:
        end = 0
        while (place := block.find(word, end)) >= 0:
            starts.add(block.rfind(b"\n", 0, place) + 1)
            end = block.index(b"\n", place) + 1
            if len(starts) > COMMON:
                return None
    return starts


@lru_cache
def _needed_words(expression: re.Pattern[str]) -> tuple[bytes, ...]:
    """Every match holds one of these. There are none if that cannot be said of any."""
    ignores_case = bool(expression.flags & re.IGNORECASE)
    words = _needed_by(_parser.parse(expression.pattern, expression.flags), ignores_case)
    return tuple(
        (word.lower() if ignores_case else word).encode(errors="replace") for word in words
    )


def _needed_by(sequence: Any, ignores_case: bool) -> list[str]:
    """Any part of a sequence is needed, so the one with the longest words is taken."""
    options: list[list[str]] = []
    word = ""
    for operation, value in sequence:
        if operation == _parser.LITERAL and (value < 128 or not ignores_case):
            word += chr(value)
            continue
        options.append([word])
        word = ""
        if operation == _parser.BRANCH:
            branches = [_needed_by(branch, ignores_case) or [""] for branch in value[1]]
            options.append([word for branch in branches for word in branch])
        elif operation == _parser.SUBPATTERN and not (value[1] or value[2]):  # It sets no flags.
            options.append(_needed_by(value[3], ignores_case) or [""])
    best = max([*options, [word]], key=lambda words: min(map(len, words)))
    return best if all(best) else []
