"""Writing an action to the audit log, with its secrets redacted.

An action has one record for each decision about it, and all of them share its id.
"""

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from surrogate.audit.redact import redact
from surrogate.model import keys
from surrogate.model.caller import Caller, Context
from surrogate.model.session import Session
from surrogate.model.settings import DEFAULT_SERVER
from surrogate.system import paths

ATTEMPT, ALLOW, FAIL, DENY = "attempt", "allow", "fail", "deny"
RESULT = "result"  # The record says how a command from `run` or `new` ended.
QUEUED = "queued"  # Nothing was typed, and the message waits for a courier.
REPEATED = "repeated"  # The reason given for a remote call that was a repeat, and did nothing.

_FREE_TEXT = {"detail", "intent_reason", "message", "dialog", "choice", "asked", "command", "paths"}


def new_id() -> str:
    return os.urandom(6).hex()


def id_for(caller: Caller) -> str:
    """The id for a new action. A remote caller brings its own, so both machines' logs agree."""
    return (caller.incoming and caller.incoming.take_id()) or new_id()


def keys_as_logged(words: Sequence[str], data: bytes) -> str:
    """The keys' names for the log. If they spell a secret, it gives that text, to be redacted."""
    spelled = keys.line_after("", data)
    return " ".join(words) if redact(spelled) == spelled else spelled


class Entry(NamedTuple):
    """What all records of one action have in common."""

    context: Context
    id: str
    action: str
    target: Session | None
    actor: Session | None
    detail: str = ""
    intent: str = ""
    rights: Mapping[str, str] = MappingProxyType({})  # The actor's kind, front end and agent.

    def write(self, decision: str, reason: str = "", **more: Any) -> None:
        """Append a record of this action to the log. Raises Failed if that cannot be done."""
        from surrogate.audit import log  # Calls that only read do without it.

        target, actor, (caller, settings) = self.target, self.actor, self.context
        record: dict[str, Any] = {
            "id": self.id,
            "action": self.action,
            "decision": decision,
            "session": target.name if target else "",
            "target_alias": target.alias if target else "",
            "host": target.host if target else "",
            "target_key": target.key if target else "",
            "actor_session": actor.name if actor else "",
            "actor_alias": actor.alias if actor else "",
            "actor_key": actor.key if actor else "",
            **_server("server", target),
            **_server("actor_server", actor),
            "detail": self.detail,
            "reason": reason,
            "work_id": settings.work_id,
            "intent_reason": self.intent or settings.reason,
            "repo": (caller.folder and paths.git_root(caller.folder)) or "",
            **self.rights,
            **more,
        }
        record = {key: _storable(key, value) for key, value in record.items()}
        log.append(settings, record)
        if caller.incoming:
            caller.incoming.on_record(record)


def _server(key: str, session: Session | None) -> dict[str, str]:
    return {key: session.server} if session and session.server not in ("", DEFAULT_SERVER) else {}


def _storable(key: str, value: object) -> object:
    if isinstance(value, list):
        return [_storable(key, each) for each in value]
    if not isinstance(value, str):
        return value
    text = value.encode(errors="backslashreplace").decode()  # Names need not be UTF-8.
    return redact(text) if key in _FREE_TEXT else text
