"""The dashboard of `surrogate watch`: its layout, its keys, its panels and the loop that feeds it.

The panels are given only `Text`, which is never read as markup.
"""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.coordinate import Coordinate
from textual.widget import Widget
from textual.widgets import DataTable, Footer, Static

from surrogate.api.client import Client
from surrogate.frontends.watch_answer import AnswerPanel
from surrogate.model import durations
from surrogate.model.errors import Error
from surrogate.model.screen import Screen, without_blank_end
from surrogate.model.states import NeedKind, Status
from surrogate.model.text import legible
from surrogate.model.views import DashboardRow, DashboardView
from surrogate.system import polling

REFRESH_INTERVAL = 1.0
_COLUMNS = ("alias", "session", "state", "quiet", "last said")
_NARROWEST_NOTE = 10
_ON_SCREEN = (NeedKind.DIALOG, NeedKind.SECRET, NeedKind.QUESTION)
_COLOURS = {Status.RUNNING: "green", Status.STARTING: "green", Status.ENDED: "dim"}
_STYLE_CHANGE = re.compile(r"(\x1b\[[0-9;:]*m)")


class Dashboard(App[None]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "attach", "attach"),
        Binding("d", "answer", "answer dialog"),
        Binding("p", "pause", "pause/resume"),
        Binding("P", "pause_all", "pause/resume all"),
        Binding("q,ctrl+c", "quit", "quit"),
    ]
    CSS = """
    Screen { overflow: hidden; }
    #summary { height: 1; padding: 0 1; background: $panel; }
    Sessions { height: auto; max-height: 36%; overflow-x: hidden; scrollbar-size-vertical: 1; }
    Sessions > .datatable--cursor { background: $primary 45%; text-style: none; }
    Tail {
        padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis;
        border-top: solid $primary; border-title-color: $text;
    }
    #screen { height: 1fr; }
    #log { height: 22%; }
    """

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client, self._monitor, self._view = client, client._monitor(), DashboardView()
        self._wake = asyncio.Event()
        self._summary = Static(literal("looking…"), id="summary")
        self._sessions, self._screen, self._lines = Sessions(), Tail("screen"), Tail("log")
        self._shown: Screen | None = None

    def compose(self) -> ComposeResult:
        self._lines.border_title = Text(" log ")
        yield from (self._summary, self._sessions, self._screen, self._lines, Footer())

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        while True:
            self._wake.clear()
            item = self._sessions.selected
            key = item.session.key if item else None
            self._show(await asyncio.to_thread(self._monitor.view, key))
            rest = polling.Deadline(REFRESH_INTERVAL)  # An agent's hook can cut it short.
            while not self._wake.is_set() and (pause := min(rest.left(), self._monitor.due_in())):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), pause)

    def _show(self, view: DashboardView) -> None:
        self._view = view
        if (summary := _summary(view)) != self._summary.content:
            self._summary.update(summary, layout=False)
        self._sessions.show(view.items)
        self._show_screen()
        lines = [Text(legible(line).replace("\n", " ")) for line in view.log]
        self._lines.show(lines or [literal("Nothing is logged yet.", "dim")])

    def _show_screen(self) -> None:
        if (item := self._sessions.selected) is None:
            self._shown, self._screen.border_title = None, None
            empty = self._view.error or "No sessions. Start one with `surrogate new`."
            self._screen.show([literal(empty, "dim")])
        elif item.screen is not self._shown:
            self._shown, session = item.screen, item.session
            facts = (session.alias, f"{session.source}:{session.name}", item.program, item.project)
            self._screen.border_title = Text(legible(f" {' · '.join(filter(None, facts))} "))
            self._screen.show(screen_lines(item.screen))

    def on_data_table_row_highlighted(self) -> None:
        self._show_screen()

    def on_data_table_row_selected(self) -> None:
        self.action_attach()

    def action_attach(self) -> None:
        if item := self._sessions.selected:
            # In this order, since `suspend` does not resume the dashboard after an exception.
            with self.suspend(), self._reporting():
                self._client.attach(item.session.alias)

    def action_answer(self) -> None:
        if item := self._sessions.selected:
            self.run_worker(self._answer(item.session.alias), group="answer", exclusive=True)

    async def _answer(self, alias: str) -> None:
        """Put the session's dialog before the person, and then each later part of its question."""
        with self._reporting():
            reading = await asyncio.to_thread(self._client.read, alias, 1)
            if not (dialog := reading.dialog):
                self.notify(legible(f"{reading._title} shows no dialog"), markup=False)
            while dialog:
                answered = await self.push_screen_wait(AnswerPanel(self._client, reading, dialog))
                dialog = answered.dialog if answered and answered._goes_on_from(dialog) else None
                if answered and (answered.warnings or not dialog):
                    said = "; ".join([answered._summary, *answered.warnings])
                    self.notify(legible(said), markup=False)

    def action_pause(self) -> None:
        if item := self._sessions.selected:
            self._switch_pause(item.session.alias, item.paused)

    def action_pause_all(self) -> None:
        self._switch_pause(None, self._view.all_paused)

    def _switch_pause(self, session: str | None, is_paused: bool) -> None:
        with self._reporting():
            switch = self._client.resume if is_paused else self._client.pause
            done = switch(session) if session else switch(machine="all")
            what = f"{'resumed' if is_paused else 'paused'} {done._scope}"
            self.notify(legible("; ".join([what, *done.warnings])), markup=False)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self.notify(legible(error.message), severity="error", markup=False)
        self._wake.set()


def _summary(view: DashboardView) -> Text:
    count, needy = len(view.items), sum(item.needs_person for item in view.items)
    noun, verb = "session" if count == 1 else "sessions", "needs" if needy == 1 else "need"
    summary = Text.assemble(("surrogate", "bold"), f"  {count} {noun}")
    if needy:
        summary.append(f"  {needy} {verb} a person", "bold yellow")
    if view.all_paused:
        summary.append("  ALL INPUT IS PAUSED", "bold red")
    if view.error and count:
        summary.append(f"  {literal(view.error).plain}", "red")
    return summary


class Sessions(DataTable[Text]):
    """The table of sessions. The cursor moves with its session, so a key never hits another one."""

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable")
        self._items: Sequence[DashboardRow] = ()
        self._cells: list[list[Text]] = []
        self._widths: list[int] = []

    @property
    def selected(self) -> DashboardRow | None:
        return self._items[self.cursor_row] if self._items else None

    def on_resize(self) -> None:
        self.show(self._items)

    def show(self, items: Sequence[DashboardRow]) -> None:
        keys = [item.session.key for item in items]
        was = self.selected.session.key if self.selected else None
        cells = [_cells_of(item) for item in items]
        widths = _widths(cells, self.size.width - 1)  # One column is for the scrollbar.
        if (len(cells), widths) == (len(self._cells), self._widths):
            self._update_cells(cells)
        else:
            self._rebuild(cells, widths)
        self._items, self._cells, self._widths = items, cells, widths
        if was in keys and keys.index(was) != self.cursor_row:
            self.move_cursor(row=keys.index(was))

    def _update_cells(self, cells: list[list[Text]]) -> None:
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
    """The columns' widths. Each fits its cells, within its share, and the last takes the rest."""
    widths = [
        min(max([len(name), *(row[x].cell_len for row in cells)]), max(room // 4, len(name)))
        for x, name in enumerate(_COLUMNS[:-1])
    ]
    padding = 2 * len(_COLUMNS)
    return [*widths, max(_NARROWEST_NOTE, room - sum(widths) - padding)]


def _cells_of(item: DashboardRow) -> list[Text]:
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
    """A panel that shows the last lines that fit."""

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
    """A screen's rows with their colours, and no other control sequence."""
    rows = screen.styled_rows[: len(without_blank_end(screen.rows))]
    parts = _STYLE_CHANGE.split("\n".join(rows))
    coloured = "".join(part if index % 2 else legible(part) for index, part in enumerate(parts))
    lines = list(Text.from_ansi(coloured).split("\n", allow_blank=True))
    for line in lines:
        line.rstrip()
    # Agents draw their box at the bottom, and the space above it would push out all that they said.
    return [line for y, line in enumerate(lines) if line or (y and lines[y - 1])]


def literal(text: str, style: str = "") -> Text:
    """A text on one line, with its control characters made harmless."""
    return Text(" ".join(legible(text).split()), style, no_wrap=True, overflow="ellipsis")
