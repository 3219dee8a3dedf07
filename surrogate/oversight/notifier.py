"""Turns events into notices. Each first waits for somebody to deal with it, and a burst is one."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from surrogate import store
from surrogate.audit import entry as audit
from surrogate.audit import log, wrapped_secrets
from surrogate.audit.redact import redact
from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Event
from surrogate.model.settings import Settings
from surrogate.model.states import ASKING, EventKind, NeedKind
from surrogate.model.views import Notice, Site, path_of
from surrogate.oversight import notices, open_handoffs
from surrogate.oversight.notices import Dispatch
from surrogate.queue import undelivered
from surrogate.system import polling
from surrogate.system.json_io import Record

LISTED = 10  # A summary names so many events.
TEXT_CHARS = 200

_WORDS = {
    EventKind.STARTED: "has started",
    EventKind.TURN_STARTED: "has begun a turn",
    EventKind.TURN_ENDED: "has finished its turn",
    EventKind.TURN_FAILED: "has failed its turn",
    EventKind.NEEDS_PERSON: "needs a person",
    EventKind.RESOLVED: "no longer needs a person",
    EventKind.COMMAND_ENDED: "has finished a command",
    EventKind.UNDELIVERED: "did not get a queued message",
    EventKind.ENDED: "has ended",
    EventKind.UNREADABLE: "cannot be read",
    EventKind.MACHINE_LOST: "cannot be reached",
    EventKind.MACHINE_BACK: "answers again",
}

# All times are in seconds, and by the wall clock, which goes on while a laptop sleeps.
BURST_INTERVAL = 2.0  # Events that are closer together than this share a notice.
LONGEST_BURST = 10.0  # No event waits longer than this for later ones.
SEEN_WITHIN = 6.0  # Two servers see the same event this close together.
RETRY = polling.Retry((30.0, 120.0, 600.0, 3600.0))  # For a notice that no address has taken.
KEPT = 10  # A browser that comes back from a short sleep can still get so many notices.


class _Pending:
    """An event whose notice has not arrived yet."""

    def __init__(self, event: Event, is_standing: bool) -> None:
        self.event, self.at = event, time.time()
        self.is_standing = is_standing  # It was so before the first look.
        self.dispatch: Dispatch | None = None  # This is sending its notice.
        self.intervals, self.retry_at = RETRY.intervals(), 0.0  # It stays 0 until a failure.


class Notifier:
    def __init__(
        self, settings: Settings, site: Site | None, dealt_with_elsewhere: Callable[[Event], bool]
    ) -> None:
        """Read notify.toml, and raise if it is unusable. Later, the last good one stays."""
        self._settings, self._site = settings, site
        self._dealt_with_elsewhere = dealt_with_elsewhere
        self._pending: list[_Pending] = []
        self._dispatches: list[Dispatch] = []
        self._claimed: deque[tuple[str, float]] = deque(maxlen=1000)  # Each has an id and a time.
        self.latest: deque[Notice] = deque(maxlen=KEPT)
        self._load()

    def note(self, events: Iterable[Event], is_standing: bool = False) -> None:
        """Take in new events, and drop the pending ones that they settle."""
        for event in events:
            self._pending = [each for each in self._pending if not _settles(event, each.event)]
            if event.event == EventKind.RESOLVED and event.need and not event.need.id:
                asked = event._replace(event=EventKind.NEEDS_PERSON)
                notices.release(self._settings, _event_id(asked))
            if self._is_wanted(event):
                self._pending.append(_Pending(event, is_standing))

    def step(self) -> list[str]:
        """Send what is due, and return the problems that have come up since the last step."""
        problems = [problem for dispatch in self._dispatches for problem in dispatch.problems()]
        self._dispatches = [dispatch for dispatch in self._dispatches if not dispatch.is_over]
        self._pending = [each for each in self._pending if self._is_still_pending(each)]
        try:
            if store.version(notices.config_path(self._settings)) != self._version:
                self._load()
            self._send(self._take_due())
        except (Error, OSError) as error:
            problems.append(str(error))
        return problems

    def _load(self) -> None:
        self._version = store.version(notices.config_path(self._settings))
        self.config = notices.load_config(self._settings)
        # A mistyped address should show now, and not when the person is needed.
        self._dispatches.append(Dispatch(self._settings, self.config.urls, None))

    def _is_wanted(self, event: Event) -> bool:
        if event.event == EventKind.UNDELIVERED:  # `who --needs-person` lists these too.
            return bool({event.event, EventKind.NEEDS_PERSON} & {*self.config.on})
        return event.event in self.config.on

    def _is_still_pending(self, pending: _Pending) -> bool:
        """Whether to keep it. One that failed at every address is kept, and gets a retry."""
        dispatch = pending.dispatch
        if not (dispatch and dispatch.is_over):
            return True
        if dispatch.has_arrived:
            return False
        notices.release(self._settings, _event_id(pending.event))
        if (interval := next(pending.intervals, None)) is None:
            return False
        pending.dispatch, pending.retry_at = None, time.time() + interval
        return True

    def _take_due(self) -> list[_Pending]:
        """Remove and return the events that have waited long enough, once their burst is over."""
        now = time.time()
        ripe = now - self.config.after
        unsent = [each for each in self._pending if not each.dispatch and each.retry_at <= now]
        if not (due := [each for each in unsent if each.at <= ripe]):
            return []
        goes_on = any(due[-1].at < each.at <= due[-1].at + BURST_INTERVAL for each in unsent)
        may_go_on = now - due[-1].at < BURST_INTERVAL
        if (goes_on or may_go_on) and ripe - due[0].at < LONGEST_BURST:
            return []
        self._pending = [each for each in self._pending if each not in due]
        return [each for each in due if not self._was_dealt_with(each)]

    def _was_dealt_with(self, pending: _Pending) -> bool:
        """Whether a failure was dismissed or a session ended on purpose. No event tells that."""
        if (event := pending.event).machine:
            return self._dealt_with_elsewhere(event)
        if event.event == EventKind.UNDELIVERED:
            return all(note["id"] != event.id for note in undelivered.oldest_first(self._settings))
        with suppress(Error, OSError):
            records = log.since(self._settings, pending.at - SEEN_WITHIN)
            return event._key in map(pruned_key, records)
        return False

    def _send(self, due: Sequence[_Pending]) -> None:
        config = self.config
        if new := [each.event for each in due if not each.retry_at]:
            self.latest.append(_notice_of(new, config.text))
        untold = [each for each in due if config.urls and not self._has_told_handoff(each)]
        if ours := [each for each in untold if self._claim(each)]:
            notice = _notice_of([each.event for each in ours], config.text)
            self._dispatches.append(Dispatch(self._settings, config.urls, notice, self._site))
            for each in ours:
                each.dispatch = self._dispatches[-1]
            self._pending = sorted([*self._pending, *ours], key=lambda each: each.at)

    def _has_told_handoff(self, pending: _Pending) -> bool:
        """Whether a handoff that was made at this very prompt has had its notice."""
        event = pending.event
        if event.event != EventKind.NEEDS_PERSON or not event.need:
            return False
        since = 0.0 if pending.is_standing else pending.at - SEEN_WITHIN
        return event.need.kind != NeedKind.HANDOFF and any(
            note["key"] == event._key
            and (asked := note.get("asked"))
            and asked["status"] in ASKING
            and asked["time"] >= since
            and notices.is_claimed(self._settings, record_id)
            for record_id, note in open_handoffs.by_id(self._settings).items()
        )

    def _claim(self, pending: _Pending) -> bool:
        """Whether this process is to send the notice, and no other server has.

        An event with no id of its own can come again, and then it is news again.
        """
        event_id = _event_id(pending.event)
        if pending.is_standing or _own_id(pending.event):
            return notices.claim(self._settings, event_id)
        # A recent claim is for this very event, unless it was there when an equal one was sent.
        earlier = (at for each, at in self._claimed if each == event_id)
        since = max([pending.at - SEEN_WITHIN, *earlier])
        is_ours = notices.claim(self._settings, event_id, since)
        self._claimed.append((event_id, time.time()))
        return is_ours


def pruned_key(record: Record) -> str | None:
    """The key of the session that this record ends on purpose, if any.

    A restart also prunes, and says why in `detail`. It does not count, since it may fail.
    """
    is_prune = (record.get("action"), record.get("decision")) == (Action.PRUNE, audit.ALLOW)
    return record.get("target_key") if is_prune and not record.get("detail") else None


def _settles(later: Event, earlier: Event) -> bool:
    """Whether the later event makes a notice of the earlier one needless."""
    if later.event == EventKind.MACHINE_BACK:
        return (earlier.event, earlier._key) == (EventKind.MACHINE_LOST, later._key)
    if later.event == EventKind.RESOLVED and earlier.event == EventKind.NEEDS_PERSON:
        return (later._key, later.need) == (earlier._key, earlier.need)
    if later.event == EventKind.TURN_STARTED:
        has_stopped = earlier.event in (EventKind.TURN_FAILED, EventKind.TURN_ENDED)
        return has_stopped and later._origin == earlier._origin
    is_restart = later.event == EventKind.STARTED and later._origin == earlier._origin
    return is_restart and earlier.event in (EventKind.ENDED, EventKind.TURN_FAILED)


def _notice_of(events: Sequence[Event], with_text: bool) -> Notice:
    first, count = events[0], len({event.alias for event in events})
    notice_id = _own_id(first) or f"{_event_id(first)}-{first.ts}"
    path = path_of(first.alias) if count == 1 else "/"
    if len(events) == 1:
        body = _detail(first) if with_text else ""
        return Notice(id=notice_id, title=_title(first), body=body, path=path)
    pairs = ((_title(event), _detail(event) if with_text else "") for event in events[:LISTED])
    lines = [" — ".join(filter(None, pair)) for pair in pairs]
    if len(events) > LISTED:
        lines.append(f"and {len(events) - LISTED} more")
    where = naming.both(first.alias, first.session) if count == 1 else f"{count} sessions"
    title = f"{len(events)} events in {where}"
    return Notice(id=notice_id, title=title, body="\n".join(lines), path=path)


def _title(event: Event) -> str:
    how = f": {event.need.kind}" if event.need else ""
    code = "" if event.exit_code is None else f" (exit {event.exit_code})"
    return f"{naming.both(event.alias, event.session)} {_WORDS[EventKind(event.event)]}{how}{code}"


def _detail(event: Event) -> str:
    detail = event.need.detail if event.need else event.message or event.reply or event.command
    return " ".join(text.legible(redact(wrapped_secrets.masked(detail or ""))).split())[:TEXT_CHARS]


def _event_id(event: Event) -> str:
    """The id by which every process knows the same event."""
    facts = event._key, str(event.event), _detail(event)
    return _own_id(event) or f"{text.digest(ascii(facts)):x}"


def _own_id(event: Event) -> str | None:
    """The id of the event's dialog, handoff or lost message. No later event has the same."""
    if event.event == EventKind.NEEDS_PERSON and event.need:
        return event.need.id
    return event.id if event.event == EventKind.UNDELIVERED else None
