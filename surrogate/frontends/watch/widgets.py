"""The dashboard's panels. They are given only `Text`, which is never read as markup."""

import re
from collections.abc import Sequence

from rich.text import Text
from textual.coordinate import Coordinate
from textual.widget import Widget
from textual.widgets import DataTable

from surrogate.model import durations
from surrogate.model.screen import Screen, without_blank_end
from surrogate.model.states import NeedKind, Status
from surrogate.model.text import legible
from surrogate.model.views import Item

_COLUMNS = ("alias", "session", "state", "quiet", "last said")
_NARROWEST_NOTE = 10
_ON_SCREEN = (NeedKind.DIALOG, NeedKind.SECRET, NeedKind.QUESTION)
_COLOURS = {Status.RUNNING: "green", Status.STARTING: "green", Status.ENDED: "dim"}
_STYLE_CHANGE = re.compile(r"(\x1b\[[0-9;]*m)")


def literal(text: str, style: str = "") -> Text:
    return Text(" ".join(legible(text).split()), style, no_wrap=True, overflow="ellipsis")


class Sessions(DataTable[Text]):
    """The cursor stays with its session when rows move, so a key never hits another one."""

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable")
        self._items: Sequence[Item] = ()
        self._cells: list[list[Text]] = []
        self._widths: list[int] = []

    @property
    def selected(self) -> Item | None:
        return self._items[self.cursor_row] if self._items else None

    def on_resize(self) -> None:
        self.show(self._items)

    def show(self, items: Sequence[Item]) -> None:
        keys = [item.session.key for item in items]
        was = self.selected.session.key if self.selected else None
        cells = [_cells_of(item) for item in items]
        widths = _widths(cells, self.size.width - 1)  # One column is for the scrollbar.
        if (len(cells), widths) == (len(self._cells), self._widths):
            self._mend(cells)
        else:
            self._rebuild(cells, widths)
        self._items, self._cells, self._widths = items, cells, widths
        if was in keys and keys.index(was) != self.cursor_row:
            self.move_cursor(row=keys.index(was))

    def _mend(self, cells: list[list[Text]]) -> None:
        for y, (new_row, old_row) in enumerate(zip(cells, self._cells, strict=True)):
            for x, (new, old) in enumerate(zip(new_row, old_row, strict=True)):
                if (new.plain, new.style) != (old.plain, old.style):
                    self.update_cell_at(Coordinate(y, x), new)

    def _rebuild(self, cells: list[list[Text]], widths: list[int]) -> None:
        self.clear(columns=True)
        for name, width in zip(_COLUMNS, widths, strict=True):
            self.add_column(name, width=width)
        self.add_rows(cells)


def _widths(cells: list[list[Text]], room: int) -> list[int]:
    """Each column fits its cells, within its share. The last takes the rest."""
    widths = [
        min(max([len(name), *(row[x].cell_len for row in cells)]), max(room // 4, len(name)))
        for x, name in enumerate(_COLUMNS[:-1])
    ]
    padding = 2 * len(_COLUMNS)
    return [*widths, max(_NARROWEST_NOTE, room - sum(widths) - padding)]


def _cells_of(item: Item) -> list[Text]:
    status = item.status
    colour = "bold yellow" if item.needs_person else _COLOURS.get(status, "")
    note = literal(item.snippet, "dim")
    # What a screen asks is already in the snippet.
    if need := next((need for need in item.needs if need.kind not in _ON_SCREEN), None):
        note = literal(f"{need.kind}: {need.detail}" if need.detail else need.kind, "yellow")
    if item.paused:
        note = literal(f"paused · {note.plain}", "red")
    # Seconds would have the table redrawn all the time.
    quiet = durations.show(item.quiet) if item.quiet >= 60 else "<1m"
    if not item.session.responsive:
        quiet = "?"
    alias = literal(item.session.alias, colour if item.needs_person else "")
    return [alias, literal(item.session.full_name), literal(status, colour), literal(quiet), note]


class Tail(Widget):
    """The last lines that fit."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._lines: list[Text] = []

    def show(self, lines: list[Text]) -> None:
        if lines != self._lines:
            self._lines = lines
            self.refresh()

    def render(self) -> Text:
        return Text("\n").join(self._lines[-max(1, self.size.height) :])


def screen_lines(screen: Screen) -> list[Text]:
    """With its colours, and no other control sequence."""
    rows = screen.styled_rows[: len(without_blank_end(screen.rows))]
    parts = _STYLE_CHANGE.split("\n".join(rows))
    coloured = "".join(part if index % 2 else legible(part) for index, part in enumerate(parts))
    lines = list(Text.from_ansi(coloured).split("\n", allow_blank=True))
    for line in lines:
        line.rstrip()
    # Agents draw their box at the bottom, and the gap above it would push out all that they said.
    return [line for y, line in enumerate(lines) if line or (y and lines[y - 1])]
