"""What an agent's records say of the turn that it is in: its start, its call and its last step."""

import time
from collections.abc import Iterator

from surrogate.agents.transcript_events import (
    ABORT,
    BEGIN,
    END,
    FAIL,
    REST,
    USER,
    ToolCall,
    time_of,
    tool_call,
)
from surrogate.audit import wrapped_secrets
from surrogate.audit.redact import redact
from surrogate.detect import agent, conversation, hooked, tool_calls, transcript
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import CLOCK_SLACK, Transcript
from surrogate.hook import records
from surrogate.model import text
from surrogate.store.session_state import SessionState
from surrogate.system import processes

DOING_CHARS = 120

_BETWEEN_TURNS = (BEGIN, END, ABORT, FAIL, REST)


def transcript_of(seen: Observation, stored: SessionState) -> Transcript | None:
    """The turn's transcript. A dialog or a command's output can hide all that tells which it is."""
    message = stored.get("message")
    return conversation.on_show(seen, message) or conversation.holding(seen, message)


def began(seen: Observation, found: Transcript | None) -> float | None:
    """When the turn began, if that is on record. A message that joins a turn begins none."""
    first, awaits_subagent = None, seen.status_rule == agent.SUBAGENT
    started = processes.started(seen.program.pid) - CLOCK_SLACK
    for at, kind in _steps_since(found, started) if found else ():
        if kind == USER:
            first = at
        elif kind in (_BETWEEN_TURNS if first else () if awaits_subagent else (END, ABORT)):
            break
    if first is None and seen.hook and seen.hook.state.in_turn:
        return seen.hook.state.at
    return first if first and first <= time.time() else None


def _steps_since(found: Transcript, since: float) -> Iterator[tuple[float, str]]:
    """The time and the kind of each event from then on, the last first."""
    for record in found.reader.records(found.path):
        for event in reversed(transcript.events(found.format, record)):
            if (at := time_of(record)) < since:
                return
            yield at, event.kind


def doing(seen: Observation, found: Transcript | None) -> str | None:
    """The latest tool call that has no result yet, masked and short."""
    marks = hooked.pending(seen).values()
    marked = [ToolCall(mark.id, mark.tool, mark.input) for mark in marks if mark.tool]
    calls = marked[::-1] or (tool_calls.in_transcript(found).unanswered if found else [])
    if not calls:
        return None
    said = text.plain(tool_call(calls[0].tool, calls[0].input).text).removesuffix(": ")
    said = " ".join(text.legible(redact(wrapped_secrets.masked(said))).split())
    return text.shortened(said, DOING_CHARS)


def last_told_hook(seen: Observation) -> float:
    """When the hook last heard of a turn or of a call that is still pending, or 0."""
    if not seen.hook:
        return 0.0
    marks = records.marks(seen.hook.folder).values()
    return max([seen.hook.state.at, *(mark.at for mark in marks)])


def last_recorded_by_subagent(found: Transcript, since: float) -> float:
    """When a transcript of one of its subagents last changed, or `since` if none has from then."""
    paths = found.reader.subagent_transcripts(found.path, since)
    return max([since, *(found.reader.version(path)[0] for path in paths)])
