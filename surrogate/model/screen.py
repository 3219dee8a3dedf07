"""A terminal's screen: its text, the few attributes that carry meaning, and its cursor."""

import re
import time
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from surrogate.model import sign_in_links
from surrogate.model.text import plain
from surrogate.model.widths import cells, with_joined_emoji

ANCHOR_ROWS = 16  # This many rows of scrollback come with a screen.
DARKEST, LIGHTEST = 64, 192  # On a scale to 255, the lightness of a hint lies between these.
GREY_SPREAD = 48  # The red, green and blue of a tinted grey differ by less than this.
STYLE_CHANGE = re.compile(r"\x1b\[([0-9;:]*)m")


class Style(NamedTuple):
    dim: bool = False
    reverse: bool = False
    colour: tuple[int, ...] = ()  # This is an index into the palette, or red, green and blue.
    background: tuple[int, ...] = ()

    @property
    def faint(self) -> bool:
        """Whether this may be a hint. Agents that colour all text draw a draft white or black."""
        return self.dim or (bool(self.colour) and DARKEST < _lightness(self.colour) < LIGHTEST)

    @property
    def is_colourful(self) -> bool:
        """Whether the text is neither dim nor any shade of grey."""
        if len(self.colour) == 1:
            (index,) = self.colour
            is_grey = index in (0, 7, 8, 15) or index >= 232 or (index - 16) % 43 == 0
        else:
            is_grey = max(self.colour, default=0) - min(self.colour, default=0) < GREY_SPREAD
        return not (self.dim or is_grey)


class Modes(NamedTuple):
    alternate: bool = False
    cursor_visible: bool = True
    application_cursor: bool = False
    bracketed_paste: bool | None = None  # tmux reports this only from version 3.7.
    copy_mode: bool = False  # tmux shows a mode of its own over the screen.


class Screen:
    def __init__(
        self,
        styled_rows: Sequence[str] = (),
        cursor: tuple[int, int] = (0, 0),
        width: int = 80,
        modes: Modes = Modes(),  # noqa: B008 (a tuple, so sharing it is safe)
        title: str = "",
        scrollback: Sequence[str] = (),
        top: int = 0,
        command: str = "",
    ) -> None:
        self.cursor_x, self.cursor_y = cursor
        self.styled_rows = [*styled_rows, *[""] * (self.cursor_y + 1 - len(styled_rows))]
        self.rows = [row and plain(row).rstrip() for row in self.styled_rows]
        self.width, self.modes, self.title = width, modes, title
        # These are only the last rows of the scrollback.
        self.scrollback = [plain(row).rstrip() for row in scrollback]
        self._mask_links()
        self.top = top  # The whole scrollback has this many rows.
        self.command = command  # This is tmux's name for the foreground program.
        self.taken = time.monotonic()

    def _mask_links(self) -> None:
        above = len(self.scrollback)
        safe = sign_in_links.masked_rows([*self.scrollback, *self.rows])
        self.scrollback = safe[:above]
        for y, row in enumerate(safe[above:]):
            if row != self.rows[y]:
                # The row loses its colours, but the rows after it still depend on its changes.
                changes = "".join(each[0] for each in STYLE_CHANGE.finditer(self.styled_rows[y]))
                self.rows[y], self.styled_rows[y] = row, row + changes

    @cached_property
    def styles(self) -> list[list[Style]]:
        """The styles of each row: one for each character, and one for the cell after them."""
        style, rows = Style(), []
        for styled in self.styled_rows:
            row: list[Style] = []
            for index, part in enumerate(STYLE_CHANGE.split(styled)):
                if index % 2:
                    style = _restyled(style, part)
                else:
                    row += [style] * len(plain(part))
            rows.append([*row, style])
        return rows

    @cached_property
    def cursor_index(self) -> int:
        """The cursor's place in its row, in characters."""
        row = self.rows[self.cursor_y]
        index = index_at(row, self.cursor_x)
        if row.isascii() or index >= len(row):
            return index
        # Terminals differ on the width of some emoji. A cursor after the text is the likelier.
        joined = index_at(with_joined_emoji(row), self.cursor_x)
        return index if row[joined : joined + 2].strip() else joined

    @property
    def before_cursor(self) -> str:
        return self.rows[self.cursor_y].ljust(self.cursor_index)[: self.cursor_index]

    @property
    def below_cursor(self) -> list[str]:
        return self.rows[self.cursor_y + 1 :]

    @cached_property
    def line(self) -> str:
        """The text before the cursor, with the earlier rows of a line that has wrapped."""
        line = self.before_cursor
        for row in reversed([*self.scrollback, *self.rows[: self.cursor_y]]):
            if (room := self.width - cells(row)) > 1:  # A space at the break leaves one cell.
                break
            line = row + " " * room + line
        return line

    def last_rows(self, count: int) -> list[str]:
        return [row for row in self.rows if row][-count:]


def index_at(row: str, column: int) -> int:
    """Which character of the row stands in this column."""
    used = 0
    for index, character in enumerate(row):
        used += cells(character)
        if used > column:
            return index
    return len(row) + column - used


def unwrapped(rows: Sequence[str], width: int) -> list[str]:
    """Join rows into lines. A row that fills the width is taken to go on in the next."""
    lines, parts = [], []
    for row in rows:
        parts.append(row)
        if len(row) * 2 < width or cells(row) < width:
            lines.append("".join(parts))
            parts = []
    return [*lines, "".join(parts)] if parts else lines


def without_blank_end(lines: list[str]) -> list[str]:
    end = len(lines)
    while end and not lines[end - 1].strip():
        end -= 1
    return lines[:end]


def _restyled(style: Style, parameters: str) -> Style:
    """The style after an SGR sequence with these parameters."""
    codes = iter(parameters.split(";"))
    for code in codes:
        if code in ("38", "48", "58"):
            space = next(codes, "")
            colour = _numbers([next(codes, "") for _ in range(3 if space == "2" else 1)])
            style = _painted(style, code, colour)
        elif code in ("", "0", "00"):
            style = Style()
        elif code in ("2", "22"):
            style = style._replace(dim=code == "2")
        elif code in ("7", "27"):
            style = style._replace(reverse=code == "7")
        elif code in ("39", "49"):
            style = _painted(style, code, ())
        elif code.startswith(("38:", "48:")):
            style = _painted(style, code, _numbers(code.split(":")[2:][-3:]))
        elif code[:-1] in ("3", "4", "9", "10") and code[-1] in "01234567":
            first = 8 if code[0] in "91" else 0  # The bright colours follow the eight plain ones.
            style = _painted(style, code, (first + int(code[-1]),))
    return style


def _painted(style: Style, code: str, colour: tuple[int, ...]) -> Style:
    """Set a colour. The code's first digit says whose: 3 and 9 the text, 4 and 1 the background.

    That leaves 5, for an underline, which is ignored.
    """
    if code[0] in "39":
        return Style(style.dim, style.reverse, colour, style.background)
    return Style(style.dim, style.reverse, style.colour, colour) if code[0] in "41" else style


def _numbers(parameters: list[str]) -> tuple[int, ...]:
    return tuple(int(each[:3]) if each.isdigit() else 0 for each in parameters)


def _lightness(colour: tuple[int, ...]) -> int:
    """The lightness from 0 to 255. An index is looked up in xterm's palette."""
    if len(colour) == 1:
        (index,) = colour
        if index < 16:
            return {0: 0, 7: 229, 15: 255}.get(index, 128)
        if index >= 232:
            return 8 + 10 * (index - 232)
        steps = ((index - 16) // place % 6 for place in (36, 6, 1))
        colour = tuple(step and 55 + 40 * step for step in steps)
    return (max(colour) + min(colour)) // 2
