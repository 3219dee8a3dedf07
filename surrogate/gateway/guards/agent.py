"""Guards on input to an agent: its dialogs, a person's draft, and what would go unlabelled."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from surrogate.detect import prompts, staged
from surrogate.detect.agent import working_rows
from surrogate.gateway import box_keys
from surrogate.gateway.guards import last_look
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.actions import Trait
from surrogate.model.errors import Refused
from surrogate.model.states import Status
from surrogate.system import processes

LONGEST_COMMAND = 40
_BACKSPACE = ("\x7f", "\b")


class Step(NamedTuple):
    press: str
    box: str | None  # This call has put this in the box before the press. None means unknown.
    holds_message: bool


def steps(call: Call) -> Iterator[Step]:
    """The presses of a `send`, each with what the box will hold when it comes."""
    ours = call.state.get("staged")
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
    """Refuse keys that would submit text with no sender's name."""
    ours = call.state.get("staged")
    if call.action.sends_raw_keys:
        whole = keys.presses(call.state.get("escape", "").encode() + call.data)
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
        message = f"this would submit text to {call.title} with no sender's name; use `type`"
        next_commands = last_look.clear_if_possible(call)
        raise Refused("prose", message, *next_commands, call.command("read"), "surrogate help type")


def first_prompt(call: Call) -> None:
    """Refuse an agent's command line that starts another agent with an unlabelled prompt."""
    seen, is_run = call.seen, call.action.types_command
    is_for_shell = seen.takes_commands or call.request.ahead
    if not (call.actor.agent and is_for_shell and (is_run or call.enters_text)):
        return
    from surrogate.agents.arguments import UnclearPrompt
    from surrogate.detect import launched_agent

    typed = keys.line_after(prompts.own_text(seen.screen, call.state), call.data)
    line = call.request.text if is_run else typed
    try:
        launched_agent.check_line(line, processes.cwd(seen.program.pid))
    except UnclearPrompt as cause:
        raise unlabelled_prompt(cause) from None


def unlabelled_prompt(cause: Exception) -> Refused:
    message = (
        f"an agent's first prompt needs a label, but {cause}; give it in `new -- AGENT PROMPT`, or "
        "start the agent with no prompt and then use `type`"
    )
    return Refused("first-prompt", message, "surrogate help new", "surrogate help type")


def dialog(call: Call) -> None:
    """Refuse keys that a dialog could take for its answer."""
    seen = call.seen
    # A dialog that waits behind this call's text gets no key until that text is submitted.
    is_typing = call.written and not call.action.has(Trait.STOPS_TURN)
    if is_typing and last_look.box_holds_dialogs_back(call):
        return
    if seen.dialog:
        message = f"{call.title} {seen.dialog.described}"
    elif seen.profile and not seen.box:
        message = f"{call.title} shows no input box, so keys could answer a dialog"
    else:
        return
    next_commands = last_look.clear_if_possible(call)
    if seen.dialog and seen.dialog.is_panel:
        next_commands.append(call.command("answer", "cancel"))
    raise Refused("dialog", message, call.command("read"), *next_commands, call.command("handoff"))


def draft(call: Call) -> None:
    """Refuse keys that would join, submit or delete text in the box that is not this call's."""
    seen = call.seen
    if not (seen.box and seen.box.text):
        return
    ours = call.state.get("staged")
    if not staged.may_clear(seen, ours):
        message = f"the box of {call.title} holds text that surrogate did not put there"
        raise Refused("draft", message, call.command("read"), call.command("handoff"))
    if not call.action.has(Trait.DELETES) and not staged.is_ours(seen, ours):
        message = f"since a resize, the box of {call.title} shows only the end of surrogate's text"
        raise Refused("draft", message, call.command("clear"))
    if call.action.has(Trait.TYPES_TEXT, Trait.ANSWERS):
        message = f"the box of {call.title} still holds earlier text from surrogate"
        next_commands = [] if seen.dialog else [call.command("submit")]
        raise Refused("draft", message, *next_commands, call.command("clear"))


def unseen_paste(call: Call) -> None:
    """Refuse input while the agent may hold a paste whose end never came."""
    would_join_it = call.action.adds_to_line or call.action.has(Trait.ANSWERS)
    if would_join_it and staged.may_hide(call.seen, call.state.get("staged")):
        message = f"an earlier call broke off, and {call.title} may hold its text unseen"
        raise Refused("draft", message, call.command("clear"))


def no_cancel_key(call: Call) -> None:
    """Refuse if no key is known to stop the turn. An unknown agent must offer Escape itself."""
    seen = call.seen
    if not seen.profile or seen.status != Status.RUNNING:
        return
    if not call.strokes:
        raise _no_key(call, "stop a turn of")
    offers = (re.search(r"(?i)\besc", seen.screen.rows[y]) for y in working_rows(seen))
    if seen.profile.is_generic and not (any(offers) or box_keys.is_inserting(seen)):
        message = f"no key is known to stop a turn of {call.title}"
        raise Refused("agent-command", message, call.command("read"), call.command("handoff"))


def no_submit_key(call: Call) -> None:
    if box_keys.ENTER in call.strokes and not box_keys.bound(call.seen).submit:
        raise _no_key(call, "submit the box of")


def no_deleting_key(call: Call) -> None:
    if call.strokes and {*keys.presses(call.data)} & {*box_keys.bound(call.seen).forbidden}:
        raise _no_key(call, "empty the box of")


def _no_key(call: Call, purpose: str) -> Refused:
    message = (
        f"no key that surrogate may press is bound to {purpose} {call.title}; "
        f"a person can bind one in {box_keys.bound(call.seen).file}"
    )
    return Refused("agent-command", message, call.command("handoff"), call.command("read"))


def _is_slash_command(box: str | None) -> bool:
    return bool(box and re.match(r"/\S", box) and len(box) <= LONGEST_COMMAND)
