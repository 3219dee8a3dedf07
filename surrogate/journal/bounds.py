"""Long output keeps both ends, and says what it leaves out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

KEPT_LINES, KEPT_CHARS = 200, 16_000  # So much is kept at each end.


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
