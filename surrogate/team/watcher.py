"""The watcher's loop. It follows the watched sessions, and offers their owners what it finds."""

import math
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from surrogate import history, queue
from surrogate.audit.redact import redact
from surrogate.fleet.events import SETTLING_TICK, Stream
from surrogate.fleet.survey import Row
from surrogate.history import noting
from surrogate.hook import records
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event
from surrogate.model.settings import Settings
from surrogate.model.states import EventKind
from surrogate.store import reports, session_state, watch_list
from surrogate.store.reports import Report
from surrogate.store.watch_list import UPKEEP_INTERVAL, Watch
from surrogate.system import diagnostics, failures, locks, polling
from surrogate.team import findings, retries, telling
from surrogate.team.findings import Worker
from surrogate.team.senders import Party
from surrogate.waiting import deadlock

# All times are in seconds.
TICK = 0.5
LOOK_INTERVAL = 0.5  # A screen that is in use is looked at this often.
GATHERS_FOR = 0.3  # A report waits this long for others, and for a wait to return the same thing.
WAITS_FOR_WAIT = 5.0  # It waits this long for a wait of its owner that is under way.
OVERLAP = 60.0  # A stream can tell of a thing this long after it, so a replay goes further back.

_REPLAYED = (EventKind.TURN_ENDED, EventKind.TURN_FAILED, EventKind.UNDELIVERED)
# Watches that agree in these variables list the same sessions and read the same log.
_OF_VIEW = ("TMUX", "TMUX_TMPDIR", "ZMX_DIR", "XDG_RUNTIME_DIR", "TMPDIR", "SURROGATE_AUDIT_FILE")


class Watcher:
    def __init__(self, own: Context, lock: int) -> None:
        """`lock` is the descriptor that holds the watcher's lock."""
        self._own, self._settings, self._lock = own, own.settings, lock
        self._views: dict[tuple[str | None, ...], _View] = {}
        self._list_version = self._inboxes_version = object()
        self._offers: dict[str, float] = {}  # By an owner's origin, when to offer it its reports.
        self._failed_at = -math.inf
        self._sources = _stamps_of_sources()

    def run(self) -> None:
        """Watch until nothing is left, the state folder has gone, or surrogate was upgraded."""
        upkeep = polling.Deadline(0)
        while locks.is_at(self._lock, watch_list.lock_file(self._settings)):
            if is_upkeep := not upkeep.left():
                upkeep = polling.Deadline(UPKEEP_INTERVAL)
                if any(records.stamp(path) != stamp for path, stamp in self._sources.items()):
                    locks.release(self._lock)
                    return watch_list.revive(self._settings)  # Nobody else may call for hours.
            with diagnostics.collected_warnings():
                self._round(is_upkeep)
            is_idle = not self._views and all(
                due > time.time() + TICK for due in self._offers.values()
            )
            if is_idle and watch_list.close(self._settings, self._lock):
                return
            polling.doze(self._pause(), self._due_in)

    def _round(self, is_upkeep: bool) -> None:
        began = time.time()
        if (version := watch_list.version(self._settings)) != self._list_version:
            self._read_list()
            self._list_version = version
        for view in self._views.values():
            with self._surviving(view):
                view.step(os.fstat(self._lock).st_mtime - OVERLAP, is_upkeep)
        with self._surviving():
            self._offer()
        if is_upkeep:
            queue.revive_couriers(self._settings)
            if all(view.is_open for view in self._views.values()):
                os.utime(self._lock, (began, began))
                if began - self._failed_at > 2 * UPKEEP_INTERVAL:
                    _replace_failure(self._settings, "")

    def _read_list(self) -> None:
        grouped: dict[tuple[str | None, ...], dict[str, Watch]] = {}
        for origin, watch in watch_list.load_all(self._settings).items():
            grouped.setdefault(tuple(map(watch["variables"].get, _OF_VIEW)), {})[origin] = watch
        for place in self._views.keys() - grouped.keys():
            self._views.pop(place).close()
        for place, watches in grouped.items():
            self._views.setdefault(place, _View(self._own)).follow(watches)

    def _offer(self) -> None:
        """Offer each owner its new reports, once they have had a moment to gather."""
        settings, now = self._settings, time.time()
        version = reports.version(settings)
        if version == self._inboxes_version and all(due > now for due in self._offers.values()):
            return
        self._inboxes_version, earlier, self._offers = version, self._offers, {}
        for owner, inbox in reports.load_all(settings).items():
            if not (new := [*filter(telling.is_to_offer, inbox["reports"])]):
                continue
            patience = WAITS_FOR_WAIT if self._is_awaited(owner, new) else GATHERS_FOR
            ripe = min(now, new[0]["noted"]) + patience
            due = earlier.get(owner, now)
            if now >= ripe and now >= due:
                due, context = now + UPKEEP_INTERVAL, _context(self._own, inbox["variables"])
                with self._surviving():
                    due = now + TICK if telling.offer(context, owner) else due
            self._offers[owner] = max(due, min(ripe, now + GATHERS_FOR))

    def _is_awaited(self, owner: str, new: Iterable[Report]) -> bool:
        """Whether the owner waits for one of these workers, and so may be about to hear of it."""
        keys = {report["session"]["key"] for report in new}
        waits = [w for w in deadlock.under_way(self._settings) if keys & {*w["awaited"]}]
        return any(wait["waiter"] in Party(self._settings, owner).keys for wait in waits)

    def _pause(self) -> float:
        pause = SETTLING_TICK if any(view.is_settling for view in self._views.values()) else TICK
        return max(0.0, min([pause, *(due - time.time() for due in self._offers.values())]))

    def _due_in(self) -> float:
        return min((view.due_in() for view in self._views.values()), default=math.inf)

    @contextmanager
    def _surviving(self, view: "_View | None" = None) -> Iterator[None]:
        """Leave a failure for `doctor`, and go on. A view that has failed is replayed later."""
        try:
            yield
        except Exception as cause:
            self._failed_at = time.time()
            _replace_failure(self._settings, redact(failures.of(self._settings, cause).message))
            if view:
                view.close(rest=UPKEEP_INTERVAL)


class _View:
    """The watched sessions that one listing has, with their stream."""

    def __init__(self, own: Context) -> None:
        self._own = own
        self._watches: dict[str, Watch] = {}
        self._contexts: dict[str, Context] = {}
        self._stream: Stream | None = None
        self._resting = polling.Deadline(0)
        self._looks: dict[str, object] = {}  # By origin, the last screen that was dealt with.

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    @property
    def is_settling(self) -> bool:
        return bool(self._stream and self._stream.is_settling)

    def due_in(self) -> float:
        return self._stream.poller.due_in() if self._stream else math.inf

    def follow(self, watches: dict[str, Watch]) -> None:
        """Follow these from now on. For any that is new, the next step begins with a replay."""
        if any(self._watches.get(origin) != watch for origin, watch in watches.items()):
            self.close()
        self._watches = watches
        self._contexts = {o: _context(self._own, w["variables"]) for o, w in watches.items()}

    def close(self, rest: float = 0.0) -> None:
        if self._stream:
            self._stream.close()
        self._stream, self._resting, self._looks = None, polling.Deadline(rest), {}

    def step(self, since: float, is_upkeep: bool) -> None:
        """Deal with what has happened since the last step, or else since that time."""
        if self._resting.left():
            return
        if stream := self._stream:
            before, events = stream.poller.version, [*stream.step(lambda key: LOOK_INTERVAL)]
            if is_upkeep:
                events += stream.needs()
            elif stream.poller.version == before and not events:
                return
        else:
            context = next(iter(self._contexts.values()))
            stream = self._stream = Stream(context, origins={*self._watches})
            # A watch that is newer than the last step can ask for what came before that step.
            starts = (
                watch["since"]
                if watch["session"]["known_at"] > since
                else max(since, watch["since"])
                for watch in self._watches.values()
            )
            since = max(min(starts), time.time() - findings.REPLAYED_FOR)
            events = [e for e in stream.replay(since, follows=True) if e.event in _REPLAYED]
            # One look can catch a dialog that is yet to be drawn. A later step tells if that stays.
            looks = stream.poller.rows.items()
            early = {key for key, row in looks if row.seen.dialog and not row.seen.dialog.is_drawn}
            events += (event for event in stream.needs() if event._key not in early)
            is_upkeep = True
        rows = {session_state.origin(r.session, r.state): r for r in stream.poller.rows.values()}
        # One session's failure must not keep the others' news back.
        failure = None
        for origin in self._watches:
            row, its = rows.get(origin), [event for event in events if event._origin == origin]
            is_new = row and self._looks.get(origin) is not row.seen.screen
            if its or is_new or (is_upkeep and not (row and row.seen.profile)):
                try:
                    self._deal_with(origin, row, its)
                except Exception as cause:
                    failure = cause
        if failure:
            raise failure

    def _deal_with(self, origin: str, row: Row | None, events: Iterable[Event]) -> None:
        watch, context = self._watches[origin], self._contexts[origin]
        settings, known = context.settings, watch["session"]
        if row and (watch["retry"] or origin not in self._looks):  # It may just have been set off.
            retries.step(context, row.session, row.seen)
        self._looks[origin] = row and row.seen.screen
        past = history.load(settings, origin)
        has_ended = "end" in past["runs"][-1] if past else not session_state.is_alive(known)
        if watch["owner"]:
            worker = Worker(settings, origin, watch)
            worker.note(events, row)
            if past or has_ended:
                worker.note_ends(past)
        # A restart can note the watch before its history has the new run.
        is_over = has_ended and (not past or noting.run_of(past, known["key"]))
        if is_over or not (watch["owner"] or watch["retry"]):
            watch_list.drop(settings, origin, watch)


def _context(own: Context, variables: Mapping[str, str]) -> Context:
    return own._replace(settings=watch_list.settings_of(variables, own.settings))


def _replace_failure(settings: Settings, message: str) -> None:
    """Write in place, since the file is this process's error output too."""
    with suppress(OSError):
        if (file := watch_list.failure_file(settings)).stat().st_size or message:
            file.write_text(message, errors="replace")


def _stamps_of_sources() -> dict[str, int]:
    own = (module for name, module in sys.modules.items() if name.startswith("surrogate"))
    return {path: records.stamp(path) for module in own if (path := module.__file__)}
