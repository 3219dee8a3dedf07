"""What the dashboard shows, kept up to date with as few looks at screens as will do."""

import time
from contextlib import suppress

from surrogate import hosts
from surrogate.audit import timeline
from surrogate.fleet.survey import Row, survey
from surrogate.model.caller import Context
from surrogate.model.dashboard import Item, View
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.struct import Struct
from surrogate.observe import caller as callers
from surrogate.observe import state
from surrogate.store import memory
from surrogate.system import processes, terminal
from surrogate.verbs import notice

# All times are in seconds.
LIST_GAP = 2.0
BUSY_GAP = 3.0  # A screen that may be changing, and is not selected, is looked at this often.
QUIET_GAP = 60.0  # One that shows no sign of change is looked at this often.
CLOCK_STEP = 8.0  # Linux stamps a terminal this coarsely, so later output can hide behind a stamp.
LOG_LINES = 30


class _Look(Struct):
    item: Item
    signs: object  # These are the cheap readings from just before the look.
    time: float


class Monitor:
    def __init__(self, context: Context) -> None:
        self._context = context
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
                memory.pause_file(self._context.settings).exists(),
            )
        except (Error, OSError) as error:
            return View(log=self._log, trouble=str(error))

    def _items(self, selected: str | None) -> list[Item]:
        now = time.time()
        if abs(now - self._listed) >= LIST_GAP:
            self._sessions, self._listed = (
                self._others(hosts.sessions(self._context.settings)),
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
            looks[row.session.key] = _Look(_item_of(row), signs[row.session.key], now)
        self._looks = looks
        handoffs = notice.open_handoffs(self._context.settings)
        items = [
            look.item._replace(quiet=now - active[key], handoff=handoffs.get(key))
            for key, look in looks.items()
        ]
        return sorted(items, key=Item.rank)

    def _others(self, sessions: list[Session]) -> list[Session]:
        """The session that shows the dashboard would show it again inside itself."""
        if self._own is None:
            caller = callers.identify(self._context.caller, sessions)
            self._own = set() if caller.source == "environment" else {s.key for s in caller.own}
        return [session for session in sessions if session.key not in self._own]

    def _recent_log(self) -> list[str]:
        with suppress(FileNotFoundError):
            status = self._context.settings.audit_file.stat()
            if (stamp := (status.st_ino, status.st_size)) != self._log_stamp:
                self._log, self._log_stamp = (
                    timeline.recent(self._context.settings, LOG_LINES),
                    stamp,
                )
        return self._log


def _item_of(row: Row) -> Item:
    seen = row.seen
    program = (seen.profile or seen.program).name
    return Item(
        row.session, seen.status, seen.screen, program, row.project, row.snippet(), row.paused
    )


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
