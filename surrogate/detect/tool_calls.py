"""Finds the latest tool calls in a transcript, and tells which of them are pending."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from surrogate.agents.transcript_events import (
    ABORT,
    END,
    FAIL,
    REST,
    USER,
    ToolCall,
    ToolResult,
    time_of,
)
from surrogate.detect import transcript
from surrogate.detect.transcript import Transcript
from surrogate.hook.records import Mark
from surrogate.system.json_io import Record

# The search ends after so many records, or so many calls that are over.
RECENT_RECORDS, EARLIER_CALLS = 200, 20
RECORD_LAG = 1.0  # The record of a call may be dated this many seconds after its mark.

# A call before one of these is not known to be pending, though it may never have got a result.
_BETWEEN_TURNS = (USER, ABORT, REST, FAIL)


class Calls(NamedTuple):
    """The calls since a turn was last answered, newest first. A transcript can lag the screen."""

    pending: Sequence[ToolCall] = ()  # These are of this turn, and have no result yet.
    earlier: Sequence[ToolCall] = ()
    of_subagents: Sequence[ToolCall] = ()  # These have no result, but their subagent may be gone.
    proposals: Sequence[ToolCall] = ()  # The agent asks about these once its turn has ended.
    is_unreadable: bool = False  # The transcript cannot be read, so any call may be pending.

    @property
    def unanswered(self) -> list[ToolCall]:
        return [*self.pending, *self.of_subagents]


def in_transcript(found: Transcript) -> Calls:
    paths = sorted(found.reader.subagent_files(found.path))
    theirs = [call for path in paths for call in _own_calls(found._replace(path=path)).pending]
    proposals = [*found.reader.proposals(found.path)]
    return _own_calls(found)._replace(of_subagents=theirs, proposals=proposals)


def with_result(found: Transcript) -> list[str]:
    """The ids of the latest calls that have a result."""
    recent = islice(found.reader.records(found.path), RECENT_RECORDS)
    steps = (step for record in recent for step in _steps(found, record))
    return [step.id for step in steps if isinstance(step, ToolResult) and step.id]


def result_of(found: Transcript, mark: Mark) -> ToolResult | None:
    """The result of a marked call. With no id, that is the last such call before the mark."""
    recent = [*islice(found.reader.records(found.path), RECENT_RECORDS)]
    latest = mark.at + RECORD_LAG
    earlier = (s for each in recent if time_of(each) <= latest for s in _steps(found, each))
    calls = (step for step in earlier if isinstance(step, ToolCall))
    alike = (call.id for call in calls if (call.tool, call.input) == (mark.tool, mark.input))
    call_id = mark.id or next(alike, "")
    steps = (step for record in recent for step in _steps(found, record))
    results = (step for step in steps if isinstance(step, ToolResult) and step.id == call_id)
    return max(results, key=lambda result: result.decision, default=None)


def turn_came(found: Transcript, calls: Sequence[str]) -> float | None:
    """When the turn of these pending calls came: with the last record of a call or a result."""
    for path in (found.path, *found.reader.subagent_files(found.path)) if calls else ():
        recent = islice(found.reader.records(path), RECENT_RECORDS)
        steps = [(time_of(each), step.id) for each in recent for step in _steps(found, each)]
        if any(call in calls for _, call in steps):
            return steps[0][0]
    return None


def _own_calls(found: Transcript) -> Calls:
    pending, earlier, finished = list[ToolCall](), list[ToolCall](), set[str]()
    is_this_turn = True
    for record in islice(found.reader.records(found.path), RECENT_RECORDS):
        kinds = [event.kind for event in transcript.events(found.format, record)]
        if END in kinds or len(earlier) >= EARLIER_CALLS:
            break
        is_this_turn = is_this_turn and not any(kind in _BETWEEN_TURNS for kind in kinds)
        for step in reversed(_steps(found, record)):
            if isinstance(step, ToolResult):
                finished.add(step.id)
            else:
                is_pending = is_this_turn and step.id not in finished
                (pending if is_pending else earlier).append(step)
    return Calls(pending, earlier)


def _steps(found: Transcript, record: Record) -> list[ToolCall | ToolResult]:
    try:
        return [step for step in found.reader.tool_steps(record) if isinstance(step.id, str)]
    except (AttributeError, KeyError, TypeError):
        return []  # The record is of another type or shape.
