"""Guards on the last look before a write, and on keys that could answer a dialog yet to open.

The stroke must be one that was judged, and the same program must have the keyboard and show the
same thing. What the look relied on goes into the permit, for the host to check as it writes.

A dialog can still open between the write and the moment when the agent reads the key. So a key that
could answer one needs proof that none can open: the agent is between turns, its hook holds its
dialogs back, or it does so itself while its box has text.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from surrogate.detect import foreground, hooked, prompts, staged
from surrogate.detect.agent import TurnState
from surrogate.detect.dialog import is_restless
from surrogate.detect.observation import Observation
from surrogate.gateway import box_keys
from surrogate.gateway.guards.call import Call
from surrogate.model import keys, text
from surrogate.model.actions import Trait
from surrogate.model.errors import Changed, Refused
from surrogate.model.session import Expected, Stroke
from surrogate.model.states import ASKING, Kind, Status

TYPED_END = 20  # So many last characters tell the call's own text from a question.
REASON_ROWS = 6  # An agent asks why its dialog was declined within so many rows above the cursor.
IN_TURN = "turn"  # This is the code of a refusal for a turn.

# These keys move or delete, and so choose nothing: C-a, C-e, C-k, C-u, C-w, Backspace, the arrows,
# Home, End, Delete and the page keys. Escape can only decline.
_CHOOSES_NOTHING = r"[\x01\x05\x0b\x15\x17\x7f\x1b]|\x1b[\[O][A-DFH]|\x1b\[[356]~"


def planned(now: Call) -> None:
    """Refuse a stroke that the first judgement did not cover, and keys with no stroke at all."""
    if now.stroke is None:
        is_planned = not now.action.has(Trait.PRESSES_KEYS)
    else:
        is_planned = (
            now.stroke in now.strokes
            or ends_decline(now)
            or _stands_for_enter(now)
            or _tries_hint(now)
            or _probes_or_takes_back(now, now.stroke)
        )
    if not is_planned:
        raise Refused("unplanned", "this input was not part of the call that the guards judged")


def ends_decline(now: Call) -> bool:
    """Whether the stroke confirms a declined dialog, where the agent goes on to ask why."""
    has_answered = now.action.has(Trait.ANSWERS) and bool(now.written)
    return has_answered and now.stroke == box_keys.ENTER and asks_for_reason(now.seen)


def asks_for_reason(seen: Observation) -> bool:
    """Whether the cursor is in an empty field for the reason why a dialog was declined."""
    screen = seen.screen
    if not (seen.profile and seen.dialog and screen.modes.cursor_visible) or seen.dialog.choices:
        return False
    above = "\n".join(screen.rows[: screen.cursor_y][-REASON_ROWS:])
    is_empty = not screen.before_cursor.strip(" ┃")
    return is_empty and bool(re.search(seen.profile.reason_field, above))


def _stands_for_enter(now: Call) -> bool:
    """Whether the stroke is the key to which the agent's user has given Enter's job."""
    is_wanted = now.seen.profile and box_keys.ENTER in now.strokes
    return bool(is_wanted) and now.stroke in box_keys.submitting(now.seen)


def _tries_hint(now: Call) -> bool:
    """Whether the stroke is the first, and tries if the text in the box is a hint or a draft."""
    first = now.first_seen
    was_unsure = first.box and first.box.is_unsure and not now.written
    return bool(was_unsure) and now.stroke == box_keys.to_end(first)


def _probes_or_takes_back(now: Call, stroke: Stroke) -> bool:
    """Whether `type` tries how a line editor behaves, or deletes again what it has typed."""
    if not now.action.has(Trait.TYPES_TEXT):
        return False
    if now.first_seen.profile:
        return keys.only_empty_box(stroke.data)
    return not stroke.data.strip(keys.BACKSPACE) or stroke == Stroke(keys.PASTE_PROBE, paste=True)


def same_program(now: Call) -> None:
    """Refuse if another program has the keyboard than at the first judgement."""
    before, seen = now.first_seen, now.seen
    is_same = before.program.pid == seen.program.pid
    if before.profile or seen.profile:
        if not is_same or before.kind != seen.kind:
            message = f"{now.title} runs another program now"
            raise Refused("not-an-agent", message, now.command("read"))
    elif _types_ahead(before):
        if not (seen.shows_input or seen.status == Status.IDLE) or seen.half_typed:
            raise changed(now, "has stopped working, and may take the text for something else")
    elif not is_same:
        raise changed(now, "runs another program now")
    elif before.terminal.mode != seen.terminal.mode:
        raise changed(now, "reads its terminal in another way now")


def same_line(now: Call) -> None:
    """Refuse if a program that is no agent has moved on to another question or line."""
    before, seen = now.first_seen, now.seen
    line = seen.screen.line
    if now.is_extra_stroke or seen.program.name in foreground.VIEWERS:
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
    """Refuse to stop a turn that is over. The key may then open a menu, or empty the box."""
    if now.seen.status != Status.RUNNING:
        raise changed(now, "is no longer in a turn")


def has_read_text(now: Call) -> None:
    """Refuse an Enter after unread text. If the program exits, the shell would run that text."""
    device = now.seen.terminal
    is_enter = now.stroke and now.stroke.data in (keys.ENTER, b"\n")
    if is_enter and now.written and device.unread and not device.line_mode:
        raise changed(now, "has not read the text")


def box_is_ours(now: Call) -> None:
    """Refuse a key that submits or empties an agent's box, unless that holds just our text."""
    if may_submit(now) and not staged.is_ours(now.seen, now.state.get("staged")):
        message = f"the box of {now.title} does not hold just what was typed"
        raise Refused("draft", message, now.command("read"))


def may_submit(now: Call) -> bool:
    """Whether the stroke could submit an agent's box. One that was not in the plan counts too."""
    assert now.stroke
    if _tries_hint(now):
        return False
    submits = not now.stroke.paste and any(map(keys.submits, keys.presses(now.stroke.data)))
    return submits or now.stroke not in now.strokes


def expected(now: Call, confirm: Callable[[], None]) -> Expected:
    """What the host must still find as it writes."""
    seen = now.seen
    any_program = _types_ahead(seen)
    if now.action.has(Trait.BY_HAND) and not now.action.has(Trait.GIVES_SECRET):
        any_program = not seen.profile  # Ctrl-C must reach a loop that keeps changing programs.
    return Expected(seen.screen, _rows_relied_on(seen), not any_program, confirm)


def _types_ahead(seen: Observation) -> bool:
    """Whether input waits in the terminal for whichever program reads next."""
    return seen.status == Status.RUNNING and not seen.profile and seen.shows_input


def _rows_relied_on(seen: Observation) -> list[int]:
    """The rows that must stand as they are when the key is written. A spinner's are not."""
    screen, box = seen.screen, seen.box
    rows = [*range(box.top + box.framed, box.bottom + 1)] if box else []
    if dialog := seen.dialog:
        words = [row for row in dialog.text.split("\n") if not is_restless(row)]
        words += [*dialog.steady_rows(seen.profile), *(choice.label for choice in dialog.choices)]
        said = text.squeezed("".join(words))
        rows += [y for y, row in enumerate(screen.rows) if _is_part_of(said, row)]
        rows += dialog.rows if dialog.page else ()  # Its ticks and its field count too.
    is_waiting = seen.kind == Kind.SHELL and seen.status != Status.RUNNING
    is_prompt = _asks(seen) or seen.status == Status.IDLE or seen.half_typed
    if not seen.profile and (is_prompt or is_waiting):
        rows.append(screen.cursor_y)
    return rows


def changed(call: Call, how: str) -> Refused:
    return Refused(Changed.CODE, f"{call.title} {how}", call.command("read"), call.command("wait"))


def answered_already(call: Call) -> Refused:
    message = f"the dialog in {call.title} has been answered already"
    return Refused("dialog-changed", message, call.command("read"))


def clear_if_possible(call: Call) -> list[str]:
    """The `clear` command to suggest, if the box holds text that it may take out."""
    return [call.command("clear")] if staged.may_clear(call.seen, call.state.get("staged")) else []


def _is_part_of(said: str, row: str) -> bool:
    """Whether the row's words are in this text, less any frame, marker and number."""
    words = text.squeezed(row.lstrip(" │┃❯›→●◉○◯▶▸>0123456789.)").rstrip(" │┃"))
    return bool(words) and words in said


def _asks(seen: Observation) -> bool:
    return seen.status in ASKING and prompts.invites_an_answer(seen.screen.line)


def _place(seen: Observation) -> tuple[str, int]:
    """The cursor's line and its row, since a program can ask the same question twice."""
    return seen.screen.line, seen.screen.top + seen.screen.cursor_y


def needs_turn_state(call: Call) -> bool:
    """Whether the call types into an agent. Other keys need only the last look."""
    is_exempt = call.action.has(Trait.ANSWERS, Trait.STOPS_TURN, Trait.DELETES, Trait.BY_HAND)
    return bool(call.seen.profile) and call.action.has(Trait.PRESSES_KEYS) and not is_exempt


def in_turn(call: Call) -> None:
    """Refuse a call of which any stroke could answer a dialog that a turn may open."""
    if call.turn.is_safe:
        return
    has_text = box_holds_dialogs_back(call)
    for stroke in call.strokes:
        if _could_answer(call, stroke, has_text):
            raise _refusal(call)
        has_text = (has_text or stroke.paste) and not stroke.data.endswith(keys.ENTER)


def stroke_in_turn(now: Call) -> None:
    """Refuse the stroke at hand if it could answer a dialog that a turn may open."""
    assert now.stroke
    if not now.turn.is_safe and _could_answer(now, now.stroke, box_holds_dialogs_back(now)):
        raise _refusal(now)


def box_holds_dialogs_back(call: Call) -> bool:
    """Whether surrogate's text is sure to be in the box still when the next key is read.

    After an Enter it is not, since the agent may have emptied the box and not drawn that yet.
    """
    seen, ours = call.seen, call.state.get("staged")
    if not (seen.profile and seen.profile.holds_dialogs and ours and staged.is_ours(seen, ours)):
        return False
    is_other_view = seen.dialog and not seen.dialog.asks
    is_entered = call.state.get("entered", 0.0) > ours["pasted"]
    return not (is_other_view or is_entered or seen.terminal.unread)


def _could_answer(call: Call, stroke: Stroke, has_text: bool) -> bool:
    profile = call.seen.profile
    assert profile
    if stroke.paste:  # Gemini CLI takes a pasted `1` for an approval.
        return not profile.holds_dialogs or (not has_text and hooked.may_open_field(call.seen))
    presses = keys.presses(stroke.data)
    bound = box_keys.bound(call.seen)
    is_submit = stroke.data in bound.submit  # It may be a chord, of which only the end submits.
    is_harmless = all(re.fullmatch(_CHOOSES_NOTHING, press) for press in presses)
    if is_harmless and not (is_submit or {*presses} & {*bound.forbidden}):
        return False
    return not (profile.holds_dialogs and has_text and (is_submit or len(presses) == 1))


def _refusal(call: Call) -> Refused:
    doing = "is in" if call.turn == TurnState.UNDER_WAY else "may still be in"
    message = f"{call.title} {doing} a turn, where a dialog could open and take a key as its answer"
    if call.seen.status == Status.UNKNOWN:
        message += f"; {call.seen.status_rule}"
    elif cause := _why_not_held(call.seen):
        message += f"; {cause}"
    next_commands = clear_if_possible(call)
    return Refused(IN_TURN, message, call.command("wait"), *next_commands, call.command("cancel"))


def _why_not_held(seen: Observation) -> str:
    """Why no hook holds the agent's dialogs back, or "" if that is not known."""
    profile = seen.profile
    if not profile or profile.is_generic:
        return ""
    if profile.defers_messages:
        return f"{profile.name} keeps any message for its next turn"
    if not profile.holds_dialogs and hooked.is_hooked(seen) is False:
        return f"it calls no hook, which `surrogate setup {profile.name}` adds for its next start"
    with suppress(OSError):
        if hooked.pending(seen):
            return "a tool call is pending"
    return ""
