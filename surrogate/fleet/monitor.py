"""What the dashboard shows, kept up to date with as few looks at screens as will do."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from surrogate import hosts
from surrogate.api import this_process
from surrogate.audit import timeline
from surrogate.fleet.survey import Row, survey
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.observe import caller as callers
from surrogate.observe import state
from surrogate.store import memory
from surrogate.system import processes, terminal
from surrogate.verbs import notice

LIST_GAP = 2.0  # seconds between two listings
BUSY_GAP = 3.0  # between two looks at a screen that may be changing, and is not selected
QUIET_GAP = 60.0  # and at one that shows no sign of change
CLOCK_STEP = 8.0  # Linux stamps a terminal this coarsely, so later output can hide behind a stamp
LOG_LINES = 30

_URGENCY = (Status.AWAITING_SECRET, Status.AWAITING_APPROVAL, Status.AWAITING_INPUT)


class Item(NamedTuple):
    row: Row
    quiet: float  # seconds
    handoff: str | None  # the reason, while someone waits for a person

    @property
    def needs_person(self) -> bool:
        return self.handoff is not None or self.row.seen.status in _URGENCY

    def rank(self) -> tuple[object, ...]:
        """Within a group the order is fixed, so that rows do not jump as sessions work and rest."""
        status, session = self.row.seen.status, self.row.session
        urgency = _URGENCY.index(status) if status in _URGENCY else len(_URGENCY)
        return self.handoff is None, urgency, status == Status.ENDED, -session.created, session.name


class View(NamedTuple):
    items: Sequence[Item] = ()
    log: Sequence[str] = ()
    all_paused: bool = False
    trouble: str = ""


class _Look(NamedTuple):
    row: Row
    signs: object  # the cheap readings, from just before it
    time: float


class Monitor:
    def __init__(self) -> None:
        self._sessions: list[Session] = []
        self._listed = 0.0
        self._own: set[str] | None = None
        self._looks: dict[str, _Look] = {}
        self._log: list[str] = []
        self._log_stamp: object = None

    def view(self, selected: str | None) -> View:
        """`selected` is a session's key."""
        try:
            return View(
                self._items(selected),
                self._recent_log(),
                memory.pause_file(this_process.settings()).exists(),
            )
        except (Error, OSError) as error:
            return View(log=self._log, trouble=str(error))

    def _items(self, selected: str | None) -> list[Item]:
        now = time.time()
        if abs(now - self._listed) >= LIST_GAP:
            self._sessions, self._listed = (
                self._others(hosts.sessions(this_process.settings())),
                now,
            )
        active = {session.key: _last_active(session) for session in self._sessions}
        signs = {s.key: (s.alias, active[s.key], _signs(s)) for s in self._sessions}
        looks = {key: look for key, look in self._looks.items() if key in signs}

        def is_due(key: str) -> bool:
            look = looks.get(key)
            if look is None or look.signs != signs[key]:
                return True
            if look.time > active[key] + CLOCK_STEP:
                return now - look.time >= QUIET_GAP
            return key == selected or now - look.time >= BUSY_GAP

        for row in survey([session for session in self._sessions if is_due(session.key)]):
            looks[row.session.key] = _Look(row, signs[row.session.key], now)
        self._looks = looks
        handoffs = notice.open_handoffs()
        items = [
            Item(look.row, now - active[key], handoffs.get(key)) for key, look in looks.items()
        ]
        return sorted(items, key=Item.rank)

    def _others(self, sessions: list[Session]) -> list[Session]:
        """The session that shows the dashboard would show it again inside itself."""
        if self._own is None:
            caller = callers.identify(this_process.context().caller, sessions)
            self._own = set() if caller.source == "environment" else {s.key for s in caller.own}
        return [session for session in sessions if session.key not in self._own]

    def _recent_log(self) -> list[str]:
        with suppress(FileNotFoundError):
            status = this_process.settings().audit_file.stat()
            if (stamp := (status.st_ino, status.st_size)) != self._log_stamp:
                self._log, self._log_stamp = timeline.recent(LOG_LINES), stamp
        return self._log


def _last_active(session: Session) -> float:
    root = processes.get(session.pid)
    return (root and terminal.last_active(root.terminal)) or session.created


def _signs(session: Session) -> object:
    """What changes with a session's state, and takes no other program to read."""
    root = processes.get(session.pid)
    return (
        root and root.foreground,
        state.quick_reading(session),
        memory.load(session).get("paused"),
    )
