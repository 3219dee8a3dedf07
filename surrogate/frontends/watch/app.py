"""The dashboard: its layout, its keys, and the loop that feeds it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Static

from surrogate.fleet.monitor import Monitor, View
from surrogate.frontends.watch.widgets import Sessions, Tail, literal, screen_lines
from surrogate.model.errors import Error, Failed
from surrogate.model.result import Result
from surrogate.model.screen import Screen
from surrogate.model.text import legible
from surrogate.verbs import attach, pause

TICK = 1.0  # seconds


class Dashboard(App[None]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "attach", "attach"),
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

    def __init__(self) -> None:
        super().__init__()
        self._monitor, self._view = Monitor(), View()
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
            key = item.row.session.key if item else None
            self._show(await asyncio.to_thread(self._monitor.view, key))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), TICK)

    def _show(self, view: View) -> None:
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
            empty = self._view.trouble or "No sessions. Start one with `surrogate new`."
            self._screen.show([literal(empty, "dim")])
        elif item.row.seen.screen is not self._shown:
            row, self._shown = item.row, item.row.seen.screen
            session, program = row.session, row.seen.profile or row.seen.program
            facts = (session.alias, f"{session.host}:{session.name}", program.name, row.project)
            self._screen.border_title = Text(legible(f" {' · '.join(filter(None, facts))} "))
            self._screen.show(screen_lines(row.seen.screen))

    def on_data_table_row_highlighted(self) -> None:
        self._show_screen()

    def on_data_table_row_selected(self) -> None:
        self.action_attach()

    def action_attach(self) -> None:
        if item := self._sessions.selected:
            with self.suspend():
                result = _result_of(attach.attach, item.row.session.alias)
            self._report(result)

    def action_pause(self) -> None:
        if item := self._sessions.selected:
            verb = pause.resume if item.row.paused else pause.pause
            self._report(_result_of(verb, item.row.session.alias))

    def action_pause_all(self) -> None:
        self._report(_result_of(pause.resume if self._view.all_paused else pause.pause))

    def _report(self, result: Result) -> None:
        if result.error:
            self.notify(legible(result.error.message), severity="error", markup=False)
        elif result.text:
            self.notify(legible("; ".join([result.text, *result.warnings])), markup=False)
        self._wake.set()


def _result_of(command: Callable[..., Result], *arguments: str) -> Result:
    try:
        return command(*arguments)
    except Error as failure:
        return failure.result()
    except OSError as error:
        return Failed("system", str(error)).result()


def _summary(view: View) -> Text:
    count, needy = len(view.items), sum(item.needs_person for item in view.items)
    summary = Text.assemble(("surrogate", "bold"), f"  {count} session{'s' * (count != 1)}")
    if needy:
        summary.append(f"  {needy} need{'s' * (needy == 1)} a person", "bold yellow")
    if view.all_paused:
        summary.append("  ALL INPUT IS PAUSED", "bold red")
    return summary
