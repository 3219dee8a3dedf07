"""Messages that an agent took in mid-turn and still held, only in its memory, when it ended.

Queued messages that did not arrive. Each is kept until it is dismissed, without its text.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.agents import folders
from surrogate.agents import profile as profiles
from surrogate.audit import entry as audit
from surrogate.audit import log, timeline
from surrogate.detect import conversation
from surrogate.model.actions import Action
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery
from surrogate.store import session_state
from surrogate.store.session_state import KnownSession, Memory, Remains

VERSION = 1
KEPT_FOR = 7 * 24 * HOUR


MOST_UNREAD = 100

_CAUSE = "the agent ended before it took this up"
_LOST = "unread", f"{_CAUSE}; send it again, with another key if it had one", Delivery.REJECTED
# A daemon goes on with the turn of an agent that has been killed.
_IN_DOUBT = "uncertain", f"{_CAUSE}, but its daemon still may; read first", Delivery.UNCONFIRMED


class Undelivered(TypedDict):
    v: NotRequired[int]
    id: str
    origin: str
    target: KnownSession
    sender: str  # This is its alias.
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
    _NOTES.write(_file(settings, note["id"]), note)


def remove(settings: Settings, message_id: str) -> None:
    _file(settings, message_id).unlink(missing_ok=True)


def version(settings: Settings) -> object:
    return store.version(_folder(settings))


def oldest_first(settings: Settings) -> list[Undelivered]:
    kept = []
    for file, note in store.read_each(_folder(settings).glob("*.json"), Undelivered):
        if note and time.time() - note["ended"] < KEPT_FOR:
            kept.append(note)
        elif note:
            with suppress(OSError):
                file.unlink()
    return sorted(kept, key=lambda note: note["ended"])


def _file(settings: Settings, message_id: str) -> Path:
    return _folder(settings) / f"{message_id}.json"


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "undelivered"


def report_unread(old: Session, remembered: Memory) -> list[str]:
    """Log each as undelivered, and tell a person. This gives a warning for each."""
    remains = remembered.get("remains")
    if not (remains and remembered.get("message")):
        return []
    has_daemon, warnings = remains["profile"] in folders.having("daemon.py"), []
    reason, cause, delivery = _IN_DOUBT if has_daemon else _LOST
    with suppress(OSError, Error):
        for action in _unread(old, remains, conversation.arguments_of(old, remembered)):
            assert action.id
            sender = audit_log.actor(action.to_dict())
            warnings.append(f"the message id={action.id} from {sender}: {cause}")
            timeline.end_undelivered(old.settings, action.id, reason, cause, delivery)
            note = Undelivered(
                id=action.id,
                origin=session_state.origin(old, remembered),
                target=session_state.reference(old),
                sender=sender,
                owners=[*filter(None, [action.from_agent])],
                reason=reason,
                message=cause,
                ended=time.time(),
            )
            add(old.settings, note)
    return warnings


def _unread(old: Session, remains: Remains, arguments: Sequence[str]) -> list[LoggedAction]:
    """An agent takes messages up in order, so these are the ones after the last that it has."""
    profile, found = profiles.named(remains["profile"]), list[LoggedAction]()
    if not (profile.transcript and conversation.has_any_transcript(profile, remains, arguments)):
        return []  # With no transcript to be found, none can be said to lack a message.
    logged = log.since(old.settings, remains["started"])
    to_it = (record for record in logged if record.get("target_key") == old.key)
    actions, _ = timeline.select(timeline.Query(action=Action.TYPE), to_it, MOST_UNREAD)
    for action in reversed(actions):
        is_command = (action.detail or "").startswith("/")
        if action.decision != audit.ALLOW or action.delivery == Delivery.STAGED or is_command:
            continue
        message = conversation.logged_message(action.to_dict(), remains["pid"])
        if message is None:
            continue
        if conversation.left_holding(profile, remains, message, arguments):
            break
        found.insert(0, action)
    return found
