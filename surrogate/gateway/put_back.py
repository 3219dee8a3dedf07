"""Knows surrogate's messages again when a declined dialog has put them back in an agent's box.

A message that joins a turn just as a call begins waits inside the agent until that call has ended.
In Codex a decline ends the turn, and the message then lies in the box, unseen by the model.
"""

import re

from surrogate.detect import conversation, staged
from surrogate.detect.observation import Observation
from surrogate.gateway.channel import Channel
from surrogate.model import text
from surrogate.store.session_state import Message
from surrogate.system import processes

SHOWS_WITHIN = 3.0

_OPENING, _CLOSING = (re.escape(text.squeezed(each)) for each in (text.OPENING, text.CLOSING))
_MESSAGE = rf"{_OPENING}{text.SENDER}?id=([0-9a-f]{{12}}).*?{_CLOSING}"


def stage(channel: Channel) -> str | None:
    """Note the box's text as staged if it is such messages alone, and give the last one's id."""
    profile, ours, last = (
        channel.seen.profile,
        channel.state.get("staged"),
        channel.state.get("message"),
    )
    if not (profile and profile.transcript and channel.call.seen.hook and last):
        return None
    # Text that is still staged was never submitted, and may not be meant to go yet.
    if (
        profile.holds_dialogs
        or (ours and ours["is_message"])
        or last["agent"] != channel.seen.program.pid
    ):
        return None

    def is_settled(seen: Observation) -> bool:
        # A title can still tell of the dialog that has gone.
        has_drawn = seen.dialog.choices if seen.dialog else seen.box and seen.box.text
        return bool(has_drawn or conversation.holding(seen, last))

    channel.until(is_settled, SHOWS_WITHIN)
    if not ((seen := channel.seen).box and seen.box.text) or seen.dialog:
        return None
    shown, since = text.squeezed(seen.box.text), processes.started(last["agent"])
    rest = re.sub(_MESSAGE, "", shown)  # A box that has scrolled begins with the end of one.
    is_theirs = not rest or (shown.startswith(rest) and rest.endswith(text.CLOSING))
    ids = re.findall(_MESSAGE, shown) if is_theirs else []
    messages = [Message(id=each, agent=last["agent"], sent=since) for each in ids]
    if ours and ours["id"] == last["id"] and staged.is_ours(seen, ours):
        messages = [last]  # The box may show only the end of a long one.
    # A person may have called up an earlier message from the history.
    if not messages or any(conversation.holding(seen, each) for each in messages):
        return None
    message_id = messages[-1]["id"]
    channel.remember({"staged": staged.describe(message_id, seen.box.text, is_message=True)})
    return message_id
