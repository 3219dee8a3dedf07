"""`submit` and `clear`: the two ways on for text that stands in a box."""

from surrogate.gateway import delivery, gate, last_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import keys
from surrogate.model.errors import Failed
from surrogate.model.result import Result
from surrogate.model.session import PASTE_END, Stroke
from surrogate.model.states import Delivery
from surrogate.observe import staged
from surrogate.observe.observation import Observation

CLEAR_PATIENCE = 5.0
SHOWS_WITHIN = 2.0  # a paste that has not shown by then never arrived

# End of line, then: delete to the row's start, and the break before it. None of the agents takes
# a surplus one for an answer, or for quitting.
_TO_END, _DELETE_ROW = b"\x05", b"\x15\x7f"


def submit(target: str) -> Result:
    def plan(call: Call) -> list[Stroke]:
        return [] if _is_empty(call) else [Stroke(keys.ENTER)]

    def deliver(channel: Channel) -> Result:
        call = channel.call
        if not call.strokes:
            return Result(f"the box of {call.alias} is empty; nothing was pressed")
        if call.seen.profile:
            delivery.submit(channel, call.strokes[0])
        else:
            last_input.leave(channel, "")
            channel.write(call.strokes[0])
        return Result(f"{channel.delivery} {call.alias} id={call.id}")

    return gate.act(Request("submit", target), deliver, plan)


def clear(target: str) -> Result:
    return gate.act(Request("clear", target), _clear, _clearing_keys)


def _clearing_keys(call: Call) -> list[Stroke]:
    ours, box = call.memory.get("staged"), call.seen.box
    if not ours:
        return []
    # A tall box shows only its last rows, and Claude Code deletes one row a press.
    height = box.height if box else 1
    rows = height + ours["lines"] + ours["chars"] * 2 // call.seen.screen.width
    if staged.may_hide(call.seen, ours):
        return [Stroke(PASTE_END), Stroke(_TO_END + _DELETE_ROW * rows)]
    if not _holds_text(call.seen):
        return []
    return [Stroke(_TO_END + _DELETE_ROW * (rows if height > 1 else 1))]


def _clear(channel: Channel) -> Result:
    call = channel.call
    if not call.strokes:
        return Result(f"{call.alias} shows no text to clear; nothing was pressed")
    if not _holds_text(call.seen):
        _end_paste(channel)
    if _holds_text(channel.seen):
        channel.write(call.strokes[-1])
        if not channel.until(lambda seen: not _holds_text(seen), CLEAR_PATIENCE):
            raise Failed("unconfirmed", "its box did not clear")
        channel.remember({"staged": None, "message": None})
    elif ours := channel.memory["staged"]:  # should it show after all, it is still ours
        channel.remember({"staged": {**ours, "awaited_in": None}})
    channel.delivery = Delivery.CONFIRMED
    return Result(f"cleared {call.alias} id={call.id}")


def _end_paste(channel: Channel) -> None:
    """End a paste that may lack its end. Afterwards the box holds it, or nothing."""
    channel.write(Stroke(PASTE_END))
    if channel.until(lambda seen: staged.is_ours(seen, channel.memory["staged"]), SHOWS_WITHIN):
        return
    if _holds_text(channel.seen):
        raise Failed("unconfirmed", "its box now holds text that may be a person's")
    if channel.seen.terminal.unread:
        raise Failed("unconfirmed", "it is not reading its input")


def _holds_text(seen: Observation) -> bool:
    return bool(seen.box and seen.box.text)


def _is_empty(call: Call) -> bool:
    return call.seen.box is not None and not call.seen.box.text
