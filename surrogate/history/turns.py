"""A session's turns with their outcomes, read from its transcripts.

A transcript is read from its end, a few turns at a time, so its length costs no memory.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from surrogate.agents.transcript_events import (
    ABORT,
    DELEGATE,
    DROP,
    END,
    FAIL,
    REJECT,
    REPORT,
    REST,
    USER,
    time_of,
)
from surrogate.detect import transcript
from surrogate.detect.transcript import Timed, Turn
from surrogate.history import History, conversations
from surrogate.history.conversations import Span
from surrogate.model import text
from surrogate.model.states import TurnOutcome
from surrogate.system.json_io import Record

LONGEST_GROUP = 2000  # After so many events, a report is taken to have had no subagent's start.

_STOPS = (END, ABORT, REST, FAIL, REJECT, DROP)


class PastTurn(NamedTuple):
    """One turn. Its texts are as the transcript has them, so mask them before they are shown."""

    began: float
    ended: float  # For one that has no end, this is its last sign of work.
    outcome: TurnOutcome
    messages: Sequence[str]  # The first began it, and the others joined it.
    words: str | None  # Its reply, or its failure's words.

    @property
    def id(self) -> str | None:
        """The id of the message that began it, if that has bookends."""
        return text.bookend_id(self.messages[0])


def newest_first(past: History, since: float = 0.0) -> Iterator[PastTurn]:
    """The turns that went on at `since` or later, one conversation after the other."""
    for span in conversations.spans(past):
        yield from of_span(span, span.records(), since)


def last(past: History) -> PastTurn | None:
    lasts = (next(of_span(span, span.records()), None) for span in conversations.spans(past))
    return max(filter(None, lasts), key=lambda turn: turn.began, default=None)


def of_span(span: Span, records: Iterable[Record], since: float = 0.0) -> Iterator[PastTurn]:
    """The turns in these records of a conversation, which come last first. So do the turns."""
    is_open = span.is_open
    for group in _groups(span, records):
        if group[-1][0] < since and not is_open:
            return
        edges = [-math.inf, *span.restarts, math.inf]
        found = [
            _past_turn(part, turn, is_open and end == math.inf)
            for start, end in pairwise(edges)
            for part, turn in transcript.turns_in([e for e in group if start <= e[0] < end])
        ]
        for turn in reversed(found):
            if turn.ended >= since or turn.outcome == TurnOutcome.UNDER_WAY:
                yield turn
        is_open = False


def _groups(span: Span, records: Iterable[Record]) -> Iterator[list[Timed]]:
    """The events in groups that no turn reaches out of. The last group comes first."""
    group: list[Timed] = []  # This has its last event first.
    reports = set[str]()  # These subagents report in the group, and were started before it.
    for record in records:
        if not (found := transcript.events(span.transcript.format, record)):
            continue
        if (at := time_of(record)) < span.since:
            break
        for event in reversed(found):
            may_end = group and group[-1][1].kind == USER and event.kind in _STOPS
            if may_end and (not reports or len(group) > LONGEST_GROUP):
                yield span.transcript.with_subagents(group[::-1], group[-1][0])
                group, reports = [], set()
            if event.kind == REPORT and event.text:
                reports.add(event.text)
            elif event.kind == DELEGATE:
                reports.discard(event.text)
            group.append((at, event))
    if group:
        yield span.transcript.with_subagents(group[::-1], group[-1][0])


def _past_turn(part: Sequence[Timed], turn: Turn, is_open: bool) -> PastTurn:
    said = [event.text for _, event in part if event.kind == USER and event.text not in turn.others]
    if turn.failure:
        outcome = TurnOutcome.FAILED
    elif turn.aborted:
        outcome = TurnOutcome.INTERRUPTED
    elif turn.finished and not turn.awaits_report:
        outcome = TurnOutcome.ANSWERED
    else:
        outcome = TurnOutcome.UNDER_WAY if is_open else TurnOutcome.CUT_OFF
    return PastTurn(part[0][0], part[-1][0], outcome, said, turn.failure or turn.reply)
