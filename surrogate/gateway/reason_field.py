"""The field in which an agent asks why its dialog was declined."""

from surrogate.gateway import box_keys
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards.agent import asks_for_reason
from surrogate.model.errors import Failed

CLOSES_WITHIN = 5.0


def leave_empty(channel: Channel) -> None:
    """Finish a decline with no reason, if one is asked for. Escape would bring the dialog back."""
    if not asks_for_reason(channel.seen):
        return
    channel.write(box_keys.ENTER)
    if not channel.until(lambda seen: not asks_for_reason(seen), CLOSES_WITHIN):
        raise Failed("unconfirmed", "it still asks for a reason")
