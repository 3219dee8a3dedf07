"""How events read as a notice, and the id by which every process knows the same event."""

from collections.abc import Sequence

from surrogate.audit import wrapped_secrets
from surrogate.audit.redact import redact
from surrogate.hosts import naming
from surrogate.model import text
from surrogate.model.results.fleet import Event
from surrogate.model.states import EventKind
from surrogate.model.views import Notice, path_of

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


def of(events: Sequence[Event], with_text: bool) -> Notice:
    first, count = events[0], len({event.alias for event in events})
    notice_id = own_id(first) or f"{id_of(first)}-{first.ts}"
    path = path_of(first.alias) if count == 1 else "/"
    if len(events) == 1:
        body = _said(first) if with_text else ""
        return Notice(id=notice_id, title=_title(first), body=body, path=path)
    pairs = ((_title(event), _said(event) if with_text else "") for event in events[:LISTED])
    lines = [" — ".join(filter(None, pair)) for pair in pairs]
    lines += [f"and {len(events) - LISTED} more"] * (len(events) > LISTED)
    where = naming.both(first.alias, first.session) if count == 1 else f"{count} sessions"
    title = f"{len(events)} events in {where}"
    return Notice(id=notice_id, title=title, body="\n".join(lines), path=path)


def own_id(event: Event) -> str | None:
    """That of its dialog, handoff or lost message. No later event has the same."""
    if event.event == EventKind.NEEDS_PERSON and event.need:
        return event.need.id
    return event.id if event.event == EventKind.UNDELIVERED else None


def id_of(event: Event) -> str:
    facts = event._key, str(event.event), _said(event)
    return own_id(event) or f"{text.digest(ascii(facts)):x}"


def _title(event: Event) -> str:
    how = f": {event.need.kind}" if event.need else ""
    code = "" if event.exit_code is None else f" (exit {event.exit_code})"
    return f"{naming.both(event.alias, event.session)} {_WORDS[EventKind(event.event)]}{how}{code}"


def _said(event: Event) -> str:
    said = event.need.detail if event.need else event.message or event.reply or event.command
    return " ".join(text.legible(redact(wrapped_secrets.masked(said or ""))).split())[:TEXT_CHARS]
