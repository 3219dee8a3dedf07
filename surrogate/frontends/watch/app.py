"""The dashboard: its layout, its keys, and the loop that feeds it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Static

from surrogate.api.client import Client
from surrogate.frontends.watch.widgets import Sessions, Tail, literal, screen_lines
from surrogate.model.errors import Error
from surrogate.model.screen import Screen
from surrogate.model.text import legible
from surrogate.model.views import View

TICK = 1.0  # The dashboard is brought up to date once in so many seconds.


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

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client, self._monitor, self._view = client, client._monitor(), View()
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


def _summary(view: View) -> Text:
    count, needy = len(view.items), sum(item.needs_person for item in view.items)
    summary = Text.assemble(("surrogate", "bold"), f"  {count} session{'s' * (count != 1)}")
    if needy:
        summary.append(f"  {needy} need{'s' * (needy == 1)} a person", "bold yellow")
    if view.all_paused:
        summary.append("  ALL INPUT IS PAUSED", "bold red")
    if view.trouble and count:
        summary.append(f"  {literal(view.trouble).plain}", "red")
    return summary
