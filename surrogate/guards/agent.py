"""Guards on input to an agent: its dialogs, a person's draft, and what would go unlabelled."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surrogate import keys
from surrogate.guards.case import TYPING, Case
from surrogate.observe import staged
from surrogate.result import Refusal

LONGEST_COMMAND = 40
_BACKSPACE = ("\x7f", "\b")


class Step(NamedTuple):
    press: str
    box: str | None  # what this call has put in the box before the press; None if unknown
    holds_message: bool


def steps(case: Case) -> Iterator[Step]:
    """The presses of a `send`, each with what the box will hold when it comes."""
    ours = case.memory.get("staged")
    holds_message = bool(ours and ours["is_message"] and staged.is_ours(case.seen, ours))
    box = "" if case.seen.box and not case.seen.box.text else None
    for stroke in case.strokes:
        for press in keys.presses(stroke.data):
            yield Step(press, box, holds_message)
            holds_message = False
            if press == "\r":
                box = ""
            elif box is not None and keys.is_text(press):
                box += press
            else:
                box = box[:-1] if box and press in _BACKSPACE else None


def unlabelled(case: Case) -> None:
    if not case.seen.profile:
        return
    ours = case.memory.get("staged")
    if case.action == "send":
        whole = keys.presses(case.memory.get("escape", "").encode() + case.data)
        submitting = [step for step in steps(case) if keys.submits(step.press)]
        # A key encoded across several strokes is never one that `steps` allowed.
        allowed = len(submitting) == sum(map(keys.submits, whole)) and all(
            step.holds_message or _is_slash_command(step.box) for step in submitting
        )
    elif case.action == "submit" and ours and staged.is_ours(case.seen, ours):
        allowed = ours["is_message"]
    else:
        return
    if not allowed:
        if case.data.startswith(b"/"):
            draft(case)  # that, not a missing label, is what stops a slash command
        message = f"this would submit text to {case.alias} with no sender's name; use `type`"
        ways = [case.command("clear")] if staged.may_clear(case.seen, ours) else []
        raise Refusal("prose", message, *ways, case.command("read"), "surrogate help type")


def dialog(case: Case) -> None:
    seen = case.seen
    if case.action not in TYPING or case.action in ("answer", "clear"):
        return
    if seen.dialog:
        message = f"{case.alias} is asking for a permission or a choice"
    elif seen.profile and not seen.box:
        message = f"{case.alias} shows no input box, so keys could answer a dialog"
    else:
        return
    ways = [case.command("clear")] if staged.may_clear(seen, case.memory.get("staged")) else []
    raise Refusal("dialog", message, case.command("read"), *ways, case.command("handoff"))


def draft(case: Case) -> None:
    seen = case.seen
    if case.action not in TYPING or not (seen.box and seen.box.text):
        return
    ours = case.memory.get("staged")
    if not staged.may_clear(seen, ours):
        message = f"the box of {case.alias} holds text that surrogate did not put there"
        raise Refusal("draft", message, case.command("read"), case.command("handoff"))
    if case.action != "clear" and not staged.is_ours(seen, ours):
        message = f"since a resize, the box of {case.alias} shows only the end of surrogate's text"
        raise Refusal("draft", message, case.command("clear"))
    if case.action in ("type", "answer"):
        message = f"the box of {case.alias} still holds earlier text from surrogate"
        ways = [] if seen.dialog else [case.command("submit")]
        raise Refusal("draft", message, *ways, case.command("clear"))


def unseen_paste(case: Case) -> None:
    would_join_it = case.action in ("type", "send", "answer")
    if would_join_it and staged.may_hide(case.seen, case.memory.get("staged")):
        message = f"an earlier call broke off, and {case.alias} may hold its text unseen"
        raise Refusal("draft", message, case.command("clear"))


def agent_command(case: Case) -> None:
    profile = case.seen.profile
    if not profile or case.action != "send":
        return
    always = {keys.parse(name).data.decode(): name for name in profile.forbidden_keys}
    at_empty_box = {
        keys.parse(name, mode).data.decode(): name
        for name in profile.forbidden_at_empty_box
        for mode in (False, True)
    }
    whole = keys.presses(case.memory.get("escape", "").encode() + case.data)
    found = next((always[press] for press in whole if press in always), None)
    for press, box, _ in steps(case):
        typed = ((box or "") + press).lstrip() if keys.is_text(press) else ""
        if typed.startswith("!"):
            found = "a leading !"
        elif press in at_empty_box and not box:
            found = at_empty_box[press]
        elif _command_name(typed) in profile.forbidden_commands:
            found = typed.split()[0]
        elif keys.submits(press) and box:
            found = found or _completion(_command_name(box), profile.forbidden_commands)
    if found:
        raise _forbidden(case, found)


def highlighted_command(case: Case) -> None:
    """Enter runs the popup's marked row, which need not be what was typed."""
    from surrogate.observe.box import highlighted_command as highlighted

    seen = case.seen
    if seen.profile and seen.box and seen.box.text.startswith("/"):
        name = highlighted(seen.screen, seen.box)
        if name in seen.profile.forbidden_commands:
            raise _forbidden(case, f"/{name}")


def _forbidden(case: Case, what: str) -> Refusal:
    message = f"{what} could quit {case.alias}, run a shell or widen its permissions"
    return Refusal("agent-command", message, case.command("handoff"))


def _is_slash_command(box: str | None) -> bool:
    return bool(box and box.startswith("/") and _command_name(box) and len(box) <= LONGEST_COMMAND)


def _command_name(typed: str) -> str:
    return typed[1:].partition(" ")[0].lower() if typed.startswith("/") else ""


def _completion(name: str, commands: Sequence[str]) -> str | None:
    """The forbidden command that a popup could complete this to."""
    return next((f"/{name} (/{c})" for c in commands if name and c.startswith(name)), None)
