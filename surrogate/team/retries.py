"""Has an agent go on after a turn that failed for a passing cause, if its session asks for that.

A retry is a message that is held until its time. It is needed only while that very failure is the
last thing to have happened, which the watcher asks at each change and its courier once more.
Like any message, it waits while a menu is open, so it never chooses in one.
"""

import time
from typing import NamedTuple, TypedDict

from surrogate import hosts, queue, store
from surrogate.agents.limits import Cause
from surrogate.detect import conversation
from surrogate.detect.observation import Observation
from surrogate.detect.state import observe
from surrogate.gateway.guards.call import Call
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.durations import HOUR
from surrogate.model.errors import Refused
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import Kind, Status
from surrogate.queue import blockers, enqueue
from surrogate.queue.message import PendingMessage
from surrogate.store import session_state
from surrogate.store.session_state import SessionState
from surrogate.team import messages

# All times are in seconds.
BACKOFFS = (15.0, 60.0, 240.0, 960.0, 3840.0)  # There are as many retries in a row as these.
AFTER_RESET = 3.0  # The provider's clock may be behind by this much.
LIFETIME = 7 * 24 * HOUR  # It waits out a pause or a menu for as long as any message may.

GO_ON = (
    "Your last turn failed for a passing cause, such as a usage limit or an outage. Some of the"
    " work may be done. Check what is already done, do none of that again, and finish the task."
)


class Series(NamedTuple):
    """Failures in a row, with only retries between them."""

    id: str
    at: float | None  # When the last one's retry is due. None if it gets none.


class _Record(TypedDict):
    """A session's series. It is written before its retry is queued, and again after that."""

    first: float  # When the first turn began.
    retries: int  # So many have gone to the agent.
    began: float  # When the last turn that failed began.
    failed: float
    at: float | None
    is_settled: bool  # The retry has been queued, or there is none to queue.


_RECORDS = store.RecordKind("retries", _Record, lifetime=60 * 24 * HOUR, sweeps_every=24 * HOUR)


class _LastTurn(NamedTuple):
    began: float
    said: str
    cause: Cause | None  # It has failed for this.

    @property
    def is_retry(self) -> bool:
        return text.squeezed(GO_ON) in text.squeezed(self.said)


def series(settings: Settings, origin: str) -> Series | None:
    """The session's series as of the last `step`. It outlasts a retry that has ended well."""
    record = _RECORDS.read_if_whole(_RECORDS.file(settings, origin))
    return Series(f"{origin} {record['first']}", record["at"]) if record else None


def step(context: Context, session: Session, seen: Observation) -> None:
    """Queue the retry that this look calls for, and call off a needless one. It can be repeated."""
    settings, state = context.settings, session_state.load(session)
    origin = session_state.origin(session, state)
    last = _last_turn(seen, state) if session_state.has_retry(state) else None
    if last and last.cause and _has_draft(seen):  # That may have been the message of this turn.
        seen = observe(session)
    is_pending = False
    for file, message in queue.retries(settings, origin):
        if objection := _objection(_failure_of(message), last, seen, state):
            enqueue.withdraw(PendingMessage(context, file, message), objection)
        else:
            is_pending = True
    file = _RECORDS.file(settings, origin)
    if not session_state.has_retry(state):
        file.unlink(missing_ok=True)
    if not last or (last.cause and seen.status == Status.RUNNING):  # It may try again by itself.
        return
    earlier = _RECORDS.read_if_whole(file)
    if not (record := _next_record(earlier, last, seen, state)):
        file.unlink(missing_ok=True)
    elif not record["is_settled"]:
        _RECORDS.write(file, record)
        if record["at"] is not None and not is_pending:
            record["at"] = _queue(context, session, record["failed"], record["at"])
        _RECORDS.write(file, {**record, "is_settled": True})
        _RECORDS.sweep(settings)


def recheck(pending: PendingMessage, call: Call) -> None:
    """Raise Needless unless the failure that the message is for still stands."""
    last = _last_turn(call.seen, call.state)
    if objection := _objection(_failure_of(pending.message), last, call.seen, call.state):
        raise blockers.Needless(objection)
    if not last:
        raise blockers.Needless("the agent is in another conversation")


def goes_first(call: Call) -> bool:
    """Whether the session's messages wait for a retry, which the watcher may have yet to queue."""
    settings, seen, state = call.settings, call.seen, call.state
    if not ((last := _last_turn(seen, state)) and last.cause):
        return False
    earlier = _RECORDS.read_if_whole(_RECORDS.file(settings, call.origin))
    if not (record := _next_record(earlier, last, seen, state)):
        return False
    at = queue.retry_at(settings, call.origin) if record["is_settled"] else record["at"]
    folder = queue.folder(settings, call.origin)
    return at is not None and queue.yields_to_retry(folder, record["failed"])


def _failure_of(message: queue.Queued) -> float:
    return float((queue.facts_of(message, queue.RETRY) or {}).get("failed", 0))


def _last_turn(seen: Observation, state: SessionState) -> _LastTurn | None:
    """The last turn of the conversation on show. None if this look cannot tell of one."""
    if not (shown := conversation.on_show(seen, state.get("message"))):
        return None
    began, said = next(shown.messages(0.0, only_bookended=False), (0.0, ""))
    # A message that comes meanwhile must not lend its turn to this one.
    if not (turn := shown.last_turn()) or shown.last_message_time() != began:
        return None
    return _LastTurn(began, said, turn.cause and turn.cause.for_process(seen.program.pid))


def _objection(
    failed: float, last: _LastTurn | None, seen: Observation, state: SessionState
) -> str | None:
    """Why the failure at this time needs no retry, if this look shows that."""
    if not session_state.has_retry(state):
        return "retries were turned off"
    if seen.status == Status.ENDED or seen.kind == Kind.SHELL:
        return "the agent has ended"
    if last and not (last.cause and last.cause.written == failed):
        return "the agent has gone on without it"
    # A courier's own text is in the box only once its message can no longer be called off.
    if _has_draft(seen) or (state.get("last_input") or 0) > failed:
        return "the session has had other input"
    return None


def _has_draft(seen: Observation) -> bool:
    return bool(seen.status == Status.IDLE and seen.box and seen.box.text)


def _next_record(
    earlier: _Record | None, last: _LastTurn, seen: Observation, state: SessionState
) -> _Record | None:
    """The series after this turn. None if there is none."""
    if not (earlier and (last.is_retry or last.began == earlier["began"])):
        earlier = None
    if not (cause := last.cause) or (earlier and earlier["failed"] == cause.written):
        return earlier
    if not cause.is_passing or _objection(cause.written, last, seen, state):
        return None
    # An agent that tries again by itself can fail more than once in a turn.
    retries = earlier["retries"] + (last.began != earlier["began"]) if earlier else 0
    return _Record(
        first=earlier["first"] if earlier else last.began,
        retries=retries,
        began=last.began,
        failed=cause.written,
        at=_due(cause, retries),
        is_settled=False,
    )


def _due(cause: Cause, retries: int) -> float | None:
    if retries >= len(BACKOFFS):
        return None
    if cause.reset is not None and cause.reset > cause.written:
        return cause.reset + AFTER_RESET
    return min(cause.written, time.time()) + BACKOFFS[retries]


def _queue(context: Context, session: Session, failed: float, at: float) -> float | None:
    """Queue the retry, and give its time. None if a guard forbids it, which the log tells."""
    listed = hosts.sessions(context.settings)
    asked = queue.Recheck(kind=queue.RETRY, facts={"failed": failed})
    try:
        messages.send(context, session, listed, GO_ON, asked, after=at, lifetime=LIFETIME)
    except Refused as refusal:
        if not blockers.is_final(refusal):
            raise
        return None
    return at
