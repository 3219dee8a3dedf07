"""From events to notices: each waits for somebody to deal with it, and a burst becomes one."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

from surrogate.audit import entry as audit
from surrogate.audit import log
from surrogate.audit.redact import redact
from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.errors import Error
from surrogate.model.page import Notice, Site, path_of
from surrogate.model.results.fleet import Event
from surrogate.model.settings import Settings
from surrogate.model.states import EventKind
from surrogate.model.struct import Struct
from surrogate.store import notified, notify_file, state_files, undelivered
from surrogate.verbs.addresses import Outbox

# All times are in seconds.
BURST_GAP = 2.0  # Events that are closer together than this share a notice.
LONGEST_BURST = 10.0  # No event waits longer than this for later ones.
SEEN_WITHIN = 6.0  # Two servers see the same event this close together.
LISTED = 10  # A summary names so many events.
TEXT_CHARS = 300
KEPT = 10  # A browser that comes back from a short sleep can still get so many notices.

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
}


class _Pending(Struct):
    event: Event
    at: float  # This is by the wall clock, which goes on while a laptop sleeps.
    is_standing: bool  # It was so before the first look, and may have had its notice then.


class Notifier:
    def __init__(self, settings: Settings, site: Site | None) -> None:
        """A notify.toml that cannot be used raises here. Later, the last good one stays."""
        self._settings, self._outbox = settings, Outbox(settings, site)
        self._version = state_files.version(notify_file.path(settings))
        self.wishes = notify_file.load(settings)
        self._outbox.check(self.wishes.urls)
        self._pending: list[_Pending] = []
        self.latest: deque[Notice] = deque(maxlen=KEPT)

    def note(self, events: Iterable[Event], is_standing: bool = False) -> None:
        for event in events:
            self._pending = [each for each in self._pending if not _settles(event, each.event)]
            if event.event == EventKind.RESOLVED and event.need and not event.need.id:
                notified.release(self._settings, _id(event._replace(event=EventKind.NEEDS_PERSON)))
            if self._is_wanted(event):
                self._pending.append(_Pending(event, time.time(), is_standing))

    def step(self) -> list[str]:
        """Send what is due. This gives the problems that have come up since the last step."""
        problems = []
        try:
            self._reload()
            self._send(self._take_due())
        except (Error, OSError) as error:
            problems.append(str(error))
        failed = (address for address in self._outbox.ended() if not address.sent)
        return problems + [f"{each.address} gets no notice: {each.problem}" for each in failed]

    def _reload(self) -> None:
        if (version := state_files.version(notify_file.path(self._settings))) != self._version:
            self._version = version
            self.wishes = notify_file.load(self._settings)
            self._outbox.check(self.wishes.urls)

    def _is_wanted(self, event: Event) -> bool:
        if event.event == EventKind.UNDELIVERED:  # `who --needs-person` lists these too.
            return bool({event.event, EventKind.NEEDS_PERSON} & {*self.wishes.on})
        return event.event in self.wishes.on

    def _take_due(self) -> list[_Pending]:
        ripe = time.time() - self.wishes.after
        due = [each for each in self._pending if each.at <= ripe]
        if not due:
            return []
        goes_on = any(due[-1].at < each.at <= due[-1].at + BURST_GAP for each in self._pending)
        may_go_on = time.time() - due[-1].at < BURST_GAP
        if (goes_on or may_go_on) and ripe - due[0].at < LONGEST_BURST:
            return []
        self._pending = [each for each in self._pending if each.at > ripe]
        return [each for each in due if not self._was_dealt_with(each)]

    def _was_dealt_with(self, pending: _Pending) -> bool:
        """No event tells that a failure was dismissed, or that an end was somebody's wish."""
        event = pending.event
        if event.event == EventKind.UNDELIVERED:
            return all(note["id"] != event.id for note in undelivered.oldest_first(self._settings))
        with suppress(Error, OSError):
            return any(
                (record.get("action"), record.get("decision")) == (Action.PRUNE, audit.ALLOW)
                and record.get("target_key") == event._key
                and not record.get("detail")  # A restart says why it prunes, and may have failed.
                for record in log.since(self._settings, pending.at - SEEN_WITHIN)
            )
        return False

    def _send(self, due: Sequence[_Pending]) -> None:
        if not due:
            return
        self.latest.append(self._notice([each.event for each in due]))
        if ours := [each.event for each in due if self.wishes.urls and self._claim(each)]:
            self._outbox.send(self.wishes.urls, self._notice(ours))

    def _claim(self, pending: _Pending) -> bool:
        """An event with no id of its own can come again, and then it is news again."""
        need = pending.event.need
        is_unique = pending.is_standing or bool(need and need.id)
        since = 0.0 if is_unique else pending.at - SEEN_WITHIN
        return notified.claim(self._settings, _id(pending.event), since)

    def _notice(self, events: Sequence[Event]) -> Notice:
        said = [_said(event) if self.wishes.text else "" for event in events]
        first, count = events[0], len({event.alias for event in events})
        notice_id = (
            f"{_id(first)}-{text.digest(first.ts) if not (first.need and first.need.id) else 0:x}"
        )
        path = path_of(first.alias) if count == 1 else "/"
        if len(events) == 1:
            return Notice(id=notice_id, title=_title(first), body=said[0], path=path)
        lines = [
            " — ".join(filter(None, pair)) for pair in zip(map(_title, events), said, strict=True)
        ]
        more = [f"and {len(lines) - LISTED} more"] * (len(lines) > LISTED)
        title = f"{len(events)} events in {first.alias if count == 1 else f'{count} sessions'}"
        return Notice(id=notice_id, title=title, body="\n".join(lines[:LISTED] + more), path=path)


def _settles(later: Event, earlier: Event) -> bool:
    if later.event == EventKind.RESOLVED and earlier.event == EventKind.NEEDS_PERSON:
        return (later._key, later.need) == (earlier._key, earlier.need)
    if later.event == EventKind.TURN_STARTED:
        has_stopped = earlier.event in (EventKind.TURN_FAILED, EventKind.TURN_ENDED)
        return has_stopped and later._origin == earlier._origin
    is_restart = later.event == EventKind.STARTED and later._origin == earlier._origin
    return is_restart and earlier.event in (EventKind.ENDED, EventKind.TURN_FAILED)


def _id(event: Event) -> str:
    """Every process that sees the event comes to the same id."""
    need = event.need
    if need and need.id and event.event == EventKind.NEEDS_PERSON:
        return need.id
    facts = event._key, str(event.event), need and need.detail, event.id, event.reply, event.message
    return f"{text.digest(ascii(facts)):x}"


def _title(event: Event) -> str:
    how = f": {event.need.kind}" if event.need else ""
    code = "" if event.exit_code is None else f" (exit {event.exit_code})"
    return f"{naming.both(event.alias, event.session)} {_WORDS[EventKind(event.event)]}{how}{code}"


def _said(event: Event) -> str:
    said = event.need.detail if event.need else event.message or event.reply or event.command
    return " ".join(text.legible(redact(said or "")).split())[:TEXT_CHARS]
