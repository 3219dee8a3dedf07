"""The guard on keys that could answer a dialog which has yet to open.

A dialog can open between the last look and the moment when the agent reads a key. So such a key
needs proof that none can open: the agent is between turns, or it holds its dialogs back while its
box has text.

Guards on the last look: the same program must have the keyboard, and show the same thing.
"""

import re

from surrogate.detect import foreground, prompts, staged
from surrogate.detect.between_turns import TurnState
from surrogate.detect.dialog import is_restless
from surrogate.detect.observation import Observation
from surrogate.gateway import box_keys
from surrogate.gateway.guards.call import Call
from surrogate.model import keys, text
from surrogate.model.actions import Trait
from surrogate.model.errors import Changed, Refused
from surrogate.model.session import Stroke
from surrogate.model.states import ASKING, Kind, Status

TYPED_END = 20  # So many last characters tell the call's own text from a question.


IN_TURN = "turn"

# These keys move or delete, and so choose nothing: C-a, C-e, C-k, C-u, C-w, Backspace, the arrows,
# Home, End, Delete and the page keys. Escape can only decline.
_CHOOSES_NOTHING = r"[\x01\x05\x0b\x15\x17\x7f\x1b]|\x1b[\[O][A-DFH]|\x1b\[[356]~"


def same_program(first: Call, now: Call) -> None:
    before, seen = first.seen, now.seen
    is_same = before.program.pid == seen.program.pid
    if before.profile or seen.profile:
        if not is_same or before.kind != seen.kind:
            message = f"{now.alias} runs another program now"
            raise Refused("not-an-agent", message, now.command("read"))
    elif types_ahead(before):
        if not (seen.shows_input or seen.status == Status.IDLE) or seen.half_typed:
            raise changed(now, "has stopped working, and may take the text for something else")
    elif not is_same:
        raise changed(now, "runs another program now")
    elif before.terminal.mode != seen.terminal.mode:
        raise changed(now, "reads its terminal in another way now")


def same_line(first: Call, now: Call) -> None:
    """For programs other than agents. What one asked must be what it still asks."""
    before, seen = first.seen, now.seen
    line = seen.screen.line
    if seen.profile or seen.program.name in foreground.VIEWERS:
        return
    if now.written:
        typed = text.squeezed(keys.line_after("", now.written))[-TYPED_END:]
        is_ours = bool(typed) and text.squeezed(line).endswith(typed)
        is_masked = line.rstrip(prompts.MASKS) == before.screen.line.rstrip(prompts.MASKS)
        moved_on = _asks(seen) and not (is_ours or is_masked)
    elif before.status == Status.IDLE:  # A prompt may be drawn anew, as with a clock in it.
        moved_on = seen.status != Status.IDLE and line != before.screen.line
    else:
        at_a_prompt = _asks(before) or _asks(seen) or before.half_typed or seen.half_typed
        moved_on = at_a_prompt and _place(before) != _place(seen)
    if moved_on:
        raise changed(now, "shows another question or line now")


def same_turn(now: Call) -> None:
    """At an idle box, the key that stops a turn may open a menu or empty the box."""
    if now.seen.status != Status.RUNNING:
        raise changed(now, "is no longer in a turn")


def has_read_text(now: Call, stroke: Stroke) -> None:
    """A program that exits leaves its unread input to the shell, and an Enter would run that."""
    device = now.seen.terminal
    is_enter = stroke.data in (keys.ENTER, b"\n") and not now.seen.profile
    if is_enter and now.written and device.unread and not device.line_mode:
        raise changed(now, "has not read the text")


def types_ahead(seen: Observation) -> bool:
    """Whether input waits in the terminal for whichever program reads next."""
    return seen.status == Status.RUNNING and not seen.profile and seen.shows_input


def rows_relied_on(seen: Observation) -> list[int]:
    """The rows that must stand as they are when the key is written. A spinner's are not."""
    screen, box = seen.screen, seen.box
    rows = [*range(box.top + box.framed, box.bottom + 1)] if box else []
    if dialog := seen.dialog:
        words = [row for row in dialog.text.split("\n") if not is_restless(row)]
        words += [*dialog.steady_rows(seen.profile), *(choice.label for choice in dialog.choices)]
        said = text.squeezed("".join(words))
        rows += [y for y, row in enumerate(screen.rows) if _is_part_of(said, row)]
    is_waiting = seen.kind == Kind.SHELL and seen.status != Status.RUNNING
    is_prompt = _asks(seen) or seen.status == Status.IDLE or seen.half_typed
    if not seen.profile and (is_prompt or is_waiting):
        rows.append(screen.cursor_y)
    return rows


def changed(call: Call, how: str) -> Refused:
    return Refused(Changed.CODE, f"{call.alias} {how}", call.command("read"), call.command("wait"))


def _is_part_of(said: str, row: str) -> bool:
    """A row of a dialog may have a frame, a marker and a number around its words."""
    words = text.squeezed(row.lstrip(" │┃❯›→●◉○◯▶▸>0123456789.)").rstrip(" │┃"))
    return bool(words) and words in said


def _asks(seen: Observation) -> bool:
    return seen.status in ASKING and prompts.invites_an_answer(seen.screen.line)


def _place(seen: Observation) -> tuple[str, int]:
    """With its row, since a program can ask the same question twice."""
    return seen.screen.line, seen.screen.top + seen.screen.cursor_y


def needs_turn_state(call: Call) -> bool:
    """An answer, a `cancel`, a `clear` and a person's own keys need only the last look."""
    is_exempt = call.action.has(Trait.ANSWERS, Trait.STOPS_TURN, Trait.DELETES, Trait.BY_HAND)
    return bool(call.seen.profile) and call.action.has(Trait.PRESSES_KEYS) and not is_exempt


def in_turn(call: Call) -> None:
    """Judge all the strokes of a call, before any is written."""
    if not needs_turn_state(call) or call.turn == TurnState.OVER:
        return
    has_text = box_holds_dialogs_back(call)
    for stroke in call.strokes:
        if _could_answer(call, stroke, has_text):
            raise _refusal(call)
        has_text = (has_text or stroke.paste) and not stroke.data.endswith(keys.ENTER)


def stroke_in_turn(now: Call, stroke: Stroke) -> None:
    """Judge one stroke, on the last look."""
    is_in_turn = needs_turn_state(now) and now.turn != TurnState.OVER
    if is_in_turn and _could_answer(now, stroke, box_holds_dialogs_back(now)):
        raise _refusal(now)


def box_holds_dialogs_back(call: Call) -> bool:
    """Whether surrogate's text is sure to be in the box still when the next key is read.

    After an Enter it is not, since the agent may have emptied the box and not drawn that yet.
    """
    seen, ours = call.seen, call.memory.get("staged")
    if not (seen.profile and seen.profile.holds_dialogs and ours and staged.is_ours(seen, ours)):
        return False
    is_other_view = seen.dialog and not seen.dialog.asks
    is_entered = call.memory.get("entered", 0.0) > ours["pasted"]
    return not (is_other_view or is_entered or seen.terminal.unread)


def _could_answer(call: Call, stroke: Stroke, has_text: bool) -> bool:
    profile = call.seen.profile
    assert profile
    if stroke.paste:  # Gemini CLI takes a pasted `1` for an approval.
        return not profile.holds_dialogs
    presses = keys.presses(stroke.data)
    bound = box_keys.bound(call.seen)
    is_submit = stroke.data in bound.submit  # It may be a chord, of which only the end submits.
    is_harmless = all(re.fullmatch(_CHOOSES_NOTHING, press) for press in presses)
    if is_harmless and not (is_submit or {*presses} & {*bound.forbidden}):
        return False
    return not (profile.holds_dialogs and has_text and (is_submit or len(presses) == 1))


def _refusal(call: Call) -> Refused:
    doing = "is in" if call.turn == TurnState.UNDER_WAY else "may still be in"
    message = f"{call.alias} {doing} a turn, where a dialog could open and take a key as its answer"
    next_commands = (
        [call.command("clear")] if staged.may_clear(call.seen, call.memory.get("staged")) else []
    )
    return Refused(IN_TURN, message, call.command("wait"), *next_commands, call.command("cancel"))
