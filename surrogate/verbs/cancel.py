"""`cancel`: stop an agent's turn by its own key, and see that it has stopped."""

import re
import time

from surrogate import queue
from surrogate.agents import transcript_events
from surrogate.agents.profiles import NEVER
from surrogate.detect import agent, conversation, staged
from surrogate.detect.agent import STATUS_LAG
from surrogate.detect.observation import Observation
from surrogate.gateway import box_keys, last_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.delivery import Step
from surrogate.gateway.gate import Gate, box_timeout
from surrogate.gateway.guards.call import Call, Request
from surrogate.history import conversations
from surrogate.model import keys
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, Refused
from surrogate.model.results.session import Outcome
from surrogate.model.session import Stroke
from surrogate.model.states import Delivery, Status
from surrogate.store import launch_specs
from surrogate.store.session_state import Staged
from surrogate.verbs.submit import clear
from surrogate.waiting import turn

STOP_TIMEOUT, BEGINS_WITHIN = 10.0, 15.0
ASKS_AGAIN_WITHIN = 1.0
MOST_PRESSES = 3  # An agent that asks for a second press can miss the first.
PUT_BACK_WITHIN = 0.4
# Two Escapes within this time would open a menu of earlier messages, or empty the box.
DOUBLE_PRESS = 1.0
STOPS_WITHIN = 3.0  # A turn that goes on this long after the agent has read a key was not stopped.


def cancel(context: Context, session: str) -> Outcome:
    with Gate(context, Request(Action.CANCEL, session)) as gate:
        gate.wait_until_ready(_timeout)
        channel = gate.authorize(_strokes(gate.call))
        last_input.call_off_retry(channel)
        if queue.retry_at(context.settings, gate.call.origin) is not None:
            channel.warnings.append(f"the retry of {gate.call.title} is called off")
        has_stopped = bool(channel.call.strokes) and _stop(channel)
        put_back = _claim_put_back(channel) if has_stopped else None
        result = Outcome._of(gate.finish(), interrupted=has_stopped)
        if has_stopped:  # The agent may keep no record of that.
            conversations.note_shown(channel.seen, channel.state)
        if has_stopped and (is_at_work := agent.has_subagent_at_work(channel.seen)) is not False:
            goes_on = "goes on" if is_at_work else "may go on"
            result = result._warned([f"a subagent of {result._title} {goes_on} working"])
        return result._warned([_take_out(channel.call, put_back)]) if put_back else result


def _timeout(call: Call) -> float:
    """How long to wait for the turn to show. With no state file, that can take seconds."""
    seen = call.seen
    has_only_transcript = seen.profile and seen.profile.transcript and not seen.reported
    within = BEGINS_WITHIN if has_only_transcript else STATUS_LAG
    is_early = agent.looks_idle(seen) and turn.is_under_way(seen, call.state, within)
    return within if is_early else box_timeout(call)


def _strokes(call: Call) -> list[Stroke]:
    if agent.subagents_work_alone(call.seen):
        message = f"only a subagent of {call.title} still works, and its key to cancel stops none"
        raise Refused("subagent", message, call.command("wait"), call.command("handoff"))
    if call.seen.status_rule == agent.UNBEGUN:
        message = f"{call.title} has yet to begin its turn, and would miss the key"
        raise Refused("not-begun", message, call.command("cancel"), call.command("wait"))
    is_in_turn = call.seen.profile and call.seen.status == Status.RUNNING
    return [*map(Stroke, box_keys.bound(call.seen).cancel)] if is_in_turn else []


def _presses(call: Call) -> list[Stroke]:
    """The keys to press for as long as the turn goes on."""
    profile = call.seen.profile
    assert profile
    if profile.cancel_again != NEVER:
        return [stroke for stroke in call.strokes for _ in range(MOST_PRESSES)]
    first = call.strokes[0]
    if first.data == keys.ESCAPE and profile.insert_mode != NEVER:
        return [first, *call.strokes]  # The first may only leave vim's insert mode.
    return [*call.strokes]


def _stop(channel: Channel) -> bool:
    """Press the keys until the turn stops. False if it had ended by itself before the first."""
    profile, pressed = channel.seen.profile, time.time()
    assert profile
    shown = conversation.on_show(channel.seen, channel.state.get("message"))

    def has_stopped(seen: Observation) -> bool:
        """Whether this turn is over. With a message in its own queue, the next begins at once."""
        recent = shown.newest_first(since=pressed) if shown else ()
        is_aborted = any(event.kind == transcript_events.ABORT for event in recent)
        return is_aborted or agent.looks_idle(seen) or agent.subagents_work_alone(seen)

    def needs_another(before: Observation) -> bool:
        """Whether the key that followed this look has surely left the turn running."""
        if profile.cancel_again != NEVER:
            is_news = not _asks_again(before)
            channel.until(
                lambda seen: has_stopped(seen) or (is_news and _asks_again(seen)), ASKS_AGAIN_WITHIN
            )
            return not has_stopped(channel.seen)
        was_inserting = box_keys.is_inserting(before)
        # Its user may hide the mode. Then only a transcript is sure to show a stop.
        if not (was_inserting or shown):
            return False
        has_read_key = channel.until(
            lambda seen: (
                has_stopped(seen) or not (seen.terminal.unread or box_keys.is_inserting(seen))
            ),
            STOP_TIMEOUT,
        )
        pause = DOUBLE_PRESS if was_inserting else STOPS_WITHIN
        return has_read_key and not channel.until(has_stopped, pause)

    for stroke in _presses(channel.call):
        before = channel.seen
        try:
            channel.write(stroke)
        except Refused:
            if not agent.looks_idle(channel.seen):
                raise
            break
        if not needs_another(before):
            break
    if channel.delivery == Delivery.NONE:
        return False
    if not channel.until(has_stopped, STOP_TIMEOUT):
        raise Failed("unconfirmed", f"{channel.call.title} is {channel.seen.status}")
    channel.progress.step(Step.CONFIRM)
    return True


def _asks_again(seen: Observation) -> bool:
    pattern = seen.profile.cancel_again if seen.profile else NEVER
    return bool(re.search(pattern, "\n".join(seen.screen.last_rows(3))))


def _claim_put_back(channel: Channel) -> str | None:
    """Note as ours an unanswered message that the agent put back in its box, and name it."""
    is_there = channel.until(lambda seen: seen.box and seen.box.text, PUT_BACK_WITHIN)
    if not is_there or (channel.call.seen.box and channel.call.seen.box.text):
        return None
    call, ours = channel.call, channel.state.get("staged")
    # The key has brought this text, so a chip of the right size is no person's paste.
    known: list[tuple[str, Staged]] = (
        [(f"the message id={ours['id']}", {**ours, "pasted": time.time()})] if ours else []
    )
    spec = launch_specs.load(call.settings, call.origin)
    words = spec["argv"][1:] if spec else []
    known += [("its first prompt", staged.describe(call.id, word, False)) for word in words]
    for what, text in known:
        if not text["is_message"] and staged.is_ours(channel.seen, text):
            channel.remember({"staged": text})
            return what
    channel.warnings.append(f"{call.title} put text back in its box, which a person must deal with")
    return None


def _take_out(call: Call, what: str) -> str:
    """Clear the box, where the text would hold up every later message. Returns a warning."""
    happened = f"{call.title} put {what} back in its box, unanswered"
    try:
        clear(call.context, call.alias)
    except Error as error:
        if error._stop:
            raise
        return f"{happened}; `{call.command('clear')}` takes it out"
    return f"{happened}, and surrogate took it out"
