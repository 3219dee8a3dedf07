"""`events`: one stream of what happens in all sessions, found by looking at them.

An agent's hook says when a look is due, and any other session is polled.
It looks only when its reader asks for more, so a slow reader costs no memory. Turns, commands and
messages are read from transcripts and the log, and what came and went unseen from the history. So
a slow reader misses none of those.

A replay, the looks and the history overlap, so that nothing falls between them. An event has the
same identity from each of them, and by that it is told once.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from surrogate import history, hosts, queue, store
from surrogate.audit.timeline import Tail
from surrogate.detect.hook_watch import SILENT_INTERVAL, HookWatch
from surrogate.detect.state import Activity
from surrogate.fleet import past_events
from surrogate.fleet.end_events import UnfinishedNeeds, Unseen
from surrogate.fleet.needs import Notes
from surrogate.fleet.past_events import Present, SessionPast
from surrogate.fleet.session_events import ANNOUNCED_FOR, SessionEvents, start_of
from surrogate.fleet.survey import Row, survey
from surrogate.history import History, noting
from surrogate.hosts import holder
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.fleet import PRESENT, Event
from surrogate.model.session import Session, Sessions
from surrogate.model.settings import Settings
from surrogate.model.states import Status
from surrogate.oversight import notices, open_handoffs
from surrogate.store import aliases, launch_specs, session_state
from surrogate.system import polling, terminal
from surrogate.verbs import ends, lost_sessions

# All times are in seconds.
TICK = 0.25  # Signs of change are read this often.
SETTLING_TICK = 0.13  # That is this often while time alone can bring an event.
LIST_INTERVAL = 5.0  # The hosts are asked this often, though nothing points to a new session.
LISTS_FOR = 1.5  # A host can list a session this much later than its terminal appears.
HOOK_TICK = 0.04  # Between two steps, the hooks are listened to this often.
CALL_SHARE = 0.25  # After a hook's word of a call, a screen's interval shrinks to this share.
QUIET_INTERVAL = 60.0  # A screen that shows no sign of change is looked at this often.

WATCHED_WITHIN = 2.0  # After a longer pause between two steps, a change may be older than its look.

REMEMBERED = 100  # So many sessions that have gone are kept in mind.
REMEMBERED_EVENTS = 5000  # And so many identities of events.


def follow(
    context: Context, names: Sequence[str], since: float | None = None, follows: bool = True
) -> Iterator[Event]:
    """The events of these sessions, or of all. None after this returns is missed.

    With `since`, those from that time on come first, and then `PRESENT`.
    """
    settings, origins = context.settings, None
    if names:
        listed = hosts.sessions(settings)
        origins = {_origin_named(settings, name, listed, since is not None) for name in names}
    return _events(context, Stream(context, origins=origins), since, follows)


def _origin_named(settings: Settings, name: str, listed: Sessions, may_have_gone: bool) -> str:
    try:
        return history.origin_of(lost_sessions.resolve(settings, name, listed))
    except Error as error:
        if not (may_have_gone and error.code == "not-found"):
            raise
    return ends.recall(settings, name, listed)[1]


def _events(
    context: Context, stream: "Stream", since: float | None, follows: bool
) -> Iterator[Event]:
    revival = queue.Revival(context.settings)
    with closing(stream):
        if since is not None:
            yield from stream.replay(since, follows)
            yield PRESENT
        while follows:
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

    def __init__(
        self,
        context: Context,
        wanted: Callable[[Session], bool] = bool,
        origins: Collection[str] | None = None,
    ) -> None:
        """Take the first look. How things stand then is no event.

        `origins` chooses sessions with their restarts, but no other that takes one of their names.
        """
        self._context, self._settings, self._origins = context, context.settings, origins
        self.poller = Poller(context, lambda s: self._is_chosen(s) and wanted(s))
        self._sessions: dict[str, SessionEvents] = {}
        self._gone: dict[str, SessionEvents] = {}  # The log may still tell of these.
        self._ending: dict[str, polling.Deadline] = {}  # Their histories have yet to say how.
        self._told: dict[str, None] = {}  # These are the identities of the latest events.
        ends.settle(self._settings)
        self._next_settling = polling.Deadline(LIST_INTERVAL)
        self._began = self._stepped = time.time()
        self._tail, self._versions = Tail(self._settings), self._read_versions()
        self._unseen = Unseen(self._settings, origins)
        self._unfinished = UnfinishedNeeds(context, origins)
        self.notes = Notes(self._settings)
        self.poller.refresh(lambda key: 0.0, lambda key: False)
        for row in self.poller.rows.values():
            for _ in self._add(row, started_later=False).look(row, self.notes, watched=False):
                pass
        for _ in self._of_unfinished(self.poller.rows, with_gone=True):
            pass
        self._first_looked = time.time()

    @property
    def is_settling(self) -> bool:
        return bool(self._ending) or any(each.is_settling for each in self._sessions.values())

    def replay(self, since: float, follows: bool) -> Iterator[Event]:
        """The events from `since` to the first look. Call it before the first step."""
        sessions = self._sessions
        present = Present(
            at=self._first_looked,
            sessions={key: session.event(PRESENT.event) for key, session in sessions.items()},
            needs=[*self.needs()],
            turns={turn for session in sessions.values() for turn in session.open_turns if follows},
        )
        return self._untold(past_events.replay(self._settings, since, present, self._origins))

    def standing(self) -> Iterator[Event]:
        """What has ended or waits, and has not been dealt with, as the events that told of it."""
        since = time.time() - notices.TOLD_WITHIN
        for session in self._sessions.values():
            yield from session.failures(self.notes)
        yield from past_events.left_standing(self._settings, since)
        yield from self.needs()

    def needs(self) -> Iterator[Event]:
        """The needs that stand at present, as the events that told of them."""
        for session in self._sessions.values():
            yield from session.asking()
        yield from self._unfinished.standing.values()

    def step(self, interval_of: Callable[[str], float] = lambda key: TICK) -> Iterator[Event]:
        """Look once. `interval_of` says, by its key, how often a screen in use is worth a look."""
        return self._untold(self._step(interval_of))

    def close(self) -> None:
        self._tail.close()

    def _is_chosen(self, session: Session) -> bool:
        return self._origins is None or history.origin_of(session) in self._origins

    def _untold(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if event._identity and not event.need:  # A need can come again, and then it is news.
                if event._identity in self._told:
                    continue
                self._told[event._identity] = None
                if len(self._told) > REMEMBERED_EVENTS:
                    del self._told[next(iter(self._told))]
            yield event

    def _step(self, interval_of: Callable[[str], float]) -> Iterator[Event]:
        def is_settling(key: str) -> bool:
            return key in self._sessions and self._sessions[key].is_settling

        due, rows = self.poller.refresh(interval_of, is_settling), self.poller.rows
        watched, self._stepped = time.time() - self._stepped < WATCHED_WITHIN, time.time()
        unlisted, ending = [key for key in self._sessions if key not in rows], {*self._ending}
        if not self._next_settling.left():  # A session that no look has found may have ended.
            self._next_settling = polling.Deadline(LIST_INTERVAL)
            ends.settle(self._settings)
        for key in unlisted:
            yield from self._end(key)
        before, self._versions = self._versions, self._read_versions()
        if has_news := before != self._versions:
            self.notes = Notes(self._settings)
        if before.running != self._versions.running:
            yield from self._unseen.events(rows)
        due = {*rows} if before.handoffs != self._versions.handoffs else due | ending
        for key in (key for key in rows if key in due):
            yield from self._look(rows[key], watched)
        for session in self._sessions.values():
            yield from session.warnings()
        yield from self._from_log()
        with_gone = has_news or bool(unlisted)
        yield from self._of_unfinished(rows if with_gone else due, with_gone)

    def _look(self, row: Row, watched: bool) -> Iterator[Event]:
        if (key := row.session.key) not in self._sessions:
            yield self._add(row, started_later=True).event(**past_events.start_of_run(key))
        session, before = self._sessions[key], self._sessions[key].row.seen
        yield from session.look(row, self.notes, watched)
        if before.profile and before.program.pid != row.seen.program.pid:
            self._next_settling = polling.Deadline(0)  # Its agent may have ended.
        if row.seen.status == Status.ENDED:
            yield from self._end(key)
        else:
            self._ending.pop(key, None)

    def _read_versions(self) -> "_Versions":
        settings = self._settings
        running, lost, cut_off = (
            history.version(settings, each)
            for each in (history.RUNNING, history.LOST, history.CUT_OFF)
        )
        queues = queue.folders(settings) if lost else []
        waiting = [(folder, store.version(folder)) for folder in queues]
        return _Versions(open_handoffs.version(settings), running, (lost, cut_off, waiting))

    def _add(self, row: Row, started_later: bool) -> SessionEvents:
        added = SessionEvents(self._context, row, self.notes, self._began, started_later)
        self._sessions[row.session.key], self._unseen.seen[row.session.key] = added, added.agents
        return added

    def _end(self, key: str) -> Iterator[Event]:
        """Tell of a session's end, once its history says how that came."""
        session, rows = self._sessions[key], self.poller.rows
        if not session.has_ended:
            past = self._settled(session.origin)
            run = noting.run_of(past, key) if past else None
            end = (run.get("end") or run.get("ending")) if run else None
            # A program can outlive its host for a moment.
            patience = self._ending.setdefault(key, polling.Deadline(lost_sessions.EXITS_WITHIN))
            if past and run is past["runs"][-1] and not end and patience.left():
                return
            del self._ending[key]
            yield from self._unseen.of_agents(past, key) if past else ()
            yield from self._from_log()
            later = past["runs"][past["runs"].index(run) + 1 :] if past and run else []
            starts = [start_of(row.session.pid) for row in rows.values() if _follows(row, key)]
            starts += [each["started"] for each in later]
            yield from session.at_end(end, min(starts, default=math.inf))
        if key not in rows:
            self._gone[key] = self._sessions.pop(key)
            if len(self._gone) > REMEMBERED:
                del self._gone[next(iter(self._gone))]

    def _settled(self, origin: str) -> History | None:
        if history.load(self._settings, origin):
            ends.settle_one(self._settings, origin)
        return history.load(self._settings, origin)

    def _of_unfinished(self, keys: Iterable[str], with_gone: bool) -> Iterator[Event]:
        if with_gone:
            yield from self._unfinished.of_gone([*self._sessions.values()], self.notes)
        for key in (key for key in keys if key not in self._ending):
            yield from self._unfinished.of(self._sessions[key], self.notes)

    def _from_log(self) -> Iterator[Event]:
        for record in self._tail.records():
            if not (facts := past_events.of_record(record)):
                continue
            key, live = str(record.get("target_key")), self._sessions.values()
            restarts = (session for session in live if _follows(session.row, key))
            if session := self._sessions.get(key) or next(restarts, None) or self._gone.get(key):
                yield session.event(**facts)
            elif past := history.with_run(self._settings, key, self._began):
                if self._origins is None or past["origin"] in self._origins:
                    yield SessionPast(self._settings, past).of_record(record, facts)
            elif self._origins is None:
                yield past_events.of_stranger(record, facts)


class _Versions(NamedTuple):
    """Cheap readings, each of which changes with what it is named for."""

    handoffs: object
    running: object  # The sessions and agents that histories count as running.
    unfinished: object  # What the needs `lost` and `cut-off` are made from.


def _follows(row: Row, key: str) -> bool:
    """Whether the session is a restart of the one with this key."""
    return key in session_state.formerly(row.state.get("launch"))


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
