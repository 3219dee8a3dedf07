"""Finds out whether an agent, or a hook of its user's, turned input away after it left the box."""

import re
from contextlib import suppress
from pathlib import Path

from surrogate.agents import homes, profiles
from surrogate.agents.profiles import NEVER
from surrogate.detect import staged, watermarks
from surrogate.detect.observation import Observation
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.model import text
from surrogate.model.errors import Error, TurnFailed
from surrogate.model.states import Status
from surrogate.store.session_state import Message, Staged, Watermark
from surrogate.system import polling, processes

PUT_BACK = "it put the message back in its box, as after a hook's rejection or a person's Escape"

HOOK_TIMEOUT = 30.0
PUT_BACK_WITHIN = 1.5  # An agent that puts a rejected message back in its box takes a moment.
RECORDS_WITHIN = REFUSES_WITHIN = 0.3
SHOWS_WITHIN = 2.0


def may_reject(seen: Observation) -> bool:
    """Whether the agent's arguments or settings mention a user's hook that judges messages."""
    hooks = profiles.prompt_hooks(seen.profile.name) if seen.profile else None
    if hooks is None:
        return False
    for path in hooks.settings(seen.program.pid):
        with suppress(OSError):
            mentions = path.read_bytes().count(hooks.event.encode()) if path.is_file() else 0
            if mentions > 1 or (mentions and not _calls_only_surrogate(path, hooks.event)):
                return True
    return any(hooks.event in word for word in processes.argv(seen.program.pid))


def _calls_only_surrogate(settings: Path, event: str) -> bool:
    """Whether the only hook for this event is surrogate's own, which rejects no message."""
    from surrogate.agents.hook_settings import is_ours

    groups = homes.as_items(homes.as_table(homes.json_value(settings), "hooks").get(event))
    handlers = [
        each for group in groups for each in homes.as_items(homes.as_table(group).get("hooks"))
    ]
    commands = [homes.as_table(each).get("command") for each in handlers]
    return bool(commands) and all(map(is_ours, commands))


def rejection_on_screen(
    seen: Observation, message: Message, watermark: Watermark | None
) -> str | None:
    """How the screen says that the message was rejected, since some agents record nothing of it.

    A model can write the same words, so ask this only about a message that no transcript has.
    """
    if not (seen.profile and seen.box and watermark):
        return None
    if text.carries(seen.box.text, message["id"]):
        return PUT_BACK
    shown = re.findall(seen.profile.rejected, "\n".join(seen.screen.rows), re.MULTILINE)
    if not shown:
        return None
    from surrogate.detect import conversation

    # The same words may stand for an earlier message too, and may have scrolled into their place.
    new = "\n".join(watermarks.redrawn(seen.screen, watermark))
    is_new = re.search(seen.profile.rejected, new, re.MULTILINE) or (
        seen.status == Status.IDLE and conversation.any_dropped(seen, message["sent"])
    )
    return " ".join(shown[-1].replace("└", "").split()) if is_new else None


def await_for_message(channel: Channel, message: Message, ours: Staged, was_idle: bool) -> None:
    """Wait for the verdict of the hooks that judge the message. A rejection raises TurnFailed."""
    from surrogate.detect import conversation

    rejection: str | None = None
    back = polling.Steady(channel.clock)

    def is_judged(seen: Observation) -> bool:
        nonlocal rejection
        found = conversation.holding(seen, message)
        if turn := found and found.turn_of(message):
            rejection = turn.failure if turn.rejected else None
            return True
        rejection = rejection_on_screen(seen, message, channel.state.get("mark"))
        if staged.is_ours(seen, ours):
            # The record has the hook's own words, if the agent writes one.
            rejection = PUT_BACK if back.seconds(True) > RECORDS_WITHIN else None
        return bool(rejection or seen.dialog) or channel.has_lost_agent()

    call = channel.call
    # Some agents show a queued message to their hooks only when its turn comes.
    if not channel.until(is_judged, HOOK_TIMEOUT if was_idle else PUT_BACK_WITHIN):
        channel.progress.step(Step.AWAIT_VERDICT)
        next_command = call.command("wait")
        channel.warnings.append(f"a hook may yet reject the message; `{next_command}` will tell")
    elif rejection:
        channel.progress.step(Step.REJECT)
        is_back = channel.until(lambda seen: staged.is_ours(seen, ours), PUT_BACK_WITHIN)
        next_commands = [call.command("read")]
        if is_back:
            channel.remember({"staged": {**ours, "is_message": False}})
            next_commands.insert(0, call.command("clear"))
        raise TurnFailed("turn-failed", rejection, next_commands)


def await_for_command(channel: Channel) -> None:
    """Warn if the agent says that it will not run the slash command, or shows nothing for it."""
    profile, watermark = channel.seen.profile, channel.state.get("mark")
    if not (profile and watermark) or profile.command_refused == NEVER:
        return

    def refusal(seen: Observation) -> re.Match[str] | None:
        new = watermarks.redrawn(seen.screen, watermark)
        return re.search(profile.command_refused, "\n".join(new))

    before = channel.call.seen.screen.rows
    with suppress(Error):  # The command is in. Only the look after it failed.
        if channel.until(refusal, REFUSES_WITHIN) and (words := refusal(channel.seen)):
            channel.warnings.append(f"{channel.call.title} did not run it: {words[0].strip()}")
        elif not channel.until(lambda seen: seen.screen.rows != before, SHOWS_WITHIN):
            channel.warnings.append(f"{channel.call.title} shows nothing, and may have dropped it")
