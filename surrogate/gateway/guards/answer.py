"""Guards on `answer`: which dialog is meant, what is chosen, and who may choose that."""

import os
import re

from surrogate.detect import staged
from surrogate.detect.dialog import Choice, Dialog
from surrogate.detect.observation import Observation
from surrogate.gateway import answer_keys
from surrogate.gateway.answer_keys import Answer
from surrogate.gateway.guards import last_look, policy
from surrogate.gateway.guards.call import Call
from surrogate.identity import rights
from surrogate.model import text
from surrogate.model.errors import BadInput, Error, Refused
from surrogate.model.states import Asks
from surrogate.model.widths import cells
from surrogate.system import processes

CANCEL, YES, NO = "cancel", "yes", "no"
PAST_DCG = "it can be approved only in the pane or on the page"
FIELD_MARGIN = 16  # A field is narrower than the screen by at most so many columns.
HEAD_ROWS = 4  # A question's tabs and frame take so many rows above its text.


def dialog_changed(call: Call) -> None:
    """Refuse unless the dialog on the screen is the one that the answer names."""
    dialog = call.seen.dialog
    if last_look.ends_decline(call):
        return
    if not (call.request.dialog_id or is_named(call)):
        raise BadInput(f"{call.title} shows no panel, so --dialog must name its dialog")
    if dialog and dialog.is_answered:
        raise last_look.answered_already(call)
    if not is_named(call):
        now = "another" if dialog else "no"
        message = f"{call.title} shows {now} dialog now, not {call.request.dialog_id}"
        raise Refused("dialog-changed", message, call.command("read"))


def is_named(call: Call) -> bool:
    """Whether the dialog on the screen is the one that the answer names."""
    if not (dialog := call.seen.dialog) or dialog.is_answered:
        return False
    if not call.request.dialog_id:
        return dialog.is_panel  # Closing a panel decides nothing, so any panel will do.
    if dialog.id == call.request.dialog_id:
        return True
    # A long text pushes the question's words off the screen, and then stands for them.
    is_pushed_off = dialog.starts_unseen and answer_keys.has_pasted(call.written)
    return is_pushed_off and staged.field_shows(call.seen, _text(call))


def reserved_choice(call: Call) -> None:
    """Refuse a choice that is not this caller's to make."""
    dialog, profile = call.seen.dialog, call.seen.profile
    assert dialog and profile
    if _cancels(call):
        return
    if not dialog.asks:
        raise _reserved(call, f"{call.title} {dialog.described}")
    if not dialog.marked:
        raise _reserved(call, "surrogate cannot read the choices of this dialog")
    answer, page = meant(call), dialog.page
    if answer.escapes or call.actor.at_page:
        return
    if rights.is_by_hand(call.context, call.actor):
        # A loop at a person's prompt looks just like them, so DCG still judges an approval.
        declines = answer.numbers == (_meaning(call.seen, NO),)
        return _ask_dcg(call) if dialog.asks_permission(profile) and not declines else None
    if page and page.asks == Asks.QUESTION:
        return _for_owner(call, "answer a question")
    if answer.text:
        return _for_owner(call, "answer a plan")
    (label,) = (choice.label for choice in dialog.choices if choice.number == answer.numbers[0])
    shown = call.seen.masked(label)
    if not dialog.is_own:
        cause = f"the model may have written {shown!r}, and it is not known what that would do"
        raise _reserved(call, cause, may_cancel=True)
    if re.fullmatch(page.layout.decline if page else profile.decline, label):
        return
    if page:
        if not re.fullmatch(page.layout.accept, label):
            raise _reserved(
                call, f"{shown!r} may widen what the agent is allowed; `{YES}` does not"
            )
        return _for_owner(call, "accept a plan")
    if re.fullmatch(profile.trust, label):
        if not call.actor.is_owner(call.state):
            cause = "you may trust a folder only in a session that you started or were given"
            raise _reserved(call, cause)
        return
    if not (re.fullmatch(profile.approve_once, label) and dialog.asks_permission(profile)):
        raise _reserved(call, f"{shown!r} is not known to hold for this once only")
    _for_owner(call, "approve")
    _ask_dcg(call)


def _for_owner(call: Call, deed: str) -> None:
    if call.actor.agent and not call.actor.owns(call.settings, call.state):
        cause = f"an agent may {deed} only in a session that it started or was given"
        raise _reserved(call, cause, may_cancel=bool(call.seen.dialog and call.seen.dialog.page))


def _ask_dcg(call: Call) -> None:
    if not call.settings.which("dcg"):
        return
    from surrogate.detect import dialog_command

    if (readings := dialog_command.for_dcg(call.seen)) is None:
        cause = "the screen shows only a part of it, so DCG cannot judge it"
        raise _reserved(call, f"{cause}; {PAST_DCG}")
    for reading in readings:
        if objection := policy.dcg_objection(call.settings, reading):
            raise _reserved(call, f"{objection.cause}; {PAST_DCG}")


def at_persons_prompt(call: Call) -> None:
    """Refuse an agent's keys for `watch` or `answer`, which would take them for a person's."""
    argv = processes.argv(call.seen.program.pid) if call.actor.agent else []
    is_surrogate = "surrogate" in map(os.path.basename, argv[:4])
    if is_surrogate and not {"watch", "answer"}.isdisjoint(argv):
        raise _reserved(call, f"{call.title} takes a person's answers to dialogs")


def draft(call: Call) -> None:
    """Refuse an answer that would add to, submit or delete text that is in a question's field."""
    page = call.seen.dialog.page if call.seen.dialog else None
    if not (page and page.draft) or answer_keys.has_pasted(call.written) or meant(call).escapes:
        return
    if call.request.free_text or page.free in page.checked or (page.is_open and page.layout.opens):
        message = f"the question in {call.title} has text in its field that this call did not type"
        cancel = call.command("answer", CANCEL, "--dialog", call.request.dialog_id)
        raise Refused("draft", message, call.command("read"), call.command("handoff"), cancel)


def is_next_key(now: Call) -> None:
    """Refuse a key that this look does not call for, since a person may have moved the marker."""
    if last_look.ends_decline(now):
        return
    move = answer_keys.next_move(now.seen, meant(now), now.written)
    if not move or move.stroke != now.stroke:
        raise moved(now)


def moved(call: Call) -> Refused:
    message = f"{call.title} marks another choice, or holds other text"
    return Refused("dialog-changed", message, call.command("read"))


def offers_escape(seen: Observation) -> bool:
    if seen.box:
        return False  # At a box, Escape ends a turn.
    if seen.dialog and not seen.dialog.asks:
        return seen.dialog.is_panel  # In a subagent's view, Escape would stop the subagent.
    if seen.dialog and seen.dialog.page:
        return True
    if seen.dialog and seen.profile and re.search(seen.profile.overlay, seen.dialog.text, re.M):
        return True  # An overlay offers Escape beside its title.
    return bool(re.search(r"(?i)\besc(ape)?\b", "\n".join(seen.screen.last_rows(6))))


def meant(call: Call) -> Answer:
    """What the call chooses in the dialog that was judged. It raises if that fits no choice.

    `cancel` names no label, since the model may have written it. In an agent's own dialog that
    offers no Escape, it stands for the choice that declines.
    """
    seen, wanted = call.first_seen, _wanted(call)
    dialog, profile = seen.dialog, seen.profile
    assert dialog and profile
    page, typed = dialog.page, _text(call)
    if _cancels(call):
        return Answer()
    if wanted == CANCEL:
        if not (declining := _meaning(seen, NO)):
            raise _reserved(call, "the dialog offers no Escape, and no choice is known to decline")
        return Answer((declining,))
    if wanted == NO and page and page.asks == Asks.PLAN and not (_meaning(seen, NO) or typed):
        return Answer()
    words = [wanted] if _number(seen, wanted) or not (page and page.multiple) else wanted.split(",")
    numbers = {_number(seen, word.strip()) for word in words} if wanted else set()
    if 0 in numbers:
        raise _bad_choice(_choices_of(dialog, call.title))
    if page and page.free in numbers and not typed:
        raise _bad_choice("that choice is for a free answer; give it with --text")
    numbers -= {page.free} if page else set()
    if typed:
        _check_text(seen, typed, bool(numbers))
    return Answer(tuple(sorted(numbers)), typed)


def chosen(call: Call) -> list[Choice]:
    """The choices that the call makes, masked, for its result and the log."""
    numbers = meant(call).numbers
    return [each for each in call.first_seen.masked_dialog().choices if each.number in numbers]


def as_logged(call: Call) -> str:
    """The chosen labels and the free answer, or else what was asked for if that fits no choice."""
    try:
        labels = [each.label for each in chosen(call)] if call.seen.profile else []
    except Error:
        labels = []
    said = [call.request.free_text] if call.request.free_text else []
    return ", ".join([*labels, *said]) if labels else call.request.text


def _wanted(call: Call) -> str:
    return call.request.choice.strip().lower()


def _cancels(call: Call) -> bool:
    """Whether CHOICE asks for Escape in a dialog that offers it."""
    return _wanted(call) == CANCEL and offers_escape(call.first_seen)


def _text(call: Call) -> str:
    """The free answer as it is pasted. The model must not take an agent's for its user's."""
    if not (said := call.request.free_text):
        return ""
    if call.actor.agent:
        return text.bookended(said, call.actor.signature(call.seen.session.socket), call.id)
    # A last space closes a popup, and keeps a final backslash from eating the Enter.
    return text.without_bookends(said) + " " * bool(re.search(r"(\\|(?<!\S)[@$]\S*)$", said))


def _check_text(seen: Observation, typed: str, has_choices: bool) -> None:
    assert seen.dialog
    page = seen.dialog.page
    if not (page and page.takes_text):
        raise _bad_choice("this dialog takes no free answer")
    if has_choices and not page.multiple:
        raise _bad_choice("this dialog takes a choice or a free answer, and not both")
    if page.multiple and page.layout.ends:  # The list then shows it whole, and must still fit.
        spare_rows = max(0, seen.dialog.rows.start - HEAD_ROWS)
        if cells(typed) > (room := spare_rows * (seen.screen.width - FIELD_MARGIN)):
            message = f"this question has room for {room} characters; name a file that has the text"
            raise BadInput(message, "too-long")


def _number(seen: Observation, word: str) -> int:
    """The row that this word names: by its number, its whole label, or its meaning. Else 0."""
    assert seen.dialog
    dialog, page = seen.dialog, seen.dialog.page
    named = [choice.number for choice in dialog.choices if str(choice.number) == word]
    if page and page.free and word == str(page.free):
        named.append(page.free)
    if named or not word:
        return named[0] if named else 0
    words = word.split()
    for choice in (*dialog.choices, *seen.masked_dialog().choices):
        if words in (_words(choice.label), _words(choice.label, choice.description)):
            return choice.number
    if page and page.free and re.fullmatch(page.layout.free, word, re.IGNORECASE):
        return page.free
    return _meaning(seen, word)


def _words(*said: str) -> list[str]:
    return " ".join(said).lower().split()


def _meaning(seen: Observation, word: str) -> int:
    """The choice that `yes` or `no` stands for in an agent's own dialog, or 0."""
    dialog, profile = seen.dialog, seen.profile
    assert dialog and profile
    if dialog.page:
        labels = {YES: dialog.page.layout.accept, NO: dialog.page.layout.decline}
    elif dialog.asks_permission(profile):
        labels = {YES: profile.approve_once, NO: profile.decline}
    else:
        labels = {NO: profile.decline}
    choices = dialog.choices if dialog.is_own and word in labels else ()
    return next((each.number for each in choices if re.fullmatch(labels[word], each.label)), 0)


def _choices_of(dialog: Dialog, title: str) -> str:
    if not dialog.choices:
        return "the dialog has no choices; give a free answer with --text"
    said = f"the dialog's choices are {dialog.choices[0].number} to {dialog.choices[-1].number}"
    if dialog.page and dialog.page.is_partial:
        return f"{said}; {title} shows no more, and tells all only to the hook that `setup` adds"
    return f"{said}, or several as in 1,2" if dialog.page and dialog.page.multiple else said


def _bad_choice(message: str) -> BadInput:
    return BadInput(message, "bad-choice")


def _reserved(call: Call, cause: str, may_cancel: bool = False) -> Refused:
    commands = [call.command("handoff"), call.command("read")]
    if may_cancel and offers_escape(call.seen):
        cause += f"; `{CANCEL}` declines"
        commands.insert(0, call.command("answer", CANCEL, "--dialog", call.request.dialog_id))
    return Refused("reserved-choice", f"that choice is a person's to make: {cause}", *commands)
