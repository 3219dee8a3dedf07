"""A session's dialogs: how long each stood, and who answered it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surrogate.audit import entry as audit
from surrogate.history import History
from surrogate.model.actions import Action
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction


class PastDialog(NamedTuple):
    """One dialog. Its texts are masked."""

    opened: float | None  # Each of these two is None if nobody saw that.
    closed: float | None
    asked: str  # This is its command, or else its question.
    choice: str | None
    is_approval: bool  # The answer let a tool call go ahead.
    by: str | None  # One of `Answerer`.
    actor: str | None  # The alias of the session that answered.
    id: str | None  # The answer's id in the audit log.


def oldest_first(past: History, logged: Sequence[LoggedAction]) -> Iterator[PastDialog]:
    """The session's dialogs. `logged` has the log's actions on it in the time that is wanted."""
    for action in logged:
        if (action.action, action.decision) == (Action.ANSWER, audit.ALLOW):
            closed = audit_log.moment(action.ts)
            yield PastDialog(
                opened=None,
                closed=closed.timestamp() if closed else None,
                asked=action.command or action.asked or "",
                choice=action.choice,
                is_approval=True,
                by=action.actor_kind or action.via,
                actor=action.actor_alias or None,
                id=action.id,
            )


def blocked_seconds(dialogs: Sequence[PastDialog], since: float) -> float | None:
    """The time from `since` on for which any of these stood, or None if that is not known."""
    times = [(each.opened, each.closed) for each in dialogs]
    if any(None in pair for pair in times):
        return None
    return sum(closed - max(opened, since) for opened, closed in times if opened and closed)
