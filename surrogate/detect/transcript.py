"""Reads one conversation's transcript, and tells from its events how a turn went.

A transcript is read from its end, so that its length does not matter.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from surrogate.agents import profiles
from surrogate.agents.interface import TranscriptFormat
from surrogate.agents.limits import Cause
from surrogate.agents.transcript_events import (
    ABORT,
    ASSISTANT,
    BEGIN,
    DELEGATE,
    DROP,
    END,
    FAIL,
    LEFT_REPORT,
    OF_SUBAGENTS,
    REJECT,
    REPORT,
    REST,
    RETRY,
    TOOL,
    USER,
    Event,
    time_of,
)
from surrogate.model import sign_in_links, text
from surrogate.store.session_state import Message
from surrogate.system.json_io import Record, parsed, records_in

CLOCK_SLACK = 5.0

Timed = tuple[float, Event]


class Turn(NamedTuple):
    began: bool = False  # The turn goes on, and the model has said or called something.
    finished: bool = False
    reply: str | None = None
    aborted: bool = False
    failure: str | None = None  # These are the agent's words for an error, or for a rejection.
    cause: Cause | None = None  # What is known of an error.
    rejected: bool = False  # The agent did not take the message.
    # The records do not rule out a retry or more work, so the agent's state has to.
    may_resume: bool = False
    followed: bool = False  # Another turn has begun since.
    has_no_end: bool = False  # No record tells of its end, but the agent has begun another turn.
    guessed: bool = False  # No record tells of it. The screen has only stopped changing.
    # The model has stopped, but a subagent that it started in this turn has yet to report.
    awaits_report: bool = False
    # These messages came during such a wait, and had turns of their own.
    others: tuple[str, ...] = ()

    @property
    def is_cut_short(self) -> bool:
        """Whether a turn that is over was interrupted, or its subagent never reported."""
        return self.aborted or self.awaits_report


class Transcript(NamedTuple):
    format: str
    path: Path

    @property
    def reader(self) -> TranscriptFormat:
        return format_named(self.format)

    def newest_first(self, since: float = 0.0) -> Iterator[Event]:
        return (event for _, event in said_and_done(self._timed_events(since)))

    def turn_of(self, message: Message) -> Turn | None:
        """The turn that took up this message, or None if none has yet."""
        if digest := message.get("digest"):  # An earlier message may have had the same words.
            return self._turn(lambda said: text.digest_of_words(said) == digest, message["sent"])
        since = message["sent"] - CLOCK_SLACK
        return self._turn(lambda said: text.carries(said, message["id"]), since)

    def last_turn(self, since: float = 0.0) -> Turn | None:
        return self._turn(lambda said: True, since)

    def has_new_turn(self, since: float) -> bool:
        """Whether a message from then on has begun a turn, and has not joined one."""
        has_message = False
        for at, event in self._timed_events(0):
            if has_message and event.kind in (END, ABORT, FAIL):
                return True
            if at < since and event.kind in (USER, TOOL, END, ABORT, FAIL):
                return False
            has_message = event.kind == USER or (has_message and event.kind != TOOL)
        return has_message

    def has_message(self, texts: Sequence[str], since: float) -> bool:
        wanted = {text.squeezed(each) for each in texts} | {text.squeezed("".join(texts))}
        return bool(texts) and self._turn(lambda s: text.squeezed(s) in wanted, since) is not None

    def since(self, when: float) -> list[Timed]:
        """The events from then on, oldest first, each with the time of its record."""
        return self.with_subagents([*self._timed_events(when)][::-1], when)

    def messages(self, since: float, only_bookended: bool) -> Iterator[tuple[float, str]]:
        """The messages from then on, each with its time, the last first."""
        if only_bookended and self.path.is_file():  # Few of its lines then need to be parsed.
            records = records_in(self.path, text.OPENING.encode())
        else:
            records = self.reader.records(self.path)
        for record in records:
            if found := [each.text for each in events(self.format, record) if each.kind == USER]:
                if (at := time_of(record)) < since:
                    return
                yield from ((at, said) for said in reversed(found))

    def first_message(self) -> tuple[float, str]:
        """Its time and its text, or 0 and "" if there is none."""
        if not self.path.is_file():
            return min(self.messages(0.0, only_bookended=False), default=(0.0, ""))
        with self.path.open("rb") as file:
            for record in filter(None, map(parsed, file)):
                for kind, said, _ in events(self.format, record):
                    if kind == USER:
                        return time_of(record), said
        return 0.0, ""

    def was_in_turn(self, when: float) -> bool:
        earlier = (event.kind for at, event in self._timed_events(0) if at <= when)
        return next(earlier, END) in (BEGIN, USER, ASSISTANT, TOOL, RETRY, DELEGATE)

    def last_message_time(self) -> float:
        times = (at for at, event in self._timed_events(0) if event.kind == USER)
        return next(times, float("inf"))

    def last_words(self) -> str | None:
        """The latest thing that the agent said, even in mid-turn. That may be an error."""
        said = (e.text for e in self.newest_first() if e.kind in (ASSISTANT, FAIL))
        return next(said, None)

    def began_before(self, when: float) -> bool:
        return any(time_of(record) < when for record in self.reader.records(self.path))

    def version(self) -> tuple[float, int]:
        return self.reader.version(self.path)

    def _turn(self, is_its_message: Callable[[str], bool], since: float) -> Turn | None:
        later: list[Timed] = []
        for at, event in self._timed_events(since):
            is_rejected = bool(later) and later[-1][1].kind == REJECT
            if event.kind == USER and is_its_message(event.text):
                return after_message(e for _, e in self.with_subagents(later[::-1], at))
            if is_rejected:  # Another message's rejection is no part of this turn.
                later.pop()
            else:
                later.append((at, event))
        return None

    def with_subagents(self, own: list[Timed], since: float) -> list[Timed]:
        """Add what only the subagents' own records tell. It takes a tool call to start one."""
        if not any(event.kind == TOOL for _, event in own):
            return own
        theirs = sorted(self.reader.subagent_events(self.path, since))
        masked = ((at, _masked(event)) for at, event in theirs)
        return [*heapq.merge(own, masked, key=lambda timed: timed[0])]

    def _timed_events(self, since: float) -> Iterator[Timed]:
        return timed_events(self.format, self.reader.records(self.path), since)


def timed_events(format: str, records: Iterable[Record], since: float) -> Iterator[Timed]:
    """The events of these records from `since` on. Both come last first."""
    for record in records:
        if found := events(format, record):
            if (at := time_of(record)) < since:
                return
            yield from ((at, event) for event in reversed(found))


def said_and_done(last_first: Iterator[Timed]) -> Iterator[Timed]:
    """The events that a reader sees. A message that the agent rejected is none of those."""
    for at, event in last_first:
        if event.kind == REJECT:
            next(last_first, None)
        elif event.kind != BEGIN and event.kind not in OF_SUBAGENTS:
            yield at, event


def events(format: str, record: Record) -> list[Event]:
    """Translate a record into events, with any link for signing in masked."""
    return [*map(_masked, unmasked_events(format_named(format), record))]


def _masked(event: Event) -> Event:
    return Event(event.kind, sign_in_links.masked(event.text), event.cause)


def unmasked_events(format: TranscriptFormat, record: Record) -> list[Event]:
    try:
        return [each for each in format.events(record) if isinstance(each.text, str)]
    except (AttributeError, KeyError, TypeError):
        return []  # The record is of another type, or a newer agent has changed its shape.


def format_named(name: str) -> TranscriptFormat:
    format = profiles.transcript_format(name)
    assert format, f"a profile names the transcript {name!r}, but that folder has no transcript.py"
    return format


def turns_in(read: Sequence[Timed]) -> Iterator[tuple[Sequence[Timed], Turn]]:
    """Each turn in these events, which are oldest first, with its part of them."""
    joined = set[int]()  # The messages in these places have joined a turn, and so begin none.
    for start, (_, event) in enumerate(read):
        if event.kind != USER or start in joined:
            continue
        places = iter(range(start + 1, len(read)))
        turn = after_message(read[place][1] for place in places)
        # What `after_message` has read belongs to this turn, but for a message that follows it.
        end = next(places, len(read))
        end -= turn.followed and read[end - 1][1].kind == USER
        joined |= {place for place in range(start, end) if read[place][1].text not in turn.others}
        yield read[start:end], turn


def after_message(events: Iterable[Event]) -> Turn:
    """The turn that these events make up. They follow its message, oldest first."""
    progress = _Progress()
    for kind, said, cause in events:
        if kind == USER and progress.turn.finished and not progress.is_waiting:
            return progress.result()._replace(may_resume=False, followed=True)
        if progress.is_over:
            continue
        if kind == REJECT and not progress.is_in_other_turn:
            return Turn(finished=True, failure=said, rejected=True)
        progress.add(kind, said, cause)
    return progress.result()


class _Progress:
    """A turn, as far as its events have been read."""

    def __init__(self) -> None:
        self.turn = Turn()
        self.is_in_other_turn = False  # Another message has come while this turn waits.
        self._settled, self._latest = list[str](), list[str]()  # These are the parts of its reply.
        self._subagents = set[str]()  # The turn has started these, and awaits their reports.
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

    def add(self, kind: str, said: str, cause: Cause | None) -> None:
        if kind == BEGIN:
            if not self.turn.finished:
                reply = self.turn.reply
                self.turn = Turn(finished=True, reply=reply, aborted=not reply, has_no_end=True)
        elif kind == REPORT:
            self._take_report(said)
        elif kind == LEFT_REPORT:
            self._keep_report(said)
        elif kind == USER and self.is_waiting:
            self.is_in_other_turn = True
            self._others.append(said)
        elif self.is_in_other_turn or kind in (USER, DROP):
            return  # A message in mid-turn only steers it.
        elif kind == DELEGATE:
            self._subagents.add(said)
        else:
            if kind == ASSISTANT:
                self._latest = [said]
            elif kind == REST:
                # The model took this for its answer, so it stays if the agent makes it go on.
                self._settled, self._latest = [*self._settled, *self._latest], []
            reply = "\n\n".join([*self._settled, *self._latest])
            self.turn = _with(self.turn, kind, said, reply or None, cause)

    def _take_report(self, subagent: str) -> None:
        """Note a report that wakes the model. With no id, no subagent is left at work."""
        if subagent in self._subagents and self.is_waiting:
            # What the model has said so far was only that it would report back.
            self.turn, self._settled, self._latest = Turn(began=True), [], []
            self.is_in_other_turn = False
        self._subagents = self._subagents - {subagent} if subagent else set()

    def _keep_report(self, said: str) -> None:
        """Add a report that the model will not answer to the reply."""
        subagent, _, words = said.partition(" ")
        if subagent in self._subagents and self.is_waiting and self.turn.failure is None:
            reply = "\n\n".join(filter(None, [self.turn.reply, words]))
            self.turn = self.turn._replace(reply=reply)
        self._subagents.discard(subagent)


def _with(turn: Turn, kind: str, said: str, reply: str | None, cause: Cause | None) -> Turn:
    """The turn after one more event."""
    if kind == FAIL:
        words = said or "an error with no message"
        return Turn(finished=True, failure=words, cause=cause, may_resume=True)
    if kind == END and turn.failure:
        return turn._replace(may_resume=False)
    if kind in (END, ABORT, REST):
        aborted, may_resume = kind == ABORT, kind == REST
        return Turn(finished=True, reply=reply, aborted=aborted, may_resume=may_resume)
    # A tool call leaves no reply: what the model said before it was only an aside.
    return Turn(began=True, reply=reply if kind == ASSISTANT else None)
