"""Picks excerpts of a long output: the lines that match a pattern, or its two ends.

A journal holds up to 64 MiB, and a search for plain bytes is many times as fast as a regular
expression. So only the lines that hold a word which the pattern needs are matched against it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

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
    """Both ends of a long text, with a note of what is left out between them.

    `lines` may be only numbers, so that `text_of` need not read those that are left out.
    """
    omitted = max(0, len(lines) - 2 * KEPT_LINES)
    if omitted:
        note = f"[… {omitted} lines left out …]"
        text = "\n".join([*text_of(lines[:KEPT_LINES]), note, *text_of(lines[-KEPT_LINES:])])
    else:
        text = "\n".join(text_of(lines))
    if cut := max(0, len(text) - 2 * KEPT_CHARS):
        note = f"\n[… {cut} characters{f' and {omitted} lines' if omitted else ''} left out …]\n"
        text = text[:KEPT_CHARS] + note + text[-KEPT_CHARS:]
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
        starts, counted = _line_starts(pattern, block), 0
        if starts is None:
            yield from of_lines()
            yield from (first + index for index in pattern.matching(block))
        for start in sorted(starts or ()):
            first, counted = first + block.count(b"\n", counted, start), start
            numbers.append(first)
            lines.append(block[start : block.index(b"\n", start) + 1])
    yield from of_lines()


def _line_starts(pattern: Pattern, block: bytes) -> set[int] | None:
    """Where the lines that hold a needed word begin. None if any line may match."""
    if not (words := [word.encode(errors="replace") for word in pattern.needed_words()]):
        return None
    if pattern.expression.flags & re.IGNORECASE:
        block, words = block.lower(), [word.lower() for word in words]
        if not block.isascii():
            words += _LOOKALIKES
    starts: set[int] = set()
    for word in words:
        end = 0
        while (place := block.find(word, end)) >= 0:
            starts.add(block.rfind(b"\n", 0, place) + 1)
            end = block.index(b"\n", place) + 1
            if len(starts) > COMMON:
                return None
    return starts
