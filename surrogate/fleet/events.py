"""`events`: one stream of what happens in all sessions, found by looking at them.

An agent's hook says when a look is due, and any other session is polled.
It looks only when its reader asks for more, so a slow reader costs no memory. Turns, commands and
messages are read from transcripts and the log, so a slow reader misses none of those.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from surrogate import hosts, queue
from surrogate.audit import entry as audit
from surrogate.audit.timeline import Tail
from surrogate.detect.hook_watch import SILENT_INTERVAL, HookWatch
from surrogate.detect.state import Activity
from surrogate.fleet.needs import Notes
from surrogate.fleet.session_events import ANNOUNCED_FOR, SessionEvents
from surrogate.fleet.survey import Row, survey
from surrogate.hosts import holder
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Event
from surrogate.model.session import Session, Sessions
from surrogate.model.states import EventKind, Kind, Status
from surrogate.oversight import open_handoffs
from surrogate.store import aliases, launch_specs, session_state
from surrogate.system import polling, terminal
from surrogate.system.json_io import Record
from surrogate.verbs import lost_sessions

# All times are in seconds.
TICK = 0.25  # Signs of change are read this often.
SETTLING_TICK = 0.13  # That is this often while time alone can bring an event.
LIST_INTERVAL = 5.0  # The hosts are asked this often, though nothing points to a new session.
LISTS_FOR = 1.5  # A host can list a session this much later than its terminal appears.
HOOK_TICK = 0.04  # Between two steps, the hooks are listened to this often.
CALL_SHARE = 0.25  # After a hook's word of a call, a screen's interval shrinks to this share.
QUIET_INTERVAL = 60.0  # A screen that shows no sign of change is looked at this often.

REMEMBERED = 100  # So many sessions that have gone are kept in mind.


def follow(context: Context, names: Sequence[str]) -> Iterator[Event]:
    """The events of these sessions, or of all. None after this returns is missed."""
    return _events(context, Stream(context, _named(context, names) if names else bool))


def _named(context: Context, names: Sequence[str]) -> Callable[[Session], bool]:
    """A filter for the named sessions. It passes their restarts, but no other with the name."""
    listed = hosts.sessions(context.settings)
    chosen = (lost_sessions.resolve(context.settings, name, listed) for name in names)
    origins = {session_state.origin(session, session_state.load(session)) for session in chosen}
    return lambda session: session_state.origin(session, session_state.load(session)) in origins


def _events(context: Context, stream: "Stream") -> Iterator[Event]:
    revival = queue.Revival(context.settings)
    with closing(stream):
        while True:
            polling.doze(SETTLING_TICK if stream.is_settling else TICK, stream.poller.due_in)
            polling.check_cancelled()
            revival.tick()
            try:
                yield from stream.step()
            except Error as error:
                if error.code != "unresponsive":  # A host may answer again.
                    raise


class Stream:
    """Compares each look at the sessions with the last one, and reads the audit log's news."""

    def __init__(self, context: Context, wanted: Callable[[Session], bool] = bool) -> None:
        """Take the first look. How things stand then is no event."""
        self._context, self._settings = context, context.settings
        self.poller, self._is_filtered = Poller(context, wanted), wanted is not bool
        self._sessions: dict[str, SessionEvents] = {}
        self._gone: dict[str, SessionEvents] = {}  # The log may still tell of these.
        self.notes = Notes(self._settings)
        self._notes_version = open_handoffs.version(self._settings)
        self._began = time.time()
        self.poller.refresh(lambda key: 0.0, lambda key: False)
        for row in self.poller.rows.values():
            for _ in self._add(row, started_later=False).look(row, self.notes):
                pass
        self._tail = Tail(self._settings)

    @property
    def is_settling(self) -> bool:
        return any(session.is_settling for session in self._sessions.values())

    def standing(self) -> Iterator[Event]:
        """What the sessions need now, as the events that would have told of it."""
        for session in self._sessions.values():
            yield from session.standing(self.notes)

    def step(self, interval_of: Callable[[str], float] = lambda key: TICK) -> Iterator[Event]:
        """Look once. `interval_of` says, by its key, how often a screen in use is worth a look."""

        def is_settling(key: str) -> bool:
            return key in self._sessions and self._sessions[key].is_settling

        due = self.poller.refresh(interval_of, is_settling)
        if (version := open_handoffs.version(self._settings)) != self._notes_version:
            self.notes, self._notes_version = Notes(self._settings), version
            due = {*self.poller.rows}
        for key in [key for key in self._sessions if key not in self.poller.rows]:
            yield from self._end(key)
        for key in (key for key in self.poller.rows if key in due):
            row = self.poller.rows[key]
            if key not in self._sessions:
                yield self._add(row, started_later=True).event(EventKind.STARTED)
            yield from self._sessions[key].look(row, self.notes)
            if row.seen.status == Status.ENDED:
                yield from self._from_log()
                yield from self._sessions[key].at_end()
        for session in self._sessions.values():
            yield from session.warnings()
        yield from self._from_log()

    def close(self) -> None:
        self._tail.close()

    def _add(self, row: Row, started_later: bool) -> SessionEvents:
        added = SessionEvents(self._context, row, self.notes, self._began, started_later)
        self._sessions[row.session.key] = added
        return added

    def _end(self, key: str) -> Iterator[Event]:
        yield from self._from_log()
        session = self._gone[key] = self._sessions.pop(key)
        if len(self._gone) > REMEMBERED:
            del self._gone[next(iter(self._gone))]
        rows = self.poller.rows.values()
        restarts = (row for row in rows if key in session_state.formerly(row.state.get("launch")))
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
        restarts = (s for s in live if key in session_state.formerly(s.row.state.get("launch")))
        if session := self._sessions.get(key) or next(restarts, None) or self._gone.get(key):
            yield session.event(kind, **about)._replace(ts=record.get("ts"))
        elif not self._is_filtered:  # Its session had gone before the stream began.
            names = {"session": record.get("session"), "alias": record.get("target_alias")}
            state = {"host": record.get("host"), "ui_hint": Kind.UNKNOWN, "status": Status.ENDED}
            fields: dict[str, Any] = {"ts": record.get("ts"), **names, **state, **about}
            yield Event(event=kind, tags={}, **fields)


class Poller:
    """Keeps a survey of all sessions up to date, with as few calls to the hosts as will do."""

    def __init__(self, context: Context, wanted: Callable[[Session], bool]) -> None:
        self._settings, self._is_wanted = context.settings, wanted
        self.rows: dict[str, Row] = {}
        self.sessions: Sequence[Session] = ()
        self.version = 0  # It goes up whenever a row may have changed.
        self.hung = ""  # This says what went wrong, if a host did not answer the last listing.
        self._activity: dict[str, Activity] = {}
        self._hooks: dict[str, HookWatch] = {}
        self._interval_of: Callable[[str], float] = lambda key: TICK
        self._last_reading: object = None
        self._expects_session, self._relist = polling.Deadline(0), polling.Deadline(0)
        self._has_failed = False
        self._state: object = None
        self._versions: dict[str, object] = {}

    def refresh(
        self, interval_of: Callable[[str], float], is_settling: Callable[[str], bool]
    ) -> set[str]:
        """Look where something may have changed, and return those sessions' keys.

        `interval_of` says how often a screen in use is worth a look. One that `is_settling` gets a
        look anyway.
        """
        self._has_failed = True
        self._list()
        self._read_state()
        due, self._interval_of = [], interval_of
        for session in self.sessions:
            activity = self._activity[session.key]
            version = self._versions.get(session.key), session.clients, session.last_attached
            if is_settling(session.key) or self._is_due(session.key, version):
                activity.before_look(version)
                due.append(session)
        for row in survey(due) if due else ():
            key, before = row.session.key, self.rows.get(row.session.key)
            self._activity[key].after_look(row.seen)
            if row.seen.hook or key in self._hooks:
                self._hooks.setdefault(key, _hook_watch()).after_look(row.seen)
            self.rows[key], self.version = row, self.version + 1
            if row.seen.status == Status.ENDED and before and before.seen.status != Status.ENDED:
                self._relist = polling.Deadline(0)
        self._has_failed = False
        return {session.key for session in due}

    def due_in(self) -> float:
        """For `polling.doze` between two steps: 0 if an agent's hook calls for a look."""
        if self._has_failed:  # A look that keeps failing stays due, and would allow no pause.
            return math.inf
        busy = (key for key in self._hooks if self.rows[key].seen.status != Status.IDLE)
        return min(map(self._hook_due_in, busy), default=math.inf)

    def _hook_due_in(self, key: str) -> float:
        return self._hooks[key].due_in(self._interval_of(key) * CALL_SHARE)

    def _is_due(self, key: str, version: object) -> bool:
        interval, hook = self._interval_of(key), self._hooks.get(key)
        if hook and not self._hook_due_in(key):
            return True
        if hook and hook.is_at_work and interval:
            interval = max(interval, SILENT_INTERVAL)
        return self._activity[key].is_due(version, interval, QUIET_INTERVAL)

    def count_in_use(self) -> int:
        recently = time.time() - terminal.STAMP_STEP
        return sum(activity.stamp > recently for activity in self._activity.values())

    def quiet(self, key: str) -> float:
        """The seconds for which the session's terminal has been still."""
        return time.time() - (self._activity[key].stamp or self.rows[key].session.created)

    def _list(self) -> None:
        """List the sessions again, if a terminal or an alias has changed or it is time."""
        reading = terminal.names(), aliases.version(self._settings)
        if reading != self._last_reading:
            self._expects_session = polling.Deadline(LISTS_FOR if self._last_reading else 0)
        elif self._relist.left() and not self._expects_session.left():
            return
        self._last_reading, self._relist = reading, polling.Deadline(LIST_INTERVAL)
        listed = hosts.sessions(self._settings)
        self.sessions = sessions = self._merged(listed)
        self.hung, self.version = "; ".join(listed.silent.values()), self.version + 1
        self._activity = {s.key: self._activity.get(s.key) or Activity(s) for s in sessions}
        known = ((session, self.rows.get(session.key)) for session in sessions)
        self.rows = {
            s.key: row._replace(seen=row.seen._replace(session=s)) for s, row in known if row
        }
        self._hooks = {key: hook for key, hook in self._hooks.items() if key in self.rows}

    def _merged(self, listed: Sessions) -> list[Session]:
        """The ready sessions, and known ones whose host hangs or whose zmx daemon gives no key."""
        silent = {_address(session) for session in listed if not session.responsive}
        keys = {session.key for session in listed}
        unlisted = (session for session in self.sessions if session.key not in keys)
        kept = [s for s in unlisted if s.source in listed.silent or _address(s) in silent]
        addresses = {_address(session) for session in kept}
        return kept + [
            session
            for session in listed
            if session.key in self._activity
            or (
                self._is_ready(session)
                and (session.responsive or _address(session) not in addresses)
            )
        ]

    def _is_ready(self, session: Session) -> bool:
        """Whether to follow it yet. `new` and `restart` store its alias and tags a bit late."""
        launch_id = holder.launch_id(session.pid) if self._expects_session.left() else None
        is_early = session.is_placeholder or (
            launch_id and launch_specs.announced_launch(self._settings, launch_id)
        )
        return not is_early and self._is_wanted(session)

    def _read_state(self) -> None:
        """Read each session's state version, if the folder that holds them all has changed."""
        if (state := session_state.folder_version(self._settings)) != self._state:
            self._state = state
            self._versions = {
                session.key: session_state.version(session) for session in self.sessions
            }


def _hook_watch() -> HookWatch:
    return HookWatch(HOOK_TICK, lingers=1.25 * ANNOUNCED_FOR)


def _address(session: Session) -> tuple[str, str]:
    return session.source, session.handle
