"""An agent's latest tool calls, from its transcript, and which of them await their result."""

from collections.abc import Iterator, Sequence
from importlib import import_module

from surrogate.agents import records
from surrogate.agents.records import ToolCall, ToolResult, ToolStep
from surrogate.model import links
from surrogate.model.struct import Struct
from surrogate.observe import conversation, transcript
from surrogate.observe.observation import Observation
from surrogate.observe.transcript import Transcript
from surrogate.store import memory
from surrogate.store.memory_format import Message
from surrogate.system.jsonl import Record

RECENT_EVENTS = 40

# A call before one of these is not known to be pending, though it may never have got a result.
_BETWEEN_TURNS = (records.USER, records.ABORT, records.REST, records.FAIL)


class Calls(Struct):
    """The calls since a turn was last answered, newest first. A transcript can lag the screen."""

    pending: Sequence[ToolCall] = ()  # These are of this turn, and have no result yet.
    earlier: Sequence[ToolCall] = ()


def recent(seen: Observation, message: Message | None = None) -> Calls:
    """The calls of the conversation on show. `message` is the session's last, if it is at hand."""
    if not (seen.profile and seen.profile.transcript):
        return Calls()
    message = message or memory.load(seen.session).get("message")
    try:
        found = conversation.on_show(seen, message)
        return in_transcript(found) if found else Calls()
    except OSError:
        return Calls()  # A look at a dialog must not fail because its transcript cannot be read.


def in_transcript(found: Transcript) -> Calls:
    pending, earlier, finished = list[ToolCall](), list[ToolCall](), set[str]()
    is_this_turn, event_count = True, 0
    for record in transcript.format_named(found.format).records(found.path):
        kinds = [event.kind for event in transcript.events(found.format, record)]
        if records.END in kinds or event_count >= RECENT_EVENTS:
            break
        event_count += len(kinds)
        is_this_turn = is_this_turn and not any(kind in _BETWEEN_TURNS for kind in kinds)
        for step in reversed(_steps(found.format, record)):
            if isinstance(step, ToolResult):
                finished.add(step.id)
            else:
                is_pending = is_this_turn and step.id not in finished
                call = step._replace(command=links.masked(step.command))
                (pending if is_pending else earlier).append(call)
    return Calls(pending, earlier)


def _steps(format: str, record: Record) -> list[ToolStep]:
    """What the agent's transcript.py makes of a record. One without `tool_steps` has no calls."""
    try:
        steps: Iterator[ToolStep]
        steps = import_module(f"surrogate.agents.{format}.transcript").tool_steps(record)
        return [step for step in steps if isinstance(step.id, str)]
    except (AttributeError, KeyError, TypeError):
        return []  # The record is of another type, or a newer agent has changed its shape.
