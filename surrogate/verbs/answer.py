"""`answer`: the one deliberate way through a dialog."""

from surrogate.gateway import gate, last_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards.answer import CANCEL, cancels, chosen_number
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import keys, text
from surrogate.model.errors import Failed
from surrogate.model.result import Result
from surrogate.model.session import Stroke
from surrogate.model.states import Delivery
from surrogate.observe.observation import Observation

REDRAW_PATIENCE = 5.0


def answer(target: str, choice: str, dialog_id: str) -> Result:
    request = Request("answer", target, text.checked(choice), dialog_id=dialog_id)
    return gate.act(request, _deliver, _strokes, _patience)


def _patience(call: Call) -> float:
    """Claude Code shows the choices unmarked for a moment after its box is cleared."""
    box = call.seen.box
    returning = call.seen.dialog and box and not box.text and not any(_marker(call.seen))
    return REDRAW_PATIENCE if returning else gate.for_agents_box(call)


def _strokes(call: Call) -> list[Stroke]:
    """Arrows to the choice, then Enter. A digit would answer some dialogs at once and only mark
    the choice in others, and an Enter after it could then land in the next dialog."""
    number, dialog = chosen_number(call), call.seen.dialog
    if not (number and dialog):
        return [Stroke(keys.ESCAPE)] if cancels(call) else []
    marked = next((choice.number for choice in dialog.choices if choice.selected), number)
    arrow = keys.parse(
        "Down" if number > marked else "Up", call.seen.screen.modes.application_cursor
    )
    return [*[Stroke(arrow.data)] * abs(number - marked), Stroke(keys.ENTER)]


def _deliver(channel: Channel) -> Result:
    call = channel.call
    dialog, number = call.seen.dialog, chosen_number(call)
    assert dialog
    last_input.leave(channel, "")
    *arrows, last = call.strokes
    for arrow in arrows:
        marker = _marker(channel.seen)
        channel.write(arrow)
        channel.until(lambda seen: _marker(seen) != marker, REDRAW_PATIENCE)  # noqa: B023
    channel.write(last)

    def is_gone(seen: Observation) -> bool:
        return seen.dialog is None or seen.dialog.id != dialog.id

    gone = channel.until(is_gone, REDRAW_PATIENCE)
    if not gone:
        channel.remember({"dialog": None})  # if it is a second one, it must not keep this id
        raise Failed("unconfirmed", "the dialog, or one just like it, still shows")
    if not channel.seen.dialog:
        channel.remember({"dialog": None})
    channel.delivery = Delivery.CONFIRMED
    label = dialog.choices[number - 1].label if number else CANCEL
    fields = {"choice": {"number": number, "label": label}}
    return Result(f"answered {call.alias}: {label}", fields, next=[call.command("wait")])


def _marker(seen: Observation) -> list[bool]:
    return [choice.selected for choice in seen.dialog.choices] if seen.dialog else []
