"""A screen as rows of runs. Each has its width in cells, since fonts and terminals disagree."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from rich.ansi import AnsiDecoder
from rich.color import Color
from rich.style import Style

from surrogate.model.screen import STYLE_CHANGE
from surrogate.model.text import plain
from surrogate.model.views import Frame
from surrogate.model.widths import cells

Run = tuple[str, int, dict[str, Any]]

_MARKS = ("bold", "dim", "italic", "underline", "strike", "reverse", "conceal")
_THEMED = 16  # The page has its own shades for so many colours of the palette.
_TAB = 8


def of_frame(frame: Frame) -> dict[str, Any]:
    screen, style, rows = frame.screen, Style.null(), []
    for styled in screen.styled_rows:
        row: list[Run] = []
        for index, part in enumerate(STYLE_CHANGE.split(styled)):
            if index % 2:
                style = _restyled(style, part)
            else:
                row += [(text, width, _look(style)) for text, width in _pieces(row, plain(part))]
        rows.append(row)
    return {
        "rows": rows,
        "width": screen.width,
        "height": frame.height,
        "cursor": [screen.cursor_x, screen.cursor_y] if screen.modes.cursor_visible else None,
        "dialog": frame.dialog_id,
        "question": frame.question,
    }


def _pieces(before: list[Run], text: str) -> Iterator[tuple[str, int]]:
    """A run of ASCII, or one other character with its accents."""
    if "\t" in text:
        column = sum(width for _, width, _ in before) % _TAB
        text = (" " * column + text).expandtabs(_TAB)[column:]
    pieces: list[str] = []
    for piece in re.findall(r"[ -~]+|.", text):
        if cells(piece):
            pieces.append(piece)
        elif pieces:
            pieces[-1] += piece
    return ((piece, cells(piece)) for piece in pieces)


@lru_cache(4096)
def _restyled(style: Style, parameters: str) -> Style:
    # Rich reads only semicolons, and knows no curly underline and no colour for one.
    classic = re.sub(r"\b([345]8):2:[0-9]*:(?=[0-9]+:[0-9]+:)", r"\1;2;", parameters)
    classic = re.sub(r"\b4:([0-9])", lambda kind: "24" if kind[1] == "0" else "4", classic)
    classic = re.sub(r"(^|;)58;(5;[0-9]+|2(;[0-9]+){3})", r"\g<1>59", classic.replace(":", ";"))
    decoder = AnsiDecoder()
    decoder.style = style
    decoder.decode_line(f"\x1b[{classic or 0}m")
    return decoder.style


@lru_cache(4096)
def _look(style: Style) -> dict[str, Any]:
    look: dict[str, Any] = {mark: 1 for mark in _MARKS if getattr(style, mark)}
    colours = {"colour": _colour(style.color), "background": _colour(style.bgcolor)}
    return look | {name: colour for name, colour in colours.items() if colour is not None}


def _colour(colour: Color | None) -> int | str | None:
    if colour is None or colour.is_default:
        return None
    is_themed = colour.number is not None and colour.number < _THEMED
    return colour.number if is_themed else colour.get_truecolor().hex
