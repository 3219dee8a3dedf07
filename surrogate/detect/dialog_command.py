"""Compares a command with what a dialog shows of it, and tells what DCG has to judge.

A screen wraps, strips and cuts a command, so any doubt makes a dialog count as cut.
"""

import re
from itertools import pairwise

from surrogate.detect import conversation, screen_redaction, tool_calls
from surrogate.detect.dialog import Dialog
from surrogate.detect.observation import Observation
from surrogate.detect.tool_calls import Calls
from surrogate.model import sign_in_links, text
from surrogate.model.screen import index_at
from surrogate.store import session_state

FEWEST_ROWS = 3  # Fewer rows could fit another call by chance.
FENCE = "╌╌╌"  # A dialog's text has this row where the agent draws a line around the command.
MARGINS = 16  # Frames and indents take at most so many of a row's columns.

# Claude Code, Codex and Gemini CLI each say so in one of these ways.
_CUT = r"(?m)^\W*([↑↓] \d+ more lines?|\[… \d+ lines\]|\.\.\. (first|last) \d+ lines? hidden).*"


def for_dcg(seen: Observation) -> list[str] | None:
    """The texts that DCG must allow for an approval. None if a part is known to nobody.

    Until the agent has said what it asks, another hook may have changed what is out of sight.
    """
    assert seen.dialog and seen.profile
    request = seen.dialog.request
    if request and request.command and request.is_final:
        return [request.command]
    if is_cut(seen):
        return None
    shown = seen.dialog.command(seen.profile) or seen.dialog.text
    # The screen does not tell a line break from a wrap, so both readings are judged.
    readings = shown, " ".join(shown.split("\n")), request.command if request else ""
    return [*dict.fromkeys(filter(None, readings))]


def is_cut(seen: Observation) -> bool:
    """Whether a part of what the dialog asks may be out of sight."""
    if not seen.dialog:
        return False
    request = seen.dialog.request
    if request and request.command and not request.shown:
        return looks_cut(seen) or not shows(seen, request.command)
    return looks_cut(seen) or _hides_a_call(seen, recent_calls(seen))


def on_screen(seen: Observation, calls: Calls) -> str:
    """The dialog's command, if all of it shows and no row of it can have been wrapped."""
    assert seen.profile
    command = main_part(seen).command(seen.profile)
    room = screen_redaction.main_column(seen.screen)[1] - MARGINS
    # A row's first word would have fitted on the row above, so a line break stands between them.
    pairs = pairwise(command.split("\n"))
    joined = (f"{row} {below.partition(' ')[0]}" for row, below in pairs)
    is_clear = all(index_at(row, room) >= len(row) for row in joined)
    return command if is_clear and not (looks_cut(seen) or _hides_a_call(seen, calls)) else ""


def main_part(seen: Observation) -> Dialog:
    """The dialog without the words of a side panel, which shares its rows."""
    assert seen.dialog
    rows, width = screen_redaction.main_column(seen.screen)
    if width == seen.screen.width or not seen.dialog.across:
        return seen.dialog
    own = (rows[y].strip().removeprefix("┃").strip() for y in seen.dialog.rows[:-1])
    return seen.dialog._replace(text="\n".join(filter(None, own)))


def shows(seen: Observation, command: str) -> bool:
    """Whether the dialog's command is this one, whole. Only a row's end may differ in spaces."""
    assert seen.profile
    shown = main_part(seen).command(seen.profile)
    rest = " ".join(sign_in_links.masked(command).split())
    for row in (" ".join(each.split()) for each in shown.split("\n")):
        if not rest.startswith(row):
            return False
        rest = rest[len(row) :].lstrip()
    return bool(shown) and not rest


def shows_part(seen: Observation, command: str) -> bool:
    """Whether the dialog is cut, and all that it shows of a command is in this one."""
    assert seen.dialog
    whole, parts = _squeezed(command), _shown_parts(seen)
    if not (parts and seen.dialog.asks_permission(seen.profile)):
        return False
    is_cut = looks_cut(seen) or _shows_rows_of(seen, command)
    return is_cut and all(part in whole for part in parts)


def may_be_about(seen: Observation, command: str) -> bool:
    """Whether this command cannot be ruled out. A cut dialog rules out none.

    An agent draws odd characters in ways of its own, so a harmless command could be made to
    agree with the screen of a harmful one.
    """
    is_partial = looks_cut(seen) or _is_full(seen)
    return bool(command) and (is_partial or shows(seen, command) or shows_part(seen, command))


def looks_cut(seen: Observation) -> bool:
    """Whether the agent says so, or the top of a request for a permission is not in sight."""
    dialog, profile = seen.dialog, seen.profile
    assert dialog
    if dialog.may_hide or re.search(_CUT, "\n".join(seen.screen.rows)):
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
    pending = [call.command for call in calls.unanswered]
    is_known = any(_holds(seen, command) for command in pending if command)
    if calls.is_unreadable or (_is_full(seen) and not is_known):
        return True
    possible = pending if is_known else [*pending, *(call.command for call in calls.earlier)]
    return any(_shows_rows_of(seen, command) for command in possible)


def _holds(seen: Observation, command: str) -> bool:
    return _squeezed(command) in text.squeezed(main_part(seen).text)


def _shows_rows_of(seen: Observation, command: str) -> bool:
    """Whether the dialog may be about this command, though it lacks a part of it."""
    rows = [text.squeezed(row.removeprefix("$ ")) for row in main_part(seen).text.split("\n")]
    whole = _squeezed(command)
    held = [bool(row) and row in whole for row in rows]
    # A row of the command can pass for the top of the dialog, and blank rows can fill all of it.
    fits = held[0] or _is_full(seen) or sum(held) >= max(FEWEST_ROWS, len(rows) / 2)
    return fits and not _holds(seen, command)


def _shown_parts(seen: Observation) -> list[str]:
    """The parts of the command that the dialog shows, without their white space."""
    assert seen.profile
    dialog = main_part(seen)
    *fenced, _ = dialog.text.split(FENCE)
    shown = fenced[-1] if fenced else dialog.command(seen.profile)
    return [*filter(None, map(text.squeezed, re.sub(_CUT, "\0", shown).split("\0")))]


def _squeezed(command: str) -> str:
    """A command as a screen would have it, without its white space."""
    return text.squeezed(sign_in_links.masked(command))


def recent_calls(seen: Observation) -> Calls:
    """The calls of the conversation on show."""
    if not (seen.profile and seen.profile.transcript):
        return Calls()
    message = session_state.load(seen.session).get("message")
    try:
        # A tall dialog can hide all that tells which conversation shows. One that was left has no
        # pending call, so the conversation of the last message can stand in.
        found = conversation.on_show(seen, message) or conversation.holding(seen, message)
        return tool_calls.in_transcript(found) if found else Calls()
    except OSError:
        return Calls(is_unreadable=True)  # A look at a dialog must not fail over this.
