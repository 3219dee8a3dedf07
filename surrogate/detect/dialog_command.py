"""Tells whether a dialog shows only a part of its command, and finds the whole command.

Only the transcript's tool calls have all of it. Any doubt makes a dialog count as cut, but a call
is given as its command only if it is the one pending call, and holds all that the screen shows.
"""

import re

from surrogate.agents.transcript_events import ToolCall
from surrogate.detect import conversation, tool_calls
from surrogate.detect.observation import Observation
from surrogate.detect.tool_calls import Calls
from surrogate.model import text
from surrogate.store import session_state
from surrogate.store.session_state import Message

FEWEST_ROWS = 3  # Fewer rows could fit another call by chance.
FENCE = "╌╌╌"  # A dialog's text has this row where the agent draws a line around the command.

# Claude Code, Codex and Gemini CLI each say so in one of these ways.
_CUT = r"(?m)^\W*([↑↓] \d+ more lines?|\[… \d+ lines\]|\.\.\. (first|last) \d+ lines? hidden).*"


def is_cut(seen: Observation) -> bool:
    """Whether a part of what the dialog asks may be out of sight."""
    return bool(seen.dialog) and (_looks_cut(seen) or _hides_a_call(seen, recent_calls(seen)))


def candidates(seen: Observation, message: Message | None) -> list[str]:
    """The whole command of a dialog that is cut, as a list of one. It is empty if not known."""
    calls = recent_calls(seen, message) if seen.dialog else Calls()
    is_known = len(calls.pending) == 1 and not calls.of_subagents
    if not (is_known and (_looks_cut(seen) or _hides_a_call(seen, calls))):
        return []
    command, parts = calls.pending[0].command, _shown_parts(seen)
    whole = text.squeezed(command)
    has_more = parts != [whole] and all(part in whole for part in parts)
    return [command] if parts and has_more else []


def partly_shown(seen: Observation) -> list[ToolCall]:
    """The pending calls that the dialog may be about, and of which it shows only a part.

    Every look at a dialog asks this, so a short command that looks whole costs no transcript.
    """
    assert seen.dialog and seen.profile
    if _looks_cut(seen):
        return recent_calls(seen).unanswered
    if seen.dialog.command(seen.profile).count("\n") < FEWEST_ROWS and not _is_full(seen):
        return []
    return [call for call in recent_calls(seen).unanswered if _shows_part_of(seen, call)]


def _looks_cut(seen: Observation) -> bool:
    """Whether the agent says so, or the top of a request for a permission is not in sight."""
    dialog, profile = seen.dialog, seen.profile
    assert dialog
    if re.search(_CUT, "\n".join(seen.screen.rows)):
        return True
    if not (profile and dialog.starts_unseen and dialog.asks_permission(profile)):
        return False
    return not re.match(profile.once_in, dialog.text)  # Some agents begin with the question.


def _is_full(seen: Observation) -> bool:
    """Whether the dialog is as tall as its agent lets it be, and so may hide something."""
    assert seen.dialog
    return bool(seen.profile and 0 < seen.profile.tallest_dialog <= len(seen.dialog.rows))


def _hides_a_call(seen: Observation, calls: Calls) -> bool:
    """Whether the transcript leaves room for a longer command than the dialog shows.

    If no pending call is on the screen, the transcript may be behind, and a model often repeats a
    command with a small change. So an earlier call is then a sign that this one is cut too.
    """
    is_known = any(_shows_all_of(seen, call) for call in calls.unanswered if call.command)
    if calls.is_unreadable or (_is_full(seen) and not is_known):
        return True
    possible = calls.unanswered if is_known else [*calls.unanswered, *calls.earlier]
    return any(_shows_part_of(seen, call) for call in possible)


def _shows_all_of(seen: Observation, call: ToolCall) -> bool:
    assert seen.dialog
    return text.squeezed(call.command) in text.squeezed(seen.dialog.text)


def _shows_part_of(seen: Observation, call: ToolCall) -> bool:
    """Whether the dialog may be about this call, though it lacks a part of its command."""
    assert seen.dialog
    rows = [text.squeezed(row.removeprefix("$ ")) for row in seen.dialog.text.split("\n")]
    whole = text.squeezed(call.command)
    held = [bool(row) and row in whole for row in rows]
    # A row of the command can pass for the top of the dialog, and blank rows can fill all of it.
    fits = held[0] or _is_full(seen) or sum(held) >= max(FEWEST_ROWS, len(rows) / 2)
    return fits and not _shows_all_of(seen, call)


def _shown_parts(seen: Observation) -> list[str]:
    """The parts of the command that the dialog shows, without their white space."""
    assert seen.dialog and seen.profile
    *fenced, _ = seen.dialog.text.split(FENCE)
    shown = fenced[-1] if fenced else seen.dialog.command(seen.profile)
    return [*filter(None, map(text.squeezed, re.sub(_CUT, "\0", shown).split("\0")))]


def recent_calls(seen: Observation, message: Message | None = None) -> Calls:
    """The calls of the conversation on show. `message` is the session's last, if it is at hand."""
    if not (seen.profile and seen.profile.transcript):
        return Calls()
    message = message or session_state.load(seen.session).get("message")
    try:
        # A tall dialog can hide all that tells which conversation shows. One that was left has no
        # pending call, so the conversation of the last message can stand in.
        found = conversation.on_show(seen, message) or conversation.holding(seen, message)
        return tool_calls.in_transcript(found) if found else Calls()
    except OSError:
        return Calls(is_unreadable=True)  # A look at a dialog must not fail over this.
