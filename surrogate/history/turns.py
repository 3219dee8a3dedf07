"""A session's turns with their outcomes, read from its transcripts.

A transcript is read from its end, a few turns at a time, so its length costs no memory.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from surrogate.agents.limits import Cause
from surrogate.agents.transcript_events import (
    ABORT,
    ASSISTANT,
    BEGIN,
    DELEGATE,
    END,
    FAIL,
    LEFT_REPORT,
    REJECT,
    REPORT,
    REST,
    TOOL,
    USER,
    Event,
    time_of,
)
from surrogate.detect import transcript
from surrogate.detect.transcript import Timed, Turn
from surrogate.history import History, conversations
from surrogate.history.conversations import Span, Use
from surrogate.model import sign_in_links, text
from surrogate.model.states import TurnOutcome
from surrogate.system.json_io import Record

LONGEST_GROUP = 2000  # After so many events, a report is taken to have had no subagent's start.

_STOPS = (END, ABORT, REST, FAIL, REJECT)
_NO_SUBAGENT_LEFT = Event(REPORT)
_NEEDLESS_BEFORE = {ASSISTANT: (ASSISTANT, TOOL), TOOL: (TOOL,)}


class PastTurn(NamedTuple):
    """One turn. Its texts may hold secrets, so redact them before they are shown."""

    began: float
    ended: float  # For one that has no end, this is its last sign of work.
    outcome: TurnOutcome
    messages: Sequence[str]  # The first began it, and the others joined it.
    words: str | None  # Its reply, or its failure's words.
    cause: Cause | None = None  # What is known of its failure.

    @property
    def id(self) -> str | None:
        """The id of the message that began it, if that has bookends."""
        return text.bookend_id(self.messages[0])


def newest_first(past: History, since: float = 0.0) -> Iterator[PastTurn]:
    """The turns that went on at `since` or later, one conversation after the other."""
    for span in conversations.spans(past):
        yield from of_span(span, span.records(), since)


def last(past: History) -> PastTurn | None:
    """The turn that began last."""
    lasts = (next(of_span(span, span.records()), None) for span in conversations.spans(past))
    return max(filter(None, lasts), key=lambda turn: turn.began, default=None)


def of_span(span: Span, records: Iterable[Record], since: float = 0.0) -> Iterator[PastTurn]:
    """The turns in these records of a conversation, which come last first. So do the turns."""
    starts = [use.since for use in span.uses[1:]]

    def use_of(timed: Timed) -> Use:
        return span.uses[bisect_right(starts, timed[0])]

    for group in _groups(_events(span, records), since):
        # A turn ends with its agent, whatever the next one adds, unless it runs in a daemon.
        is_split = starts and not span.transcript.reader.goes_on
        parts = [[*part] for _, part in groupby(group, use_of)] if is_split else [group]
        for own, turn in reversed([each for part in parts for each in transcript.turns_in(part)]):
            found = _past_turn(span, use_of(own[0]), own, turn)
            if found.ended >= since or found.outcome == TurnOutcome.UNDER_WAY:
                yield found


def _events(span: Span, records: Iterable[Record]) -> Iterator[Timed]:
    """The events, last first, less the calls and asides that tell nothing of how a turn went."""
    format, earliest = span.transcript.reader, span.since
    theirs = format.subagent_events(span.transcript.path, earliest)
    of_subagents = sorted(each for each in theirs if each[0] <= span.until)
    needless: tuple[str, ...] = ()
    for record in records:
        for event in reversed(transcript.unmasked_events(format, record)):
            if event.kind in needless:
                continue
            if (at := time_of(record)) < earliest:
                return
            while of_subagents and of_subagents[-1][0] >= at:
                yield of_subagents.pop()
            needless = _NEEDLESS_BEFORE.get(event.kind, ())
            yield at, event


def _groups(events: Iterable[Timed], since: float) -> Iterator[list[Timed]]:
    """The events in groups that no turn reaches out of, back to `since`. The last comes first."""
    group: list[Timed] = []  # This has its last event first.
    reports = set[str]()  # These subagents report in the group, and were started before it.
    settled: list[Timed] = []  # After the group, this said that no subagent was left at work.
    for timed in events:
        at, (kind, said, _) = timed
        is_between = kind in _STOPS and group and group[-1][1].kind in (USER, BEGIN)
        if is_between and (not reports or len(group) > LONGEST_GROUP):
            yield [*reversed(group), *settled]
            if at < since:
                return
            settled = [each for each in group if each[1] == _NO_SUBAGENT_LEFT][-1:] or settled
            group, reports = [], set()
        if kind in (REPORT, LEFT_REPORT) and said:
            reports.add(said.partition(" ")[0])
        elif kind == DELEGATE:
            reports.discard(said)
        group.append(timed)
    yield [*reversed(group), *settled]


def _past_turn(span: Span, use: Use, own: Sequence[Timed], turn: Turn) -> PastTurn:
    said = [event.text for _, event in own if event.kind == USER and event.text not in turn.others]
    ended = _time_of_end(own)
    words = turn.failure or turn.reply
    return PastTurn(
        began=own[0][0],
        ended=ended,
        outcome=_outcome(span, use, turn, ended),
        messages=[*map(sign_in_links.masked, said)],
        words=words and sign_in_links.masked(words),
        cause=turn.cause,
    )


def _time_of_end(own: Sequence[Timed]) -> float:
    """When a turn last did anything. What follows it, such as a compaction, is among its events."""
    ended, awaited = own[0][0], set[str]()
    for at, (kind, said, _) in own:
        if kind == BEGIN and not awaited:
            break
        if kind == DELEGATE:
            awaited.add(said)
        elif kind in (REPORT, LEFT_REPORT):
            awaited = awaited - {said.partition(" ")[0]} if said else set()
        if kind not in (BEGIN, REPORT):
            ended = max(ended, at)  # Gemini CLI records a cancelled call late, with its first time.
    return ended


def _outcome(span: Span, use: Use, turn: Turn, ended: float) -> TurnOutcome:
    if turn.failure:
        return TurnOutcome.FAILED
    if turn.aborted and ended >= use.dying:
        return TurnOutcome.CUT_OFF
    if turn.finished and not (turn.has_no_end or turn.awaits_report):
        return TurnOutcome.INTERRUPTED if turn.aborted else TurnOutcome.ANSWERED
    has_stopped = turn.has_no_end or use.rested >= ended or use.is_left
    if goes_on := span.transcript.reader.goes_on:  # Only its death keeps an end off the record.
        if not turn.has_no_end and goes_on(span.transcript.path, ended):
            return TurnOutcome.UNDER_WAY
        return TurnOutcome.UNDER_WAY if use.runs and not has_stopped else TurnOutcome.CUT_OFF
    if has_stopped:
        is_answered = turn.reply and not turn.awaits_report
        return TurnOutcome.ANSWERED if is_answered else TurnOutcome.INTERRUPTED
    return TurnOutcome.UNDER_WAY if use.runs else TurnOutcome.CUT_OFF
