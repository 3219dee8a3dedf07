"""`answer`: the one deliberate way through a dialog."""

from functools import partial

from surrogate.detect.observation import Observation
from surrogate.gateway import agent_input, last_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.gate import Gate, box_timeout
from surrogate.gateway.guards.answer import CANCEL, cancels, chosen_number
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import keys
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Failed
from surrogate.model.results.session import Answered, Choice
from surrogate.model.session import Stroke
from surrogate.model.states import Status
from surrogate.model.text import checked

REDRAW_TIMEOUT = 5.0


def answer(
    context: Context,
    session: str,
    choice: int | str | None,
    dialog_id: str,
    text: str | None = None,
) -> Answered:
    if text is not None:
        raise BadInput("this dialog takes no text", "bad-choice")
    if choice is None:
        raise BadInput("name a choice, or give a free answer with --text")
    request = Request(Action.ANSWER, session, checked(str(choice)), dialog_id=dialog_id)
    if not dialog_id and request.text.strip().lower() != CANCEL:
        raise BadInput("--dialog must name the dialog; `wait` or `read` gives its id")
    with Gate(context, request) as gate:
        gate.wait_until_ready(_timeout)
        channel = gate.authorize(_strokes(gate.call))
        chosen = _choose(channel)
        return Answered._of(gate.finish(), choice=chosen, next=[channel.call.command("wait")])


def _timeout(call: Call) -> float:
    """How long to wait. Claude Code marks no choice for a moment after its box is cleared."""
    box = call.seen.box
    asks = call.seen.dialog and call.seen.dialog.asks
    returning = asks and box and not box.text and not any(_marker(call.seen))
    return REDRAW_TIMEOUT if returning else box_timeout(call)


def _strokes(call: Call) -> list[Stroke]:
    """Plan the keys: arrows to the choice, and then Enter.

    A digit would answer some dialogs at once and only mark the choice in others. An Enter after it
    could then land in the next dialog.
    """
    number, dialog = chosen_number(call), call.seen.dialog
    if not (number and dialog):
        return [Stroke(keys.ESCAPE)] if cancels(call) else []
    marked = next((choice.number for choice in dialog.choices if choice.selected), number)
    back, forth = ("Left", "Right") if dialog.across else ("Up", "Down")
    arrow = keys.parse(
        forth if number > marked else back, call.seen.screen.modes.application_cursor
    )
    return [*[Stroke(arrow.data)] * abs(number - marked), Stroke(keys.ENTER)]


def _choose(channel: Channel) -> Choice:
    call = channel.call
    dialog, number = call.seen.dialog, chosen_number(call)
    assert dialog
    last_input.remember(channel, "")
    *arrows, last = call.strokes
    for arrow in arrows:
        marker = _marker(channel.seen)
        channel.write(arrow)
        channel.until(partial(_has_moved, marker), REDRAW_TIMEOUT)
    channel.write(last)

    def is_gone(seen: Observation) -> bool:
        return seen.dialog is None or seen.dialog.id != dialog.id

    def is_redrawn(seen: Observation) -> bool:
        """Whether the screen has moved on too. The agent's records do so before it."""
        if seen.dialog is None or seen.dialog.text != dialog.text:
            return is_gone(seen)
        has_result = bool(dialog.calls) and not seen.dialog.calls
        return is_gone(seen) and not (has_result or seen.reported == Status.RUNNING)

    if not (channel.until(is_redrawn, REDRAW_TIMEOUT) or is_gone(channel.seen)):
        channel.remember({"dialog": None})  # If it is a second dialog, it must get a new id.
        raise Failed("unconfirmed", "the dialog, or one just like it, still shows")
    agent_input.leave_reason_empty(channel)
    if not channel.seen.dialog:
        channel.remember({"dialog": None})
    channel.progress.step(Step.CONFIRM)
    label = call.seen.masked_dialog().choices[number - 1].label if number else CANCEL
    return Choice(number=number, label=label)


def _has_moved(marker: list[bool], seen: Observation) -> bool:
    """Whether the marker is on another choice. A half-drawn frame lacks some of the choices."""
    now = _marker(seen)
    return now != marker and len(now) == len(marker) and any(now)


def _marker(seen: Observation) -> list[bool]:
    return [choice.selected for choice in seen.dialog.choices] if seen.dialog else []
