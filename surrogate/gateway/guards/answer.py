"""Guards on `answer`: which dialog is meant, and which choices are a person's to make."""

import re

from surrogate.detect.observation import Observation
from surrogate.gateway.guards import last_look, policy
from surrogate.gateway.guards.call import Call
from surrogate.model import keys
from surrogate.model.errors import BadInput, Refused

CANCEL, YES, NO = "cancel", "yes", "no"


def dialog_changed(call: Call) -> None:
    """Refuse unless the dialog on the screen is the one that the answer names."""
    dialog = call.seen.dialog
    if last_look.ends_decline(call):
        return
    if not call.request.dialog_id:  # Closing a panel decides nothing, so any panel will do.
        if not (dialog and dialog.is_panel):
            raise BadInput(f"{call.alias} shows no panel, so --dialog must name its dialog")
    elif dialog is None or dialog.id != call.request.dialog_id:
        now = "another" if dialog else "no"
        message = f"{call.alias} shows {now} dialog now, not {call.request.dialog_id}"
        raise Refused("dialog-changed", message, call.command("read"))


def reserved_choice(call: Call) -> None:
    """Refuse a choice that is a person's to make: all but declining, and approving once."""
    dialog, profile = call.seen.dialog, call.seen.profile
    assert dialog and profile
    if cancels(call):
        return
    if not dialog.asks:
        raise _reserved(call, f"{call.alias} {dialog.described}")
    if sum(choice.selected for choice in dialog.choices) != 1:
        raise _reserved(call, "surrogate cannot read the choices of this dialog")
    number = chosen_number(call)
    if not number and _wanted(call) == CANCEL:
        raise _reserved(call, "the dialog offers no Escape, and no choice is known to decline")
    if not number:
        raise BadInput(f"the dialog's choices are 1 to {len(dialog.choices)}", "bad-choice")
    label = dialog.choices[number - 1].label
    if call.actor.at_page:
        return
    shown = call.seen.masked(label)
    if not dialog.is_own:
        raise _not_known_as_own(call, shown)
    if re.fullmatch(profile.decline, label):
        return
    from surrogate.detect import dialog_command

    launch = call.state.get("launch")
    if re.fullmatch(profile.trust, label):
        if not call.actor.started(launch):
            raise _reserved(call, "you may trust a folder only in a session that you started")
        return
    if not (re.fullmatch(profile.approve_once, label) and re.search(profile.once_in, dialog.text)):
        raise _reserved(call, f"{shown!r} is not known to hold for this once only")
    if call.actor.agent and not call.actor.owns(launch):
        raise _reserved(call, "an agent may approve only in a session that it started")
    if call.settings.which("dcg") and dialog_command.is_cut(call.seen):
        raise _reserved(call, "the screen shows only a part of it, so DCG cannot judge it")
    command = dialog.command(profile) or dialog.text
    # The screen does not tell a line break from a wrap, so both readings are judged.
    for reading in dict.fromkeys((command, " ".join(command.split("\n")))):
        if objection := policy.dcg_objection(call.settings, reading):
            raise _reserved(call, objection.cause)


def marker_is_on_choice(call: Call) -> None:
    """Refuse an Enter while another choice is marked, since a person may have moved the marker."""
    if last_look.ends_decline(call):
        return
    assert call.seen.dialog and call.stroke
    marked = [choice.number for choice in call.seen.dialog.choices if choice.selected]
    if call.stroke.data == keys.ENTER and marked != [chosen_number(call)]:
        raise Refused("dialog-changed", f"{call.alias} marks another choice", call.command("read"))


def cancels(call: Call) -> bool:
    """Whether CHOICE asks for Escape in a dialog that offers it."""
    return _wanted(call) == CANCEL and offers_escape(call.seen)


def offers_escape(seen: Observation) -> bool:
    if seen.box:
        return False  # At a box, Escape ends a turn.
    if seen.dialog and not seen.dialog.asks:
        return seen.dialog.is_panel  # In a subagent's view, Escape would stop the subagent.
    if seen.dialog and seen.profile and re.search(seen.profile.overlay, seen.dialog.text, re.M):
        return True  # An overlay offers Escape beside its title.
    return bool(re.search(r"(?i)\besc(ape)?\b", "\n".join(seen.screen.last_rows(6))))


def chosen_number(call: Call) -> int | None:
    """The number of the choice that CHOICE names: by its number, or else by its whole label.

    `cancel` names no label, since the model may have written it. In an agent's own dialog that
    offers no Escape, it stands for the choice that declines.
    """
    dialog, profile, wanted = call.seen.dialog, call.seen.profile, _wanted(call)
    if not (dialog and profile) or cancels(call):
        return None
    if wanted == CANCEL:
        own = dialog.choices if dialog.is_own else ()
        named = [c for c in own if re.fullmatch(profile.decline, c.label)]
    else:
        named = [c for c in dialog.choices if str(c.number) == wanted]
        labelled = (*dialog.choices, *call.seen.masked_dialog().choices)
        named += [c for c in labelled if c.label.lower() == wanted]
        if dialog.is_own and (wanted == NO or (wanted == YES and dialog.asks_permission(profile))):
            meant = profile.decline if wanted == NO else profile.approve_once
            named += [c for c in dialog.choices if re.fullmatch(meant, c.label)]
    return named[0].number if named else None


def _wanted(call: Call) -> str:
    return call.request.text.strip().lower()


def _not_known_as_own(call: Call, label: str) -> Refused:
    assert call.seen.dialog
    cause = f"the model may have written {label!r}, and would take it for its user's answer"
    if not offers_escape(call.seen):
        return _reserved(call, cause)
    cancel = call.command("answer", CANCEL, "--dialog", call.seen.dialog.id)
    return _reserved(call, f"{cause}; `{CANCEL}` declines", cancel)


def _reserved(call: Call, cause: str, *first_commands: str) -> Refused:
    message = f"that choice is a person's to make: {cause}"
    commands = *first_commands, call.command("handoff"), call.command("read")
    return Refused("reserved-choice", message, *commands)
