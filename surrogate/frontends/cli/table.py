"""Plain tables that fit the terminal. Importing rich would cost a listing a fifth of its time."""

import shutil
from collections.abc import Sequence
from typing import NamedTuple

from surrogate.model.text import legible
from surrogate.model.widths import cells

GAP = "  "


class Column(NamedTuple):
    heading: str
    narrowest: int | None = None  # It may be cut to this width. With None it is never cut.


def width() -> int | None:
    """COLUMNS, else the terminal's width. A pipe has none, and gets every value whole."""
    return shutil.get_terminal_size(fallback=(0, 0)).columns or None


def cut(text: str, room: int | None) -> str:
    if room is None or cells(text) <= room:
        return text
    used = 0
    for index, character in enumerate(text):
        used += cells(character)
        if used >= room:
            return text[:index] + "…"
    return text


def render(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> str:
    """Columns come in order of importance: the last are the first to be cut or left out."""
    if not rows:
        return ""
    lines = [[column.heading for column in columns]]
    lines += [[" ".join(legible(value).split()) for value in row] for row in rows]
    widths = [max(map(cells, values)) for values in zip(*lines, strict=True)]
    if room := width():
        widths = _fitted(columns, widths, room)
    return "\n".join(GAP.join(map(_padded, line, widths)).rstrip() for line in lines)


def _fitted(columns: Sequence[Column], wanted: list[int], room: int) -> list[int]:
    widths = [min(w, c.narrowest or w) for c, w in zip(columns, wanted, strict=True)]
    while len(widths) > 1 and _total(widths) > room:
        widths.pop()
    widths[0] = min(widths[0], room)
    # Spare room goes round the columns that were cut, so that one long name does not take it all.
    for _ in range(room - _total(widths)):
        short = [index for index, now in enumerate(widths) if now < wanted[index]]
        if not short:
            break
        widths[min(short, key=widths.__getitem__)] += 1
    return widths


def _total(widths: list[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def _padded(value: str, room: int) -> str:
    shown = cut(value, room)
    return shown + " " * (room - cells(shown))
