"""How a turn went, from the events that follow its message in a transcript."""

from collections.abc import Iterable
from typing import NamedTuple

from surrogate.agents import transcript_events
from surrogate.agents.transcript_events import Event


class Turn(NamedTuple):
    began: bool = False  # The turn goes on, and the model has said or called something.
    finished: bool = False
    reply: str | None = None
    aborted: bool = False
    failure: str | None = None  # These are the agent's words for an error, or for a rejection.
    rejected: bool = False  # The agent did not take the message.
    # The records do not rule out a retry or more work, so the agent's state has to.
    may_resume: bool = False
    followed: bool = False  # Another turn has begun since.
    guessed: bool = False  # No record tells of it. The screen has only stopped changing.
    # The model has stopped, but a subagent that it started in this turn has yet to report.
    awaits_report: bool = False
    # These messages came during such a wait, and had turns of their own.
    others: tuple[str, ...] = ()

    @property
    def is_cut_short(self) -> bool:
        """For a turn that is over: whether it was interrupted, or its subagent never reported."""
        return self.aborted or self.awaits_report


def after_message(events: Iterable[Event]) -> Turn:
    """`events` come in the order in which they happened."""
    progress = _Progress()
    for kind, said in events:
        if kind == transcript_events.USER and progress.turn.finished and not progress.is_waiting:
            return progress.result()._replace(may_resume=False, followed=True)
        if progress.is_over:
            continue
        if kind == transcript_events.REJECT and not progress.is_in_other_turn:
            return Turn(finished=True, failure=said, rejected=True)
        progress.add(kind, said)
    return progress.result()


class _Progress:
    """A turn, as far as its events have been read."""

    def __init__(self) -> None:
        self.turn = Turn()
        self.is_in_other_turn = False  # Another message has come while this turn waits.
        self._settled, self._latest = list[str](), list[str]()  # These are the parts of its reply.
        self._subagents = set[str]()  # It has started these, and they have yet to report.
        self._others = list[str]()

    @property
    def is_waiting(self) -> bool:
        return bool(self._subagents) and self.turn.finished and not self.turn.aborted

    @property
    def is_over(self) -> bool:
        return self.turn.finished and not (self.turn.may_resume or self.is_waiting)

    def result(self) -> Turn:
        turn = self.turn._replace(others=tuple(self._others))
        if self.is_waiting:
            return turn._replace(may_resume=True, awaits_report=True)
        return turn._replace(may_resume=False, followed=True) if self.is_in_other_turn else turn

    def add(self, kind: str, said: str) -> None:
        if kind == transcript_events.REPORT:
            self._take_report(said)
        elif kind == transcript_events.LEFT_REPORT:
            self._keep_report(said)
        elif kind == transcript_events.USER and self.is_waiting:
            self.is_in_other_turn = True
            self._others.append(said)
        elif self.is_in_other_turn or kind in (transcript_events.USER, transcript_events.DROP):
            return  # A message in mid-turn only steers it.
        elif kind == transcript_events.DELEGATE:
            self._subagents.add(said)
        else:
            if kind == transcript_events.ASSISTANT:
                self._latest = [said]
            elif kind == transcript_events.REST:
                # The model took this for its answer, so it stays if the agent makes it go on.
                self._settled, self._latest = [*self._settled, *self._latest], []
            reply = "\n\n".join([*self._settled, *self._latest])
            self.turn = _with(self.turn, kind, said, reply or None)

    def _take_report(self, subagent: str) -> None:
        if subagent in self._subagents and self.is_waiting:
            # What the model has said so far was only that it would report back.
            self.turn, self._settled, self._latest = Turn(began=True), [], []
            self.is_in_other_turn = False
        self._subagents = self._subagents - {subagent} if subagent else set()

    def _keep_report(self, said: str) -> None:
        """The model will not answer this report, so it becomes part of the reply."""
        subagent, _, words = said.partition(" ")
        if subagent in self._subagents and self.is_waiting and self.turn.failure is None:
            reply = "\n\n".join(filter(None, [self.turn.reply, words]))
            self.turn = self.turn._replace(reply=reply)
        self._subagents.discard(subagent)


def _with(turn: Turn, kind: str, said: str, reply: str | None) -> Turn:
    if kind == transcript_events.FAIL:
        return Turn(finished=True, failure=said or "an error with no message", may_resume=True)
    if kind == transcript_events.END and turn.failure:
        return turn._replace(may_resume=False)
    if kind in (transcript_events.END, transcript_events.ABORT, transcript_events.REST):
        aborted, may_resume = kind == transcript_events.ABORT, kind == transcript_events.REST
        return Turn(finished=True, reply=reply, aborted=aborted, may_resume=may_resume)
    # A tool call leaves no reply: what the model said before it was only an aside.
    return Turn(began=True, reply=reply if kind == transcript_events.ASSISTANT else None)
