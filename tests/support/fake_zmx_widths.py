"""Stands in for wcwidth, whose import by pyte would be a third of a daemon's start."""

import sys
import unicodedata


def wcwidth(character):
    """Latin text and narrow symbols are all that most sessions show. The library has the rest."""
    is_common = character < "\u0300" or "\u2190" <= character < "\u2600" or character == "❯"
    if is_common and character.isprintable() and unicodedata.east_asian_width(character) != "W":
        return 1
    if sys.modules["wcwidth"] is sys.modules[__name__]:
        del sys.modules["wcwidth"]
    import wcwidth as library

    return library.wcwidth(character)
