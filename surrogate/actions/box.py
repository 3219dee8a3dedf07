"""`submit` and `clear`: the two ways on for text that stands in a box."""

from surrogate import delivery, gateway, keys
from surrogate.actions import trail
from surrogate.channel import CONFIRMED, Channel
from surrogate.guards.case import Case, Request
from surrogate.observe import staged
from surrogate.observe.state import Observation
from surrogate.result import Failure, Result
from surrogate.session import PASTE_END, Stroke

CLEAR_PATIENCE = 5.0
SHOWS_WITHIN = 2.0  # a paste that has not shown by then never arrived

# End of line, then: delete to the row's start, and the break before it. None of the agents takes
# a surplus one for an answer, or for quitting.
_TO_END, _DELETE_ROW = b"\x05", b"\x15\x7f"


def submit(target: str) -> Result:
    def plan(case: Case) -> list[Stroke]:
        return [] if _is_empty(case) else [Stroke(keys.ENTER)]

    def deliver(channel: Channel) -> Result:
        case = channel.case
        if not case.strokes:
            return Result(f"the box of {case.alias} is empty; nothing was pressed")
        if case.seen.profile:
            delivery.submit(channel, case.strokes[0])
        else:
            trail.leave(channel, "")
            channel.write(case.strokes[0])
        return Result(f"{channel.delivery} {case.alias} id={case.id}")

    return gateway.act(Request("submit", target), deliver, plan)


def clear(target: str) -> Result:
    return gateway.act(Request("clear", target), _clear, _clearing_keys)


def _clearing_keys(case: Case) -> list[Stroke]:
    ours, box = case.memory.get("staged"), case.seen.box
    if not ours:
        return []
    # A tall box shows only its last rows, and Claude Code deletes one row a press.
    height = box.height if box else 1
    rows = height + ours["lines"] + ours["chars"] * 2 // case.seen.screen.width
    if staged.may_hide(case.seen, ours):
        return [Stroke(PASTE_END), Stroke(_TO_END + _DELETE_ROW * rows)]
    if not _holds_text(case.seen):
        return []
    return [Stroke(_TO_END + _DELETE_ROW * (rows if height > 1 else 1))]


def _clear(channel: Channel) -> Result:
    case = channel.case
    if not case.strokes:
        return Result(f"{case.alias} shows no text to clear; nothing was pressed")
    if not _holds_text(case.seen):
        _end_paste(channel)
    if _holds_text(channel.seen):
        channel.write(case.strokes[-1])
        if not channel.until(lambda seen: not _holds_text(seen), CLEAR_PATIENCE):
            raise Failure("unconfirmed", "its box did not clear")
        channel.remember({"staged": None, "message": None})
    elif ours := channel.memory["staged"]:  # should it show after all, it is still ours
        channel.remember({"staged": {**ours, "awaited_in": None}})
    channel.delivery = CONFIRMED
    return Result(f"cleared {case.alias} id={case.id}")


def _end_paste(channel: Channel) -> None:
    """End a paste that may lack its end. Afterwards the box holds it, or nothing."""
    channel.write(Stroke(PASTE_END))
    if channel.until(lambda seen: staged.is_ours(seen, channel.memory["staged"]), SHOWS_WITHIN):
        return
    if _holds_text(channel.seen):
        raise Failure("unconfirmed", "its box now holds text that may be a person's")
    if channel.seen.terminal.unread:
        raise Failure("unconfirmed", "it is not reading its input")


def _holds_text(seen: Observation) -> bool:
    return bool(seen.box and seen.box.text)


def _is_empty(case: Case) -> bool:
    return case.seen.box is not None and not case.seen.box.text
