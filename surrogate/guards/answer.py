"""Guards on `answer`: which dialog is meant, and which choices are a person's to make."""

import re

from surrogate import keys
from surrogate.guards import dcg
from surrogate.guards.case import Case
from surrogate.result import BadInput, Refusal
from surrogate.session import Stroke

CANCEL = "cancel"


def cancels(case: Case) -> bool:
    """Whether CHOICE asks for Escape in a dialog that offers it. At a box, Escape ends a turn."""
    seen = case.seen
    if case.request.text.strip().lower() != CANCEL or chosen_number(case) or seen.box:
        return False
    return bool(re.search(r"(?i)\besc(ape)?\b", "\n".join(seen.screen.last_rows(6))))


def chosen_number(case: Case) -> int | None:
    """CHOICE is a number, or a choice's whole label."""
    wanted = case.request.text.strip().lower()
    choices = case.seen.dialog.choices if case.seen.dialog else ()
    return next((c.number for c in choices if wanted in (str(c.number), c.label.lower())), None)


def dialog_changed(case: Case) -> None:
    dialog = case.seen.dialog
    if case.action == "answer" and (dialog is None or dialog.id != case.request.dialog_id):
        now = "another" if dialog else "no"
        message = f"{case.alias} shows {now} dialog now, not {case.request.dialog_id}"
        raise Refusal("dialog-changed", message, case.command("read"))


def reserved_choice(case: Case) -> None:
    if case.action != "answer":
        return
    dialog, profile = case.seen.dialog, case.seen.profile
    assert dialog and profile
    if cancels(case):
        return
    if sum(choice.selected for choice in dialog.choices) != 1:
        raise _reserved(case, "surrogate cannot read the choices of this dialog")
    if not (number := chosen_number(case)):
        raise BadInput(f"the dialog's choices are 1 to {len(dialog.choices)}", "bad-choice")
    label = dialog.choices[number - 1].label
    if re.fullmatch(profile.decline, label):
        return
    launch = case.memory.get("launch")
    if re.fullmatch(profile.trust, label):
        if not case.caller.started(launch):
            raise _reserved(case, "you may trust a folder only in a session that you started")
        return
    if not (re.fullmatch(profile.approve_once, label) and re.search(profile.once_in, dialog.text)):
        raise _reserved(case, f"{label!r} is not known to hold for this once only")
    if case.caller.agent and not case.caller.owns(launch):
        raise _reserved(case, "an agent may approve only in a session that it started")
    asked = re.search(profile.command, dialog.text, re.MULTILINE)
    command = asked[1] if asked else dialog.text
    # The screen does not tell a line break from a wrap, so both readings are judged.
    for reading in dict.fromkeys((command, " ".join(command.split("\n")))):
        if objection := dcg.objection(reading):
            raise _reserved(case, objection)


def marker_is_on_choice(case: Case, stroke: Stroke) -> None:
    """Enter takes whichever choice is marked, and a person may have moved the marker."""
    assert case.seen.dialog
    marked = [choice.number for choice in case.seen.dialog.choices if choice.selected]
    if stroke.data == keys.ENTER and marked != [chosen_number(case)]:
        raise Refusal("dialog-changed", f"{case.alias} marks another choice", case.command("read"))


def _reserved(case: Case, cause: str) -> Refusal:
    message = f"that choice is a person's to make: {cause}"
    return Refusal("reserved-choice", message, case.command("handoff"), case.command("read"))
