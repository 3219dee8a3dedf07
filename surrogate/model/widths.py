"""Measures how wide text is on a terminal, as tmux and zmx draw it."""

import re
import unicodedata
from functools import lru_cache

# wcwidth takes some 50 ms to import. Latin text and the lines, arrows and marks with which agents
# draw their screens take one cell each, so a look at such a screen does not need it.
_NARROW = (
    (0x0000, 0x02FF), (0x2010, 0x2027), (0x2030, 0x205E), (0x2100, 0x2319), (0x23B0, 0x23E8),
    (0x23F4, 0x23FA), (0x2500, 0x25FC), (0x2694, 0x26A0), (0x2713, 0x2727), (0x2729, 0x274B),
    (0x2768, 0x2794), (0x27C0, 0x2B1A), (0x2B1D, 0x2B4F),
)  # fmt: skip
_JOINER = "\u200d"
_LATER_PARTS = rf"(?<={_JOINER})[\u2190-\u2bff\U0001f000-\U0001faff]|[\U0001f3fb-\U0001f3ff]"


def cells(text: str) -> int:
    """How many columns the text takes. Each character counts alone, also in a joined emoji."""
    if text.isascii():
        return len(text)
    return sum(map(_width, text))


def with_joined_emoji(text: str) -> str:
    """The text at the width that newer terminals give it, with each character in its place.

    They draw a family, or a hand with a skin tone, as one picture. Older ones draw each part.
    """
    return re.sub(_LATER_PARTS, _JOINER, text)


@lru_cache(maxsize=4096)
def _width(character: str) -> int:
    if any(first <= ord(character) <= last for first, last in _NARROW):
        return 1
    # wcwidth counts a spacing mark with its letter, and half a flag as a whole one. tmux does not.
    if unicodedata.category(character) == "Mc" or "\U0001f1e6" <= character <= "\U0001f1ff":
        return 1
    from wcwidth import wcwidth

    return max(0, wcwidth(character))
