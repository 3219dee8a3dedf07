"""`events`: one stream of what happens in the sessions.

It looks only when its reader asks for more, so a slow reader costs no memory. Turns, commands and
messages are read from transcripts and the log, so a slow reader misses none of those.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from surrogate import hosts
from surrogate.audit import entry as audit
from surrogate.audit.follow import Tail
from surrogate.fleet.needs import Notes
from surrogate.fleet.poller import Poller
from surrogate.fleet.session_events import SessionEvents
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Event
from surrogate.model.session import Session
from surrogate.model.states import EventKind, Kind, Status
from surrogate.oversight import open_handoffs
from surrogate.queue import supervisor
from surrogate.store import session_state
from surrogate.system import polling
from surrogate.system.json_io import Record
from surrogate.verbs import lost_sessions

TICK = 0.25  # Signs of change are read once in so many seconds.
RESTLESS_TICK = 0.13
REMEMBERED = 100  # So many sessions that have gone are kept in mind.


class Stream:
    def __init__(self, context: Context, wanted: Callable[[Session], bool] = bool) -> None:
        """How things stand when this returns is no event."""
        self._context, self._settings = context, context.settings
        self.lookout, self._is_filtered = Poller(context, wanted), wanted is not bool
        self._sessions: dict[str, SessionEvents] = {}
        self._left: dict[str, SessionEvents] = {}  # The log may still tell of these.
        self.notes, self._notes_version = (
            Notes(self._settings),
            open_handoffs.version(self._settings),
        )
        self._began = time.time()
        self.lookout.refresh(lambda key: 0.0, lambda key: False)
        for key, row in self.lookout.rows.items():
            self._sessions[key] = SessionEvents(context, row, self.notes, self._began, False)
            for _ in self._sessions[key].look(row, self.notes):
                pass
        self._tail = Tail(self._settings)

    @property
    def is_restless(self) -> bool:
        return any(session.is_restless for session in self._sessions.values())

    def standing(self) -> Iterator[Event]:
        """What the sessions need now, as the events that would have told of it."""
        for session in self._sessions.values():
            yield from session.standing(self.notes)

    def step(self, gap_of: Callable[[str], float] = lambda key: TICK) -> Iterator[Event]:
        def is_restless(key: str) -> bool:
            return key in self._sessions and self._sessions[key].is_restless

        due = self.lookout.refresh(gap_of, is_restless)
        if (version := open_handoffs.version(self._settings)) != self._notes_version:
            self.notes, self._notes_version = Notes(self._settings), version
            due = {*self.lookout.rows}
        for key in [key for key in self._sessions if key not in self.lookout.rows]:
            yield from self._end(key)
        for key in (key for key in self.lookout.rows if key in due):
            row = self.lookout.rows[key]
            if key not in self._sessions:
                self._sessions[key] = SessionEvents(
                    self._context, row, self.notes, self._began, True
                )
                yield self._sessions[key].event(EventKind.STARTED)
            yield from self._sessions[key].look(row, self.notes)
            if row.seen.status == Status.ENDED:
                yield from self._from_log()
                yield from self._sessions[key].at_end()
        for session in self._sessions.values():
            yield from session.warnings()
        yield from self._from_log()

    def close(self) -> None:
        self._tail.close()

    def _end(self, key: str) -> Iterator[Event]:
        yield from self._from_log()
        session = self._left[key] = self._sessions.pop(key)
        if len(self._left) > REMEMBERED:
            del self._left[next(iter(self._left))]
        rows = self.lookout.rows.values()
        restarts = (row for row in rows if key in session_state.formerly(row.memory.get("launch")))
        yield from session.at_end(next((row.session.pid for row in restarts), 0))

    def _from_log(self) -> Iterator[Event]:
        for record in self._tail.records():
            if record.get("target_machine"):
                continue  # The session's own machine tells of it.
            if record.get("decision") == audit.RESULT:
                about = {"exit_code": record.get("exit_code"), "command": record.get("detail")}
                yield from self._logged(EventKind.COMMAND_ENDED, record, **about)
            elif record.get("undelivered"):
                about = {"reason": record.get("reason"), "message": record.get("message")}
                about["sender"] = record.get("actor_alias") or "outside"
                yield from self._logged(EventKind.UNDELIVERED, record, **about)

    def _logged(self, kind: EventKind, record: Record, **about: object) -> Iterator[Event]:
        key, about = str(record.get("target_key")), {"id": record.get("id"), **about}
        live = self._sessions.values()
        restarts = (s for s in live if key in session_state.formerly(s.row.memory.get("launch")))
        if session := self._sessions.get(key) or next(restarts, None) or self._left.get(key):
            yield session.event(kind, **about)._replace(ts=record.get("ts"))
        elif not self._is_filtered:  # Its session had gone before the stream began.
            names = {"session": record.get("session"), "alias": record.get("target_alias")}
            state = {"host": record.get("host"), "ui_hint": Kind.UNKNOWN, "status": Status.ENDED}
            fields: dict[str, Any] = {"ts": record.get("ts"), **names, **state, **about}
            yield Event(event=kind, tags={}, **fields)


def follow(context: Context, names: Sequence[str]) -> Iterator[Event]:
    """It has taken its first look when it returns, so nothing that happens later is missed."""
    return _events(context, Stream(context, _named(context, names) if names else bool))


def _named(context: Context, names: Sequence[str]) -> Callable[[Session], bool]:
    """A restart counts as the same session, and one that has only taken the name does not."""
    listed = hosts.sessions(context.settings)
    chosen = (lost_sessions.resolve(context.settings, name, listed) for name in names)
    origins = {session_state.origin(session, session_state.load(session)) for session in chosen}
    return lambda session: session_state.origin(session, session_state.load(session)) in origins


def _events(context: Context, stream: Stream) -> Iterator[Event]:
    revival = supervisor.Revival(context.settings)
    with closing(stream):
        while True:
            time.sleep(RESTLESS_TICK if stream.is_restless else TICK)
            polling.check_cancelled()
            revival.tick()
            try:
                yield from stream.step()
            except Error as error:
                if error.code != "unresponsive":  # A host may answer again.
                    raise
