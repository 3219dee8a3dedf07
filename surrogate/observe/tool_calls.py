"""An agent's latest tool calls, from its transcript, and which of them await their result."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from surrogate.agents import transcript_events
from surrogate.agents.transcript_events import ToolCall, ToolResult, ToolStep
from surrogate.model import sign_in_links
from surrogate.observe import conversation, transcript
from surrogate.observe.observation import Observation
from surrogate.observe.transcript import Transcript
from surrogate.store import session_state
from surrogate.store.session_state import Message
from surrogate.system.json_io import Record

# The search ends after so many records, or so many calls that are over.
RECENT_RECORDS, EARLIER_CALLS = 200, 20

# A call before one of these is not known to be pending, though it may never have got a result.
_BETWEEN_TURNS = (
    transcript_events.USER,
    transcript_events.ABORT,
    transcript_events.REST,
    transcript_events.FAIL,
)


class Calls(NamedTuple):
    """The calls since a turn was last answered, newest first. A transcript can lag the screen."""

    pending: Sequence[ToolCall] = ()  # These are of this turn, and have no result yet.
    earlier: Sequence[ToolCall] = ()
    of_subagents: Sequence[ToolCall] = ()  # These have no result, but their subagent may be gone.

    @property
    def unanswered(self) -> list[ToolCall]:
        return [*self.pending, *self.of_subagents]


def recent(seen: Observation, message: Message | None = None) -> Calls:
    """The calls of the conversation on show. `message` is the session's last, if it is at hand."""
    if not (seen.profile and seen.profile.transcript):
        return Calls()
    message = message or session_state.load(seen.session).get("message")
    try:
        # A tall dialog can hide all that tells which conversation shows. One that was left has no
        # pending call, so the conversation of the last message can stand in.
        found = conversation.on_show(seen, message) or conversation.holding(seen, message)
        return in_transcript(found) if found else Calls()
    except OSError:
        return Calls()  # A look at a dialog must not fail because its transcript cannot be read.


def in_transcript(found: Transcript) -> Calls:
    paths = sorted(transcript.format_named(found.format).subagent_files(found.path))
    theirs = [call for path in paths for call in _own_calls(found._replace(path=path)).pending]
    return _own_calls(found)._replace(of_subagents=theirs)


def _own_calls(found: Transcript) -> Calls:
    pending, earlier, finished = list[ToolCall](), list[ToolCall](), set[str]()
    is_this_turn = True
    newest_first = transcript.format_named(found.format).records(found.path)
    for record in islice(newest_first, RECENT_RECORDS):
        kinds = [event.kind for event in transcript.events(found.format, record)]
        if transcript_events.END in kinds or len(earlier) >= EARLIER_CALLS:
            break
        is_this_turn = is_this_turn and not any(kind in _BETWEEN_TURNS for kind in kinds)
        for step in reversed(_steps(found.format, record)):
            if isinstance(step, ToolResult):
                finished.add(step.id)
            else:
                is_pending = is_this_turn and step.id not in finished
                call = step._replace(command=sign_in_links.masked(step.command))
                (pending if is_pending else earlier).append(call)
    return Calls(pending, earlier)


def _steps(format: str, record: Record) -> list[ToolStep]:
    try:
        steps = transcript.format_named(format).tool_steps(record)
        return [step for step in steps if isinstance(step.id, str)]
    except (AttributeError, KeyError, TypeError):
        return []  # The record is of another type or shape.
