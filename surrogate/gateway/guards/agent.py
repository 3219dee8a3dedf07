"""Guards on input to an agent: its dialogs, a person's draft, and what would go unlabelled."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from surrogate.detect import staged
from surrogate.detect.observation import Observation
from surrogate.gateway import box_keys
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Refused
from surrogate.model.states import Status

LONGEST_COMMAND = 40
REASON_ROWS = 6
_BACKSPACE = ("\x7f", "\b")


class Step(NamedTuple):
    press: str
    box: str | None  # This call has put this in the box before the press. None means unknown.
    holds_message: bool


def steps(call: Call) -> Iterator[Step]:
    """The presses of a `send`, each with what the box will hold when it comes."""
    ours = call.memory.get("staged")
    holds_message = bool(ours and ours["is_message"] and staged.is_ours(call.seen, ours))
    box = "" if call.seen.box and not call.seen.box.text else None
    for stroke in call.strokes:
        for press in keys.presses(stroke.data):
            yield Step(press, box, holds_message)
            holds_message = False
            if press == "\r":
                box = ""
            elif box is not None and keys.is_text(press):
                box += press
            else:
                box = box[:-1] if box and press in _BACKSPACE else None


def unlabelled(call: Call) -> None:
    if not call.seen.profile:
        return
    ours = call.memory.get("staged")
    if call.action.sends_raw_keys:
        whole = keys.presses(call.memory.get("escape", "").encode() + call.data)
        submitting = [step for step in steps(call) if keys.submits(step.press)]
        # A key encoded across several strokes is never one that `steps` allowed.
        allowed = len(submitting) == sum(map(keys.submits, whole)) and all(
            step.holds_message or _is_slash_command(step.box) for step in submitting
        )
    elif call.action.has(Trait.SUBMITS) and ours and staged.is_ours(call.seen, ours):
        allowed = ours["is_message"]
    else:
        return
    if not allowed:
        if call.data.startswith(b"/"):
            draft(call)  # A slash command needs no label, so a draft is the better reason to give.
        message = f"this would submit text to {call.alias} with no sender's name; use `type`"
        next_commands = [call.command("clear")] if staged.may_clear(call.seen, ours) else []
        raise Refused("prose", message, *next_commands, call.command("read"), "surrogate help type")


def dialog(call: Call) -> None:
    seen = call.seen
    if not call.action.has(Trait.PRESSES_KEYS) or call.action.has(Trait.ANSWERS, Trait.DELETES):
        return
    if seen.dialog:
        message = f"{call.alias} {seen.dialog.described}"
    elif seen.profile and not seen.box:
        message = f"{call.alias} shows no input box, so keys could answer a dialog"
    else:
        return
    next_commands = (
        [call.command("clear")] if staged.may_clear(seen, call.memory.get("staged")) else []
    )
    if seen.dialog and seen.dialog.is_panel:
        next_commands.append(call.command("answer", "cancel"))
    raise Refused("dialog", message, call.command("read"), *next_commands, call.command("handoff"))


def draft(call: Call) -> None:
    seen = call.seen
    if not call.action.has(Trait.PRESSES_KEYS) or not (seen.box and seen.box.text):
        return
    ours = call.memory.get("staged")
    if not staged.may_clear(seen, ours):
        message = f"the box of {call.alias} holds text that surrogate did not put there"
        raise Refused("draft", message, call.command("read"), call.command("handoff"))
    if not call.action.has(Trait.DELETES) and not staged.is_ours(seen, ours):
        message = f"since a resize, the box of {call.alias} shows only the end of surrogate's text"
        raise Refused("draft", message, call.command("clear"))
    if call.action.has(Trait.TYPES_TEXT, Trait.ANSWERS):
        message = f"the box of {call.alias} still holds earlier text from surrogate"
        next_commands = [] if seen.dialog else [call.command("submit")]
        raise Refused("draft", message, *next_commands, call.command("clear"))


def unseen_paste(call: Call) -> None:
    would_join_it = call.action.adds_to_line or call.action.has(Trait.ANSWERS)
    if would_join_it and staged.may_hide(call.seen, call.memory.get("staged")):
        message = f"an earlier call broke off, and {call.alias} may hold its text unseen"
        raise Refused("draft", message, call.command("clear"))


def no_cancel_key(call: Call) -> None:
    """An agent with no profile is trusted to take Escape only while its screen says so."""
    seen = call.seen
    if not (call.action.has(Trait.STOPS_TURN) and seen.profile and seen.status == Status.RUNNING):
        return
    if not call.strokes:
        raise _no_key(call, "stop a turn of")
    from surrogate.detect.agent import working_rows

    offers = (re.search(r"(?i)\besc", seen.screen.rows[y]) for y in working_rows(seen))
    if seen.profile.is_generic and not (any(offers) or box_keys.is_inserting(seen)):
        message = f"no key is known to stop a turn of {call.alias}"
        raise Refused("agent-command", message, call.command("read"), call.command("handoff"))


def no_submit_key(call: Call) -> None:
    would_submit = call.seen.profile and box_keys.ENTER in call.strokes
    if would_submit and not call.action.has(Trait.ANSWERS) and not box_keys.bound(call.seen).submit:
        raise _no_key(call, "submit the box of")


def no_deleting_key(call: Call) -> None:
    if not (call.action.has(Trait.DELETES) and call.strokes and call.seen.profile):
        return
    if {*keys.presses(call.data)} & {*box_keys.bound(call.seen).forbidden}:
        raise _no_key(call, "empty the box of")


def asks_for_reason(seen: Observation) -> bool:
    """Whether the cursor is in an empty field for the reason why a dialog was declined."""
    screen = seen.screen
    if not (seen.profile and seen.dialog and screen.modes.cursor_visible) or seen.dialog.choices:
        return False
    above = "\n".join(screen.rows[: screen.cursor_y][-REASON_ROWS:])
    is_empty = not screen.before_cursor.strip(" ┃")
    return is_empty and bool(re.search(seen.profile.reason_field, above))


def _no_key(call: Call, purpose: str) -> Refused:
    message = (
        f"no key that surrogate may press is bound to {purpose} {call.alias}; "
        f"a person can bind one in {box_keys.bound(call.seen).file}"
    )
    return Refused("agent-command", message, call.command("handoff"), call.command("read"))


def _is_slash_command(box: str | None) -> bool:
    return bool(box and re.match(r"/\S", box) and len(box) <= LONGEST_COMMAND)
