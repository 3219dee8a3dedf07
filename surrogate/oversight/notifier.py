"""Turns events into notices. Each first waits for somebody to deal with it, and a burst is one."""

import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from surrogate import store
from surrogate.audit import entry as audit
from surrogate.audit import log, wrapped_secrets
from surrogate.audit.redact import redact
from surrogate.model import names, text
from surrogate.model.actions import Action
from surrogate.model.errors import Error, command
from surrogate.model.results.fleet import Event, Need
from surrogate.model.settings import Settings
from surrogate.model.states import ASKING, Ending, EventKind, NeedKind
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
        self.deferred_until = 0.0  # It was then last seen to wait for an owner or a retry.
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
        self._told_from = log.timestamp(notices.told_from(settings))

    def note(self, events: Iterable[Event], is_standing: bool = False) -> None:
        """Take in new events, and drop the pending ones that they settle."""
        for event in events:
            self._pending = [each for each in self._pending if not settles(event, each.event)]
            if event.event == EventKind.RESOLVED and event.need and not event.need.id:
                asked = event._replace(event=EventKind.NEEDS_PERSON)
                notices.release(self._settings, _event_id(asked))
                notices.release(self._settings, _page_id(asked))
            is_old = is_standing and event.ts < self._told_from
            if self._is_wanted(event) and not is_old:
                self._pending.append(_Pending(event, is_standing))

    def step(self, deferred: Container[str] = ()) -> list[str]:
        """Send what is due, and return the problems that have come up since the last step.

        An event waits for as long as its `deferral_id` is in `deferred`.
        """
        problems = [problem for dispatch in self._dispatches for problem in dispatch.problems()]
        self._dispatches = [dispatch for dispatch in self._dispatches if not dispatch.is_over]
        self._pending = [each for each in self._pending if self._is_still_pending(each)]
        try:
            if store.version(notices.config_path(self._settings)) != self._version:
                self._load()
            self._send(self._take_due(deferred))
        except (Error, OSError) as error:
            problems.append(str(error))
        return problems

    def _load(self) -> None:
        self._version = store.version(notices.config_path(self._settings))
        self.config = notices.load_config(self._settings)
        # A mistyped address should show now, and not when the person is needed.
        self._dispatches.append(Dispatch(self._settings, self.config.urls, None))

    def _is_wanted(self, event: Event) -> bool:
        if event.event == EventKind.ENDED and event.reason == Ending.PRUNED:
            return False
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

    def _take_due(self, deferred: Container[str]) -> list[_Pending]:
        """Remove and return the events that have waited long enough, once their burst is over."""
        now = time.time()
        ripe = now - self.config.after
        unsent = [each for each in self._pending if not each.dispatch and each.retry_at <= now]
        waiting = [each for each in unsent if deferral_id(each.event) in deferred]
        for each in waiting:
            each.deferred_until = now
        unsent = [each for each in unsent if each not in waiting]
        if not (due := [each for each in unsent if each.at <= ripe]):
            return []
        goes_on = any(due[-1].at < each.at <= due[-1].at + BURST_INTERVAL for each in unsent)
        may_go_on = any(now - max(each.at, each.deferred_until) < BURST_INTERVAL for each in due)
        overdue = max(min(ripe - each.at, now - each.deferred_until) for each in due)
        if (goes_on or may_go_on) and overdue < LONGEST_BURST:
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
        if new := [each.event for each in due if not each.retry_at and self._is_new_to_page(each)]:
            self.latest.append(_notice_of(new, config.text))
        untold = [each for each in due if config.urls and not self._has_told_handoff(each)]
        if not untold:
            return
        with notices.claiming_together(self._settings):
            ours = [each for each in untold if self._claim(each)]
        if ours:
            notice = _notice_of([each.event for each in ours], config.text)
            self._dispatches.append(Dispatch(self._settings, config.urls, notice, self._site))
            for each in ours:
                each.dispatch = self._dispatches[-1]
            self._pending = sorted([*self._pending, *ours], key=lambda each: each.at)

    def _is_new_to_page(self, pending: _Pending) -> bool:
        """Each server's page tells of what happens, but only one of what it finds on starting."""
        if not self._site:
            return True
        is_first = notices.claim(self._settings, _page_id(pending.event))
        return is_first or not pending.is_standing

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


def settles(later: Event, earlier: Event) -> bool:
    """Whether the later event makes a notice of the earlier one needless."""
    if later.event == EventKind.MACHINE_BACK:
        return (earlier.event, earlier._key) == (EventKind.MACHINE_LOST, later._key)
    if later.event == EventKind.ENDED and later.reason == Ending.PRUNED:
        return (earlier.event, earlier._key) == (EventKind.TURN_FAILED, later._key)
    if later.event == EventKind.RESOLVED and earlier.event == EventKind.NEEDS_PERSON:
        return (later._key, _which(later.need)) == (earlier._key, _which(earlier.need))
    if later.event == EventKind.TURN_STARTED:
        has_stopped = earlier.event in (EventKind.TURN_FAILED, EventKind.TURN_ENDED)
        return has_stopped and later._origin == earlier._origin
    is_restart = later.event == EventKind.STARTED and later._origin == earlier._origin
    return is_restart and earlier.event in (EventKind.ENDED, EventKind.TURN_FAILED)


def _which(need: Need | None) -> object:
    """What tells one need from another. A stall's detail says how long it has lasted."""
    return need.id if need and need.kind == NeedKind.STALLED else need


def deferral_id(event: Event) -> str:
    """The name by which its own machine says that an event's notice is to wait."""
    return f"{event.event} {_own_id(event) or event.ts}"


def _notice_of(all_events: Sequence[Event], with_text: bool) -> Notice:
    # An end, the turn that it has cut off and the need that it leaves are one thing to a person.
    by_thing: dict[object, list[Event]] = {}
    for place, event in enumerate(all_events):
        by_thing.setdefault(event._key if is_of_end(event) else place, []).append(event)
    things = [*by_thing.values()]
    first, count = all_events[0], len({event.alias for event in all_events})
    notice_id = _own_id(first) or f"{_event_id(first)}-{first.ts}"
    path = path_of(first.alias) if count == 1 else "/"
    details = (next(filter(None, map(_detail, thing)), "") if with_text else "" for thing in things)
    lines = [
        [_title(thing), detail] for thing, detail in zip(things[:LISTED], details, strict=False)
    ]
    lost = [thing for thing in things if any(map(_is_of_loss, thing))]
    if len(things) == 1:
        title = lines[0].pop(0)
    elif len(lost) == len(things):
        title = f"{count} sessions were lost with their host"
    else:
        where = names.both(first.alias, first.session) if count == 1 else f"{count} sessions"
        title = f"{len(things)} events in {where}"
    if len(things) > LISTED:
        lines.append([f"and {len(things) - LISTED} more"])
    # The advice comes first, since a service may cut a long notice.
    body = [*_ways_back([*chain(*lost)]), *(" — ".join(filter(None, line)) for line in lines)]
    said = "\n".join(filter(None, body))
    return Notice(id=notice_id, title=title, body=said, path=path, needs=_needs_of(all_events))


def _needs_of(events: Sequence[Event]) -> list[tuple[str, str, str | None]]:
    """The value for `Notice.needs`. News of an end holds, whatever becomes of its need."""
    needs = [
        (event._key, str(event.need.kind), event.need.id)
        for event in events
        if event.event == EventKind.NEEDS_PERSON and event.need and not is_of_end(event)
    ]
    return needs if len(needs) == len(events) else []


def _is_of_loss(event: Event) -> bool:
    return event.reason == Ending.LOST or bool(event.need and event.need.kind == NeedKind.LOST)


def _is_of_cut_off(event: Event) -> bool:
    return NeedKind.CUT_OFF in (event.reason, event.need and event.need.kind)


def is_of_end(event: Event) -> bool:
    is_about_end = _is_of_loss(event) or _is_of_cut_off(event)
    return event.event == EventKind.ENDED or (is_about_end and event.event != EventKind.RESOLVED)


def _ways_back(lost: Sequence[Event]) -> Iterator[str]:
    """For each machine, the command that brings its lost sessions back."""
    for machine in dict.fromkeys(event.machine for event in lost):
        where = ("--machine", machine) if machine else ()
        yield f"To bring back what was lost: {command('restart', '--lost', '--continue', *where)}"


def _title(thing: Sequence[Event]) -> str:
    """What these events say. Several are an end and what it has left."""
    event = next((each for each in thing if each.event == EventKind.ENDED), thing[0])
    name, is_cut_off = names.both(event.alias, event.session), any(map(_is_of_cut_off, thing))
    how = f": {event.need.kind}" if event.need else ""
    code = "" if event.exit_code is None else f" (exit {event.exit_code})"
    if event.event == EventKind.ENDED:
        words = "was lost with its host" if _is_of_loss(event) else _WORDS[EventKind.ENDED]
        return f"{name} {words}{code}{' in the middle of a turn' if is_cut_off else ''}"
    if event.event == EventKind.TURN_FAILED and is_cut_off:
        return f"{name} had its turn cut off"
    return f"{name} {_WORDS[EventKind(event.event)]}{how}{code}"


def _detail(event: Event) -> str:
    detail = event.need.detail if event.need else event.message or event.reply or event.command
    return " ".join(text.legible(redact(wrapped_secrets.masked(detail or ""))).split())[:TEXT_CHARS]


def _event_id(event: Event) -> str:
    """The id by which every process knows the same event."""
    facts = event._key, str(event.event), _detail(event)
    return _own_id(event) or f"{text.digest(ascii(facts)):x}"


def _page_id(event: Event) -> str:
    """The id under which the page's own notice of the event is claimed."""
    return f"page-{event._identity or _event_id(event)}"


def _own_id(event: Event) -> str | None:
    """The event's identity, or the id of its dialog, handoff or lost message. No other has it."""
    if event._identity and event.event != EventKind.UNDELIVERED:
        return event._identity if event.event != EventKind.RESOLVED else None
    if event.event == EventKind.NEEDS_PERSON and event.need:
        return event.need.id
    return event.id if event.event == EventKind.UNDELIVERED else None
