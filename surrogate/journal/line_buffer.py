"""The last lines of a terminal, which a program can still draw over.

The buffer holds whole lines, not rows, so a wrapped line stays one line. The width only tells where
in a line a row begins.
"""

import unicodedata
from functools import lru_cache
from itertools import takewhile

from surrogate.journal.files import OPEN_LINES

OPEN_CHARS = 256 * 1024  # Open lines beyond this size are finished early.
LONGEST_LINE = 1024 * 1024  # A line of more columns loses its middle.
TAB = 8


class LineBuffer:
    def __init__(self) -> None:
        self.width, self.height = 80, 24
        self.before_long_line: str | None = None  # A line after this text has lost its middle.
        self._finished: list[str] = []  # Each of these texts ends in a line break.
        self._lines = [""]
        # The cursor's line is edited here, one item a column. A wide character or a tab is
        # followed by an empty item for each further column.
        self._cells: list[str] = []
        self._x = self._y = 0
        self._has_written = False  # After a write the cursor stays in a row that it has filled.
        self._start, self._cut = "", 0  # An overlong line's start and the columns lost.
        self._first = 0  # So many lines came before the first in `_lines`.

    @property
    def line_number(self) -> int:
        return self._first + self._y

    @property
    def column(self) -> int:
        return self._x - self._row_start

    @property
    def before_cursor(self) -> str:
        return "".join(self._cells[: self._x])

    @property
    def lines_above(self) -> list[str]:
        """The open lines before the cursor's."""
        return self._lines[: self._y]

    @property
    def is_at_end(self) -> bool:
        """Whether nothing follows the cursor."""
        return self._y == len(self._lines) - 1 and self._x >= len(self._cells)

    def take_finished(self) -> str:
        finished, self._finished = "".join(self._finished), []
        return finished

    def open_lines(self) -> tuple[list[str], bool]:
        """The lines that can still change, and whether the last has yet to be ended."""
        lines = [*self.lines_above, self._text(), *self._lines[self._y + 1 :]]
        while len(lines) > self._y and not lines[-1]:
            lines.pop()
        return lines, len(lines) > self._y

    def finish(self, lines: list[str] | None = None) -> None:
        """Finish the open lines, or these in their place, and go on at the start of a new one."""
        self._finished += [
            f"{line}\n" for line in (self.open_lines()[0] if lines is None else lines)
        ]
        self._first += len(self._lines) + self.height  # No earlier place can be gone back to.
        self._lines, self._cells, self._start, self._cut = [""], [], "", 0
        self._y = 0
        self._go(0)

    def add(self, text: str) -> None:
        """Write text that has no control characters but tabs and line breaks."""
        start = 0
        while (end := text.find("\n", start)) >= 0:
            if not self._cells and not self._x and self.is_at_end:
                end = text.rfind("\n")
                self._add_whole_lines(text[start:end])
            else:
                self._write(text[start:end])
                self.down(1)
                self.to_column(0)
            start = end + 1
        self._write(text[start:])

    def to_column(self, column: int) -> None:
        self._go(self._row_start + max(0, min(column, self.width - 1)))

    def up(self, count: int) -> None:
        column, row = self._column_on_screen, self._row_start
        for _ in range(min(count, self.height - 1)):
            if row:
                row -= self.width
            elif self._y:
                self._enter(self._y - 1)
                row = max(0, len(self._cells) - 1) // self.width * self.width
        self._go(row + column)

    def down(self, count: int) -> None:
        column, row = self._column_on_screen, self._row_start
        for _ in range(min(count, self.height)):
            row += self.width
            if row >= len(self._cells):
                if self._y == len(self._lines) - 1:
                    self._lines.append("")
                self._enter(self._y + 1)
                row = 0
        self._go(row + column)
        self._finish_oldest()

    def to_line(self, number: int, column: int) -> bool:
        """Move the cursor to this line and column. False if that line is finished."""
        if not 0 <= number - self._first < len(self._lines):
            return False
        self._enter(number - self._first)
        self._go(0)
        self.to_column(column)
        return True

    def erase_rest_of_row(self) -> None:
        start = self._row_start
        self._end_line_with_row()
        self._replace(self._x, len(self._cells), [])
        # zsh and fish pad an unfinished line with spaces, to make the terminal start a new row.
        is_padded = self._cells[start - 2 : start] == [" ", " "]
        if start == self._x > 0 and (is_padded or not self.is_at_end):
            self._begin_line_with_row()

    def erase_row(self) -> None:
        self._end_line_with_row()
        self._begin_line_with_row()
        self._cells.clear()

    def erase_below(self) -> None:
        del self._lines[self._y + 1 :]
        self._replace(self._x, len(self._cells), [])
        self.erase_rest_of_row()

    def blank(self, offset: int, count: int) -> None:
        """Erase so many columns, from this far to the right of the cursor."""
        start = self._x + offset
        stop = min(start + count, len(self._cells), self._row_start + self.width)
        self._replace(start, stop, [" "] * (stop - start))

    def insert_blanks(self, count: int) -> None:
        end = self._row_start + self.width
        if self._x < len(self._cells):
            count = min(count, end - self._x)
            self._replace(end - count, end, [])
            self._replace(self._x, self._x, [" "] * count)

    def delete(self, count: int) -> None:
        end = self._row_start + self.width
        count = min(count, end - self._x)
        if end < len(self._cells):
            self._replace(end, end, [" "] * count)
        self._replace(self._x, self._x + count, [])

    def repeat(self, count: int) -> None:
        self._write("".join(self._cells[self._x - 1 : self._x]) * min(count, self.width))

    @property
    def _column_on_screen(self) -> int:
        """The cursor's column as shown. `column` is one more after a write has filled its row."""
        return min(self.column, self.width - 1)

    @property
    def _row_start(self) -> int:
        x = max(0, self._x - 1) if self._has_written else self._x
        return x - x % self.width

    def _go(self, x: int) -> None:
        self._x, self._has_written = x, False

    def _write(self, text: str) -> None:
        for number, piece in enumerate(text.split("\t")):
            if number:
                if self._x >= len(self._cells):
                    self._put(_tab(self._x))
                else:  # Over other text, a tab only moves the cursor.
                    self._x += len(_tab(self._x))
            for mark in takewhile(lambda character: not width_of(character), piece):
                if 0 < self._x <= len(self._cells):
                    _combine(self._cells, self._x, mark)
            if columns := _columns(piece):
                self._put(columns)

    def _put(self, columns: list[str]) -> None:
        while self._y < len(self._lines) - 1 and self._x + len(columns) > self._room:
            self._join_next_line()
        self._cells += " " * (self._x - len(self._cells))
        self._replace(self._x, self._x + len(columns), columns)
        self._x, self._has_written = self._x + len(columns), True
        if self._x > LONGEST_LINE:
            self._shorten()

    @property
    def _room(self) -> int:
        """The columns of all the rows that the cursor's line takes."""
        return (max(0, len(self._cells) - 1) // self.width + 1) * self.width

    def _join_next_line(self) -> None:
        """Take the line below into the cursor's, since text that wraps goes on over it."""
        room, below = self._room, _columns(self._lines.pop(self._y + 1).expandtabs(TAB))
        self._cells += [*" " * (room - len(self._cells)), *(below or " ")]

    def _shorten(self) -> None:
        """Keep the line's first quarter apart, and go on with its last. Only whole rows go."""
        quarter = LONGEST_LINE // 4 // self.width * self.width
        surplus = self._row_start - quarter
        if not self._cut:
            self._start, self._cut = "".join(self._cells[:quarter]), -quarter
            self._finish_oldest(everything=True)
            self.before_long_line = self.take_finished()
        self._cut, self._x = self._cut + surplus, self._x - surplus
        self._replace(0, surplus, [])

    def _replace(self, start: int, stop: int, columns: list[str]) -> None:
        """Replace these columns. The rest of a cut wide character or tab turns into spaces."""
        line = self._cells
        for edge in (start, stop):
            if 0 < edge < len(line) and not line[edge]:
                first = last = edge
                while first and not line[first]:
                    first -= 1
                while last < len(line) and not line[last]:
                    last += 1
                line[first:last] = " " * (last - first)
        line[start:stop] = columns

    def _text(self) -> str:
        note = f"[… {self._cut} characters left out …]" if self._cut else ""
        return f"{self._start}{note}{''.join(self._cells)}".rstrip(" \t")

    def _enter(self, y: int) -> None:
        self._lines[self._y] = self._text()
        self._y, self._cells, self._start, self._cut = y, [], "", 0
        for number, piece in enumerate(self._lines[y].split("\t")):
            self._cells += _tab(len(self._cells)) if number else ()
            self._cells += _columns(piece)

    def _end_line_with_row(self) -> None:
        end = self._row_start + self.width
        if end < len(self._cells):
            self._lines.insert(self._y + 1, "".join(self._cells[end:]).rstrip(" \t"))
            del self._cells[end:]

    def _begin_line_with_row(self) -> None:
        start, column = self._row_start, self.column
        if start:
            self._lines.insert(self._y + 1, "".join(self._cells[start:]))
            del self._cells[start:]
            self._enter(self._y + 1)
            self._go(column)

    def _add_whole_lines(self, text: str) -> None:
        """Append whole lines with no work for each. Most output takes this path."""
        if " \n" in text or ("\t" in text and "\t\n" in text):
            text = "\n".join([line.rstrip(" \t") for line in text.split("\n")])
        self._lines[-1:] = [*text.rstrip(" \t").rsplit("\n", OPEN_LINES), ""]
        self._y = len(self._lines) - 1
        self._finish_oldest()

    def _finish_oldest(self, everything: bool = False) -> None:
        count = self._y if everything else min(max(0, len(self._lines) - OPEN_LINES), self._y)
        size = sum(map(len, self._lines[count : self._y]))
        while size > OPEN_CHARS:
            size, count = size - len(self._lines[count]), count + 1
        if count:
            self._finished.append("\n".join(self._lines[:count]) + "\n")
            del self._lines[:count]
            self._y, self._first = self._y - count, self._first + count


@lru_cache(4096)
def width_of(character: str) -> int:
    """How many columns a character takes. Importing wcwidth would double a writer's memory."""
    # In decomposed Hangul, a vowel and a final consonant join the consonant before them.
    is_jamo = "\u1160" <= character <= "\u11ff" or "\ud7b0" <= character <= "\ud7ff"
    if is_jamo or unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def _tab(x: int) -> list[str]:
    return ["\t", *[""] * (TAB - 1 - x % TAB)]


def _columns(text: str) -> list[str]:
    if text.isascii():
        return list(text)
    columns: list[str] = []
    for character in text:
        if width := width_of(character):
            columns += (character, "")[:width]
        elif columns:
            _combine(columns, len(columns), character)
    return columns


def _combine(columns: list[str], end: int, mark: str) -> None:
    """Add a mark of no width to the character before `end`. A terminal too keeps only a few."""
    place = end - 2 if end > 1 and not columns[end - 1] else end - 1
    if columns[place] and len(columns[place]) < 32:
        columns[place] += mark
