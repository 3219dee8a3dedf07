"""`answer`: the one deliberate way through a dialog."""

import re
from contextlib import suppress

from surrogate.audit.redact import redact
from surrogate.detect.dialog import Dialog, public_choice
from surrogate.detect.observation import Observation
from surrogate.gateway import agent_input, answer_keys, last_input, put_back
from surrogate.gateway.answer_keys import Answer, Move
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.gate import Gate, box_timeout
from surrogate.gateway.guards import answer as guards
from surrogate.gateway.guards.answer import CANCEL
from surrogate.gateway.guards.call import Call, Request
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed
from surrogate.model.results.session import Answered, Choice
from surrogate.model.session import Stroke
from surrogate.model.states import Status
from surrogate.model.text import checked, with_breaks
from surrogate.store.session_state import HALF_DRAWN_FOR
from surrogate.verbs.submit import submit

REDRAW_TIMEOUT, PASTE_TIMEOUT = 5.0, 15.0
MOST_KEYS = 200  # A list that wraps around, and lacks the row that is sought, must not go on.


def answer(
    context: Context,
    session: str,
    choice: int | str | None,
    dialog_id: str,
    text: str | None = None,
) -> Answered:
    with Gate(context, _request(session, choice, dialog_id, text)) as gate:
        gate.wait_until_ready(_timeout)
        channel = gate.authorize(possible_strokes(gate.call))
        press(channel)
        chosen, page = _chosen(channel.call), _dialog(channel).page
        returned = _stage_returned(channel, chosen[0])
        result = Answered._of(gate.finish(), choice=chosen[0], next=[channel.call.command("wait")])
        result = result._replace(choices=chosen) if page and page.multiple else result
        return result._warned([_submit_again(channel.call, returned)]) if returned else result


def _stage_returned(channel: Channel, chosen: Choice) -> str | None:
    """The id of a message that the answer has put back in the box. An approval puts none back."""
    profile = channel.call.seen.profile
    if profile and re.fullmatch(profile.approve_once, chosen.label):
        return None
    with suppress(Error, OSError):  # The answer is in. Only a look after it has failed.
        return put_back.stage(channel)
    return None


def _submit_again(call: Call, message_id: str) -> str:
    """Submit a message that was confirmed, but that the answer has put back. Returns a warning."""
    happened = f"{call.title} put the message id={message_id} back in its box, unread"
    try:
        submit(call.context, call.alias, message_id=message_id)
    except Error as error:
        if error._stop:
            raise
        return f"{happened}; `{call.command('submit')}` submits it again"
    return f"{happened}, and surrogate submitted it again"


def _request(session: str, choice: int | str | None, dialog_id: str, text: str | None) -> Request:
    if choice is None and text is None:
        raise BadInput("name a choice, or give a free answer with --text")
    named = "" if choice is None else checked(str(choice))
    said = "" if text is None else with_breaks(checked(text), keep=False).strip(" ")
    is_cancel = named.strip().lower() == CANCEL
    if is_cancel and said:
        raise BadInput(f"`{CANCEL}` takes no text", "bad-choice")
    if not (dialog_id or is_cancel):
        raise BadInput("--dialog must name the dialog; `wait` or `read` gives its id")
    both = "\n".join(filter(None, (named, said)))
    return Request(Action.ANSWER, session, both, dialog_id=dialog_id, choice=named, free_text=said)


def _timeout(call: Call) -> float:
    """How long to wait. Claude Code marks no choice for a moment after its box is cleared."""
    box, dialog = call.seen.box, call.seen.dialog
    returning = dialog and dialog.asks and box and not box.text and not dialog.marked
    return REDRAW_TIMEOUT if returning else box_timeout(call)


def possible_strokes(call: Call) -> list[Stroke]:
    """The strokes that may be needed. There are none for a call that the guards will refuse."""
    try:
        is_agent = call.seen.dialog and call.seen.profile
        return answer_keys.possible(call.seen, guards.meant(call)) if is_agent else []
    except Error:
        return []


def _dialog(channel: Channel) -> Dialog:
    assert channel.call.seen.dialog
    return channel.call.seen.dialog


def _chosen(call: Call) -> list[Choice]:
    chosen = [public_choice(each._replace(checked=False)) for each in guards.chosen(call)]
    if said := call.request.free_text:
        chosen.append(Choice(number=None, label=redact(said)))
    return chosen or [Choice(number=None, label=CANCEL)]


def press(channel: Channel) -> None:
    """Press the keys of the call's answer, and wait until its dialog has gone."""
    meant = guards.meant(channel.call)
    last_input.remember(channel, "")
    try:
        _press_keys(channel, meant)
    except Error as error:
        if channel.written and _dialog(channel).page:
            error.message += f"; {_so_far(channel)}"
        raise
    _await_end(channel, meant)
    channel.progress.step(Step.CONFIRM)


def _press_keys(channel: Channel, meant: Answer) -> None:
    """Press one key at a time, and see each take effect, up to the one that ends the dialog."""
    call = channel.call
    assert call.seen.profile
    for _ in range(MOST_KEYS):
        if not (move := answer_keys.next_move(channel.seen, meant, channel.written)):
            raise guards.moved(call)
        if move.stroke == answer_keys.ENTER and answer_keys.has_pasted(channel.written):
            channel.clock.sleep(call.seen.profile.enter_after)
        channel.write(move.stroke)
        if not move.shows:
            return
        _await_effect(channel, meant, move)
    raise Failed("unconfirmed", "the row that was sought never showed")


def _await_effect(channel: Channel, meant: Answer, move: Move) -> None:
    now = channel.call._replace(written=channel.written, judged=channel.call.seen)
    is_paste = move.stroke.paste

    def has_acted(seen: Observation) -> bool:
        """An agent may draw a text first, and the tick beside it a frame later."""
        shows = guards.is_named(now._replace(seen=seen)) and move.shows and move.shows(seen)
        return bool(shows and answer_keys.next_move(seen, meant, now.written))

    if not channel.until(has_acted, PASTE_TIMEOUT if is_paste else REDRAW_TIMEOUT):
        guards.dialog_changed(now._replace(seen=channel.seen))
        what = "just this text" if is_paste else "what a key did"
        raise Failed("unconfirmed", f"the dialog never showed {what}")


def _so_far(channel: Channel) -> str:
    """What an answer that broke off has left in a question."""
    page = _dialog(channel).page
    done = ["its ticks may have changed"] if page and page.multiple else []
    done += ["the text was pasted"] if answer_keys.has_pasted(channel.written) else []
    return ", ".join([*done, "the key that gives the answer was not seen to go out"])


def _await_end(channel: Channel, meant: Answer) -> None:
    """Wait until the dialog has gone, and the next part of a question has come."""
    dialog = channel.seen.dialog  # This is the look at which the last key went out.
    assert dialog

    def is_gone(seen: Observation) -> bool:
        return seen.dialog is None or seen.dialog.id != dialog.id or seen.dialog.is_answered

    def is_redrawn(seen: Observation) -> bool:
        """Whether the screen has moved on too. The agent's records do so before it."""
        if seen.dialog and seen.dialog.is_answered:
            return False
        if dialog.page and seen.dialog and not seen.dialog.is_drawn:
            return False  # Its title or its state file lags behind.
        if seen.dialog is None or _as_drawn(seen.dialog, dialog) != _as_drawn(dialog, dialog):
            return is_gone(seen)
        if dialog.page:
            return False  # The next part has another tab, so this is the old frame as a rule.
        return is_gone(seen) and seen.reported != Status.RUNNING

    if not (channel.until(is_redrawn, REDRAW_TIMEOUT) or is_gone(channel.seen)):
        channel.remember({"dialog": None})  # If it is a second dialog, it must get a new id.
        raise Failed("unconfirmed", "the dialog, or one just like it, still shows")
    if dialog.calls and channel.seen.dialog and not channel.seen.dialog.calls:
        # This may be only what is left of the old frame, while the agent draws over it.
        channel.until(lambda seen: not seen.dialog or seen.dialog.calls, HALF_DRAWN_FOR)
    page = _dialog(channel).page
    # A review has no field, and a part that is numbered as the last is followed by none.
    has_next = page and page.tab and page.free and not re.match(r"(\d+)/\1$", page.tab)
    if has_next and not meant.escapes:
        channel.until(lambda seen: seen.dialog and seen.dialog.marked, REDRAW_TIMEOUT)
    agent_input.leave_reason_empty(channel)
    if not channel.seen.dialog:
        channel.remember({"dialog": None})


def _as_drawn(dialog: Dialog, answered: Dialog) -> object:
    """What shows of a dialog. A question's text may come from its request, and end with that."""
    if not answered.page:
        return dialog.text
    page = dialog.page
    rows = page.rows if page else dialog.choices
    return page.tab if page else "", [row.label for row in rows]
