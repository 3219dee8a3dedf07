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
from surrogate.observe.between_turns import STATUS_LAG
from surrogate.observe.observation import Observation
from surrogate.store import recipes
from surrogate.store.memory_format import Staged
from surrogate.verbs.clear import clear
from surrogate.verbs.waiting import turn

STOP_PATIENCE, BEGINS_WITHIN = 10.0, 15.0
ASKS_AGAIN_WITHIN = 1.0
MOST_PRESSES = 3  # An agent that asks for a second press can miss the first.
PUT_BACK_WITHIN = 0.4


def cancel(context: Context, session: str) -> Outcome:
    with Gate(context, Request(Action.CANCEL, session)) as gate:
        gate.wait_for_moment(_patience)
        channel = gate.authorize(_strokes(gate.call))
        has_stopped = bool(channel.call.strokes) and _stop(channel)
        put_back = _claim_put_back(channel) if has_stopped else None
    result = Outcome._of(channel.receipt(), interrupted=has_stopped)
    return result._warned([_take_out(channel.call, put_back)]) if put_back else result


def _patience(call: Call) -> float:
    """After it has taken a message, an agent with no state file can look idle for seconds."""
    seen = call.seen
    within = (
        BEGINS_WITHIN
        if seen.profile and seen.profile.transcript and not seen.reported
        else STATUS_LAG
    )
    is_early = seen.status == Status.IDLE and turn.is_under_way(seen, call.memory, within)
    return within if is_early else for_agents_box(call)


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


def _claim_put_back(channel: Channel) -> str | None:
    """An agent may put a message that it has not answered back in its box.

    If the text is surrogate's own, this says what it is.
    """
    is_there = channel.until(lambda seen: seen.box and seen.box.text, PUT_BACK_WITHIN)
    if not is_there or (channel.call.seen.box and channel.call.seen.box.text):
        return None
    call, ours = channel.call, channel.memory.get("staged")
    # The key has brought this text, so a chip of the right size is no person's paste.
    known: list[tuple[str, Staged]] = (
        [(f"the message id={ours['id']}", {**ours, "pasted": time.time()})] if ours else []
    )
    recipe = recipes.load(call.settings, call.origin)
    words = recipe["argv"][1:] if recipe else []
    known += [("its first prompt", staged.describe(call.id, word, False)) for word in words]
    for what, text in known:
        if not text["is_message"] and staged.is_ours(channel.seen, text):
            channel.remember({"staged": text})
            return what
    channel.warnings.append(f"{call.alias} put text back in its box, which a person must deal with")
    return None


def _take_out(call: Call, what: str) -> str:
    """In the box it would hold up every later message."""
    happened = f"{call.alias} put {what} back in its box, unanswered"
    try:
        clear(call.context, call.alias)
    except Error:
        return f"{happened}; `{call.command('clear')}` takes it out"
    return f"{happened}, and surrogate took it out"
