"""Getting text into an agent once: paste, see it, press Enter, see the box clear."""

import time

from surrogate import polling, text
from surrogate.channel import CONFIRMED, Channel
from surrogate.memory import Message
from surrogate.observe import staged, state
from surrogate.observe.state import Observation
from surrogate.result import Ended, Failure, NotSent, Refusal
from surrogate.session import Stroke

DRAW_PATIENCE = 30.0  # for a paste to show in the box
OTHER_TEXT_PATIENCE = 2.0  # a box that shows something else for this long will not show ours
ENTER_GAPS = (0.7, 1.5, 3.0, 5.0)  # one Enter each, and how long its effect is awaited


def paste(channel: Channel, stroke: Stroke, whole: str, is_message: bool) -> None:
    """Paste, and wait until the box holds `whole` and nothing else."""
    ours = staged.describe(channel.case.id, whole, is_message)
    ours["awaited_in"] = channel.seen.program.pid if is_message else None
    channel.remember({"staged": ours})
    try:
        channel.write(stroke)
    except (NotSent, Refusal):
        channel.remember({"staged": None})
        raise
    except Failure:  # only a part may have arrived, which `submit` must not take for a message
        channel.remember({"staged": {**ours, "is_message": False}})
        raise
    unchanged = polling.Steady()

    def settled(seen: Observation) -> bool:
        if staged.shows(seen, whole) or channel.has_lost_agent():
            return True
        other = seen.box.text if seen.box else seen.dialog
        partly_drawn = isinstance(other, str) and text.squeezed(other) in text.squeezed(whole)
        return unchanged.seconds(other) > OTHER_TEXT_PATIENCE and bool(other) and not partly_drawn

    channel.until(settled, DRAW_PATIENCE)
    seen = channel.seen
    if not (seen.box and staged.shows(seen, whole)):
        raise _trouble(channel, "its box never showed just this text")
    shown, size = staged.digest(seen.box.text), staged.size(seen)
    channel.remember({"staged": {**ours, "shown": shown, "shown_at": size, "awaited_in": None}})


def submit(channel: Channel, key: Stroke) -> None:
    """Press the key until the staged text leaves the box. The guards look before each press."""
    ours, agent = channel.memory["staged"], channel.seen.program.pid
    assert ours
    message = Message(id=ours["id"], agent=agent, sent=time.time())
    # A slash command may begin another conversation, so it unties the last message's transcript.
    channel.remember({"message": message if ours["is_message"] else None})

    def has_left(seen: Observation) -> bool:
        if seen.kind != state.AGENT or staged.is_ours(seen, ours):
            return False
        if seen.box and not seen.box.text:
            return True
        if staged.has_traces(seen):
            return False
        return (
            _shows_elsewhere(channel, message)
            if ours["is_message"]
            else channel.case.settings.probe
        )

    channel.write(key)
    for presses, gap in enumerate(ENTER_GAPS, 1):
        if channel.until(has_left, gap):
            channel.delivery = CONFIRMED
            return channel.remember({"staged": None})
        seen = channel.seen
        if channel.has_lost_agent() or (seen.box and not staged.is_ours(seen, ours)):
            break
        # An Enter that it has not read yet will still come; a second one could hit a dialog.
        is_redrawing = not (seen.box or seen.dialog)
        if presses < len(ENTER_GAPS) and not seen.terminal.unread and not is_redrawing:
            try:
                channel.write(key)
            except Refusal:
                if not has_left(channel.seen):  # The earlier key may have taken effect just now.
                    raise
    raise _trouble(channel, "its box did not clear")


def _shows_elsewhere(channel: Channel, message: Message) -> bool:
    """For when the box is not there to be seen empty: the turn went straight to a dialog."""
    from surrogate.observe import transcript

    seen = channel.seen
    if channel.case.settings.probe and text.carries("".join(seen.screen.rows), message["id"]):
        return True
    found = transcript.holding(
        seen.profile.transcript if seen.profile else "", seen.program.pid, message
    )
    return bool(found and found.turn_of(message))


def _trouble(channel: Channel, otherwise: str) -> Failure:
    if channel.has_lost_agent():
        return Ended(f"the agent in {channel.case.alias}")
    return Failure("unconfirmed", "a dialog opened" if channel.seen.dialog else otherwise)
