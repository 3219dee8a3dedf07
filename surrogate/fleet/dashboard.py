"""What `watch` shows. It reads the same stream as `events`, at a slower pace."""

import math
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from surrogate import store
from surrogate.audit import timeline
from surrogate.fleet.fleet_state import FleetState
from surrogate.fleet.needs import Notes
from surrogate.fleet.remote_feed import OtherMachines, RemoteViewer
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results import audit_log
from surrogate.model.results.fleet import Event
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.views import Card, DashboardRow, DashboardView
from surrogate.store import session_state
from surrogate.verbs import lost_sessions

BUSY_INTERVAL = 3.0  # A screen that may be changing, and is not selected, gets a look this often.
LOG_LINES = 30

_BLANK = Screen()


class Monitor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._fleet: FleetState | None = None
        self._events: deque[tuple[str, str]] = deque(maxlen=LOG_LINES)  # Each has its time first.
        self._actions: list[tuple[str, str]] = []
        self._log_version: object = None
        self._others, self._far_screen = OtherMachines(context), _BLANK
        self._far_key: str | None = None
        self._far_viewer: RemoteViewer | None = None

    def view(self, selected: str | None) -> DashboardView:
        """Look once, and return all that is to be drawn. `selected` is a session's key."""
        self._note(event for event, is_standing in self._others.step() if not is_standing)
        settings, far = self._context.settings, self._far_items(selected)
        try:
            fleet = self._fleet = self._fleet or FleetState(self._context)
            self._note(fleet.step(lambda key: 0.0 if key == selected else BUSY_INTERVAL))
            notes = Notes(settings)
            here = [*fleet.items(notes), *fleet.items_of_gone(notes)]
            items = sorted([*here, *far], key=DashboardRow.rank)
            is_paused = session_state.pause_file(settings).exists()
            problems = filter(None, [self._others.problems, lost_sessions.warning(settings)])
            return DashboardView(items, self._log(), is_paused, "; ".join(problems))
        except (Error, OSError) as error:
            return DashboardView(far, [line for _, line in self._actions], error=str(error))

    def due_in(self) -> float:
        """For `polling.doze` between two views: 0 if an agent's hook calls for one."""
        return self._fleet.due_in() if self._fleet else math.inf

    def _note(self, events: Iterable[Event]) -> None:
        for event in events:
            self._events.append((event.ts, audit_log.event_line(event.to_dict(), brief=True)))

    def _far_items(self, selected: str | None) -> list[DashboardRow]:
        """The sessions of other machines. Only the selected one has its screen."""
        if selected != self._far_key or self._far_viewer is None:
            self._far_key, self._far_screen = selected, _BLANK
            self._far_viewer = self._others.viewer(selected) if selected else None
        try:
            if frame := self._far_viewer and self._far_viewer.new_frame():
                self._far_screen = frame.screen
        except Error as error:
            self._far_screen = Screen([error.message])
        return [
            self._item(card, self._far_screen if card.key == selected else _BLANK)
            for card in self._others.cards()
            if card.listed or card.needs
        ]

    def _item(self, card: Card, screen: Screen) -> DashboardRow:
        session = Session(self._context.settings, card.host, card.session, "", card.key)
        about = card.program, card.project, card.snippet, card.paused
        quiet = max(0.0, time.time() - card.active_at)
        return DashboardRow(
            session._replace(alias=card.alias), card.status, screen, *about, quiet, card.needs
        )

    def _log(self) -> list[str]:
        """The latest actions and events, as lines in the order of time."""
        settings = self._context.settings
        with suppress(FileNotFoundError):
            if (version := store.version(settings.audit_file)) != self._log_version:
                actions = timeline.recent(settings, LOG_LINES)
                self._actions = [
                    (a._listed_at, audit_log.line(a.to_dict(), brief=True)) for a in actions
                ]
                self._log_version = version
        merged = sorted([*self._actions, *self._events], key=lambda entry: str(entry[0]))
        return [line for _, line in merged[-LOG_LINES:]]
