"""Messages that did not arrive. Each is noted, without its text, for a week or until dismissed.

Most never left the queue. `report_unread` finds the others: an agent took them in mid-turn, and
had yet to read them when it ended.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TypedDict

from surrogate import store
from surrogate.agents import profiles
from surrogate.audit import entry as audit
from surrogate.audit import log, timeline
from surrogate.detect import conversation
from surrogate.gateway import delivery
from surrogate.model.actions import Action
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.store import session_state
from surrogate.store.session_state import KnownSession, SessionState, TranscriptHints

KEPT_FOR = 7 * 24 * HOUR
MOST_UNREAD = 100

_CAUSE = "the agent ended before it took this up"
_LOST = "unread", f"{_CAUSE}; send it again, with another key if it had one"
# A daemon goes on with the turn of an agent that has been killed.
_IN_DOUBT = "uncertain", f"{_CAUSE}, but its daemon still may; read first"


class Undelivered(TypedDict):
    id: str
    origin: str
    target: KnownSession
    sender: str  # The sender's alias.
    owners: list[str]
    reason: str
    message: str
    ended: float


_NOTES = store.RecordKind(
    "undelivered",
    Undelivered,
    lifetime=KEPT_FOR,
    is_live=lambda note: time.time() - note["ended"] < KEPT_FOR,
)


def add(settings: Settings, note: Undelivered) -> None:
    _NOTES.write(_NOTES.file(settings, note["id"]), note)


def remove(settings: Settings, message_id: str) -> None:
    _NOTES.file(settings, message_id).unlink(missing_ok=True)


def version(settings: Settings) -> object:
    return store.version(_NOTES.folder(settings))


def oldest_first(settings: Settings) -> list[Undelivered]:
    _NOTES.sweep(settings)
    return sorted(_NOTES.read_all(settings).values(), key=lambda note: note["ended"])


def report_unread(old: Session, state: SessionState) -> list[str]:
    """Log and note each message that an ended agent never read. Returns a warning for each."""
    hints = state.get("remains")
    if not (hints and state.get("message")):
        return []
    has_daemon, warnings = hints["profile"] in profiles.having("daemon.py"), []
    reason, cause = _IN_DOUBT if has_daemon else _LOST
    outcome = delivery.of_unread(may_still_be_read=has_daemon)
    with suppress(OSError, Error):
        for action in _unread(old, hints, conversation.arguments_of(old, state)):
            assert action.id
            sender = audit_log.actor(action.to_dict())
            warnings.append(f"the message id={action.id} from {sender}: {cause}")
            timeline.end_undelivered(old.settings, action.id, reason, cause, outcome)
            note = Undelivered(
                id=action.id,
                origin=session_state.origin(old, state),
                target=session_state.reference(old),
                sender=sender,
                owners=[*filter(None, [action.from_agent])],
                reason=reason,
                message=cause,
                ended=time.time(),
            )
            add(old.settings, note)
    return warnings


def _unread(old: Session, hints: TranscriptHints, arguments: Sequence[str]) -> list[LoggedAction]:
    """The logged messages after the last one in the transcript. An agent reads them in order."""
    profile, found = profiles.named(hints["profile"]), list[LoggedAction]()
    if not (profile.transcript and conversation.has_any_transcript(profile, hints, arguments)):
        return []  # With no transcript to be found, none can be said to lack a message.
    logged = log.since(old.settings, hints["started"])
    to_it = (record for record in logged if record.get("target_key") == old.key)
    actions, _ = timeline.select(timeline.Query(action=Action.TYPE), to_it, MOST_UNREAD)
    for action in reversed(actions):
        is_command = (action.detail or "").startswith("/")
        if action.decision != audit.ALLOW or action.delivery == Delivery.STAGED or is_command:
            continue
        message = conversation.logged_message(action.to_dict(), hints["pid"])
        if message is None:
            continue
        if conversation.holding_after_exit(profile, hints, message, arguments):
            break
        found.insert(0, action)
    return found
