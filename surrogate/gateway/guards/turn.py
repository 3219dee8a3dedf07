"""The guard on keys that could answer a dialog which has yet to open.

A dialog can open between the last look and the moment when the agent reads a key. So such a key
needs proof that none can open: the agent is between turns, or it holds its dialogs back while its
box has text.
"""

import re

from surrogate.detect import staged
from surrogate.detect.between_turns import TurnState
from surrogate.gateway import box_keys
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Refused
from surrogate.model.session import Stroke

CODE = "turn"

# These keys move or delete, and so choose nothing: C-a, C-e, C-k, C-u, C-w, Backspace, the arrows,
# Home, End, Delete and the page keys. Escape can only decline.
_CHOOSES_NOTHING = r"[\x01\x05\x0b\x15\x17\x7f\x1b]|\x1b[\[O][A-DFH]|\x1b\[[356]~"


def applies(call: Call) -> bool:
    """An answer, a `cancel`, a `clear` and a person's own keys need only the last look."""
    is_exempt = call.action.has(Trait.ANSWERS, Trait.STOPS_TURN, Trait.DELETES, Trait.BY_HAND)
    return bool(call.seen.profile) and call.action.has(Trait.PRESSES_KEYS) and not is_exempt


def in_turn(call: Call) -> None:
    """Judge all the strokes of a call, before any is written."""
    if not applies(call) or call.turn == TurnState.OVER:
        return
    has_text = box_holds_dialogs_back(call)
    for stroke in call.strokes:
        if _could_answer(call, stroke, has_text):
            raise _refusal(call)
        has_text = (has_text or stroke.paste) and not stroke.data.endswith(keys.ENTER)


def stroke_in_turn(now: Call, stroke: Stroke) -> None:
    """Judge one stroke, on the last look."""
    is_in_turn = applies(now) and now.turn != TurnState.OVER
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
    return Refused(CODE, message, call.command("wait"), *next_commands, call.command("cancel"))
