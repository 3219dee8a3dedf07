"""What an agent made of input that has left its box. It may still turn that input away."""

import re
from contextlib import suppress

from surrogate.agents.profile import NEVER
from surrogate.gateway.channel import Channel
from surrogate.model.errors import Error, TurnFailed
from surrogate.model.states import Delivery
from surrogate.observe import rejections, staged, watermarks
from surrogate.observe.observation import Observation
from surrogate.store.session_state import Message, Staged
from surrogate.system import polling

HOOK_TIMEOUT = 30.0
PUT_BACK_WITHIN = 1.5  # An agent that puts a rejected message back in its box takes a moment.
RECORDS_WITHIN = REFUSES_WITHIN = 0.3
SHOWS_WITHIN = 2.0


def of_message(channel: Channel, message: Message, ours: Staged, was_idle: bool) -> None:
    """Wait for the verdict of the hooks that judge the message. A rejection raises TurnFailed."""
    from surrogate.observe import conversation

    rejection: str | None = None
    back = polling.Steady()

    def is_judged(seen: Observation) -> bool:
        nonlocal rejection
        found = conversation.holding(seen, message)
        if turn := found and found.turn_of(message):
            rejection = turn.failure if turn.rejected else None
            return True
        rejection = rejections.on_screen(seen, message, channel.memory.get("mark"))
        if staged.is_ours(seen, ours):
            # The record has the hook's own words, if the agent writes one.
            rejection = rejections.PUT_BACK if back.seconds(True) > RECORDS_WITHIN else None
        return bool(rejection or seen.dialog) or channel.has_lost_agent()

    call = channel.call
    # Some agents show a queued message to their hooks only when its turn comes.
    if not channel.until(is_judged, HOOK_TIMEOUT if was_idle else PUT_BACK_WITHIN):
        channel.delivery = Delivery.SENT
        next_command = call.command("wait")
        channel.warnings.append(f"a hook may yet reject the message; `{next_command}` will tell")
    elif rejection:
        channel.delivery = Delivery.REJECTED
        is_back = channel.until(lambda seen: staged.is_ours(seen, ours), PUT_BACK_WITHIN)
        if is_back:
            channel.remember({"staged": {**ours, "is_message": False}})
        next_commands = [call.command("clear")] * is_back + [call.command("read")]
        raise TurnFailed("turn-failed", rejection, next_commands)


def of_command(channel: Channel) -> None:
    """Warn if the agent says that it will not run the slash command, or shows nothing for it."""
    profile, watermark = channel.seen.profile, channel.memory.get("mark")
    if not (profile and watermark) or profile.command_refused == NEVER:
        return

    def refusal(seen: Observation) -> re.Match[str] | None:
        new = watermarks.redrawn(seen.screen, watermark)
        return re.search(profile.command_refused, "\n".join(new))

    before = channel.call.seen.screen.rows
    with suppress(Error):  # The command is in. Only the look after it failed.
        if channel.until(refusal, REFUSES_WITHIN) and (words := refusal(channel.seen)):
            channel.warnings.append(f"{channel.call.alias} did not run it: {words[0].strip()}")
        elif not channel.until(lambda seen: seen.screen.rows != before, SHOWS_WITHIN):
            channel.warnings.append(f"{channel.call.alias} shows nothing, and may have dropped it")
