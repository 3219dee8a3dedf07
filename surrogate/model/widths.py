"""How wide text is on a terminal."""

import re
import unicodedata

_JOINER = "\u200d"
_LATER_PARTS = rf"(?<={_JOINER})[\u2190-\u2bff\U0001f000-\U0001faff]|[\U0001f3fb-\U0001f3ff]"


def cells(text: str) -> int:
    """How many columns the text takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if _combines(character) else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )


def with_joined_emoji(text: str) -> str:
    """The text at the width that newer terminals give it, with each character in its place.

    They draw a family, or a hand with a skin tone, as one picture. Older ones draw each part.
    """
    return re.sub(_LATER_PARTS, _JOINER, text)


def _combines(character: str) -> bool:
    # In decomposed Hangul, a vowel and a final consonant join the consonant before them.
    is_jamo = "\u1160" <= character <= "\u11ff" or "\ud7b0" <= character <= "\ud7ff"
    return is_jamo or unicodedata.category(character) in ("Mn", "Me", "Cf")
