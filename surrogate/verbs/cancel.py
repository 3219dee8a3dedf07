"""`cancel`: stop an agent's turn by its own key, and see that it has stopped."""

import re
import time
from functools import partial

from surrogate.agents import records
from surrogate.agents.profile import NEVER
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate, for_agents_box
from surrogate.gateway.guards.call import Call, Request
from surrogate.model import keys
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, Refused
from surrogate.model.results.session import Outcome
from surrogate.model.session import Stroke
from surrogate.model.states import Delivery, Status
from surrogate.observe import conversation, staged
from surrogate.observe.observation import Observation
from surrogate.verbs.clear import clear
from surrogate.verbs.waiting import turn

STOP_PATIENCE = 10.0
ASKS_AGAIN_WITHIN = 1.0
MOST_PRESSES = 3  # An agent that asks for a second press can miss the first.
PUT_BACK_WITHIN = 0.4


def cancel(context: Context, session: str) -> Outcome:
    with Gate(context, Request(Action.CANCEL, session)) as gate:
        gate.wait_for_moment(_patience)
        channel = gate.authorize(_strokes(gate.call))
        has_stopped = bool(channel.call.strokes) and _stop(channel)
        is_put_back = has_stopped and _claim_put_back(channel)
    result = Outcome._of(channel.receipt(), interrupted=has_stopped)
    return result._warned([_take_out(channel)]) if is_put_back else result


def _patience(call: Call) -> float:
    """An agent can look idle for a moment after it has taken a message."""
    is_early = call.seen.status == Status.IDLE and turn.is_under_way(call.seen, call.memory)
    return turn.STATUS_LAG if is_early else for_agents_box(call)


def _strokes(call: Call) -> list[Stroke]:
    profile = call.seen.profile
    is_in_turn = profile and call.seen.status == Status.RUNNING
    return [Stroke(keys.parse(profile.cancel).data)] if profile and is_in_turn else []


def _stop(channel: Channel) -> bool:
    """False if the turn ended by itself before the key."""
    profile, pressed = channel.seen.profile, time.time()
    assert profile
    shown = conversation.on_show(channel.seen, channel.memory.get("message"))

    def has_stopped(seen: Observation) -> bool:
        """An agent with a message in its own queue goes straight on to the next turn."""
        recent = shown.newest_first(since=pressed) if shown else ()
        return seen.status == Status.IDLE or any(event.kind == records.ABORT for event in recent)

    def has_reacted(was_asking: bool, seen: Observation) -> bool:
        return has_stopped(seen) or (_asks_again(seen) and not was_asking)

    for _ in range(1 if profile.cancel_again == NEVER else MOST_PRESSES):
        was_asking = _asks_again(channel.seen)
        try:
            channel.write(channel.call.strokes[0])
        except Refused:
            if channel.seen.status != Status.IDLE:
                raise
            break
        channel.until(partial(has_reacted, was_asking), ASKS_AGAIN_WITHIN)
        if has_stopped(channel.seen):
            break
    if channel.delivery == Delivery.NONE:
        return False
    if not channel.until(has_stopped, STOP_PATIENCE):
        raise Failed("unconfirmed", f"{channel.call.alias} is {channel.seen.status}")
    channel.delivery = Delivery.CONFIRMED
    return True


def _asks_again(seen: Observation) -> bool:
    pattern = seen.profile.cancel_again if seen.profile else NEVER
    return bool(re.search(pattern, "\n".join(seen.screen.last_rows(3))))


def _claim_put_back(channel: Channel) -> bool:
    """An agent may put a message that it has not answered back in its box."""
    ours = channel.memory.get("staged")
    if not ours or ours["is_message"]:
        return False
    channel.until(lambda seen: seen.box and seen.box.text, PUT_BACK_WITHIN)
    # The key has brought this text, so a chip of the right size is no person's paste.
    ours = {**ours, "pasted": time.time()}
    if is_ours := staged.is_ours(channel.seen, ours):
        channel.remember({"staged": ours})
    return is_ours


def _take_out(channel: Channel) -> str:
    """In the box it would hold up every later message."""
    call, ours = channel.call, channel.memory["staged"]
    assert ours
    what = f"{call.alias} put the message id={ours['id']} back in its box, unanswered"
    try:
        clear(call.context, call.alias)
    except Error:
        return f"{what}; `{call.command('clear')}` takes it out"
    return f"{what}, and surrogate took it out"
