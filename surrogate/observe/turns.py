"""How a turn went, from the events that follow its message in a transcript."""

from collections.abc import Iterable

from surrogate.agents import records
from surrogate.agents.records import Event
from surrogate.model.struct import Struct


class Turn(Struct):
    began: bool = False  # The turn goes on, and the model has said or called something.
    finished: bool = False
    reply: str | None = None
    aborted: bool = False
    failure: str | None = None  # These are the agent's words for an error, or for a rejection.
    rejected: bool = False  # The agent did not take the message.
    # The records do not rule out a retry or more work, so the agent's state has to.
    may_resume: bool = False
    followed: bool = False  # Another turn has begun since.


def after_message(events: Iterable[Event]) -> Turn:
    """`events` come in the order in which they happened."""
    turn, settled, latest = Turn(), list[str](), list[str]()
    for kind, said in events:
        is_over = turn.finished and not turn.may_resume
        if kind == records.USER and turn.finished:
            return turn._replace(may_resume=False, followed=True)
        if is_over or kind in (records.USER, records.DROP):  # A message in mid-turn steers it.
            continue
        if kind == records.REJECT:
            return Turn(finished=True, failure=said, rejected=True)
        if kind == records.ASSISTANT:
            latest = [said]
        elif kind == records.REST:
            # The model took this for its answer, so it stays if the agent makes it go on.
            settled, latest = [*settled, *latest], []
        turn = _with(turn, kind, said, "\n\n".join([*settled, *latest]) or None)
    return turn


def _with(turn: Turn, kind: str, said: str, reply: str | None) -> Turn:
    if kind == records.FAIL:
        return Turn(finished=True, failure=said or "an error with no message", may_resume=True)
    if kind == records.END and turn.failure:
        return turn._replace(may_resume=False)
    if kind in (records.END, records.ABORT, records.REST):
        aborted, may_resume = kind == records.ABORT, kind == records.REST
        return Turn(finished=True, reply=reply, aborted=aborted, may_resume=may_resume)
    # A tool call leaves no reply: what the model said before it was only an aside.
    return Turn(began=True, reply=reply if kind == records.ASSISTANT else None)
