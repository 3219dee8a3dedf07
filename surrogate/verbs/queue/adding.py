"""`type --queue`: deliver now, or leave the message to a courier."""

import time
from contextlib import ExitStack, suppress

from surrogate.gateway import failing, text_input
from surrogate.gateway import gate as gates
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Call
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Refused, TimedOut
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.model.states import Delivery, Kind, Status
from surrogate.store import known_sessions, queue, recipes
from surrogate.store.queue import Queued
from surrogate.store.state_files import escaped
from surrogate.system import notices, receipts
from surrogate.verbs.queue import couriers, senders, way
from surrogate.verbs.queue.way import Obstacle
from surrogate.verbs.repeats import Key

RESTART_PATIENCE = 5.0


def listing(context: Context) -> list[Session]:
    """The sessions, but never as they are in the middle of a restart."""
    with ExitStack() as stack:
        with suppress(OSError, TimedOut):
            stack.enter_context(recipes.restarting(context.settings, RESTART_PATIENCE))
        return gates.listing(context)


def type_or_queue(gate: Gate, key: Key, lifetime: float) -> Channel | Outcome:
    """It gives the channel if it has typed. The session's lock keeps the messages in order."""
    with gate:
        gate.wait_for_moment(_patience)
        strokes, origin = text_input.strokes(gate.call), gate.call.origin
        refusal = gate.obstacle(strokes, _is_starting(gate.call))
        folder = queue.folder(gate.call.settings, origin)
        obstacle = _behind_others(gate.call) or way.of_refusal(gate.call, refusal)
        if gate.call.request.dry_run:
            allowed = Outcome._of(failing.dry_run_receipt(gate.call, "allow"))
            return allowed._replace(waits_for=obstacle and obstacle.code)
        key.use(gate.call)
        if obstacle is None:
            channel = gate.authorize(strokes)
            if (obstacle := _unless_typed(channel)) is None:
                return channel
        call = gate.call
        # The file comes first. A record alone would promise what a killed sender never stored.
        file = queue.add(folder, _message(call, lifetime))
        receipt = Outcome(**call.seen.fields(), id=call.id, delivery=Delivery.QUEUED)
        receipts.note(receipt)
        try:
            gate.put_off(obstacle.code)
        except Error:
            file.unlink(missing_ok=True)
            raise
    try:
        couriers.start(call.settings, folder)
    except (OSError, Error) as error:
        notices.warn(f"no courier could be started ({error}); the next call tries again")
    return receipt._replace(waits_for=obstacle.code, next=[call.command("queue")])


def _patience(call: Call) -> float:
    return 0.0 if call.seen.status == Status.STARTING else gates.for_agents_box(call)


def _is_starting(call: Call) -> bool:
    """`new` has started an agent here, and a launcher still has the terminal."""
    recipe = recipes.load(call.settings, call.origin) if call.seen.kind == Kind.UNKNOWN else None
    return recipe is not None and recipe["kind"] == Kind.AGENT


def _behind_others(call: Call) -> Obstacle | None:
    waiting = len(queue.files(queue.folder(call.settings, call.origin)))
    if waiting >= queue.MOST:
        message = f"{waiting} messages already wait for {call.alias}, which is the limit"
        raise Refused("queue-full", message, call.command("queue"), call.command("handoff"))
    return way.EARLIER if waiting else None


def _unless_typed(channel: Channel) -> Obstacle | None:
    """A dialog can still open between the guards and the last look."""
    try:
        text_input.deliver(channel)
    except Refused as refusal:
        is_passing = refusal.code in ("dialog", "draft", "paused", "changed")
        if channel.delivery != Delivery.NONE or not is_passing:
            raise
        return Obstacle(refusal.code, refusal.message)
    return None


def _message(call: Call, lifetime: float) -> Queued:
    request, now = call.request, time.time()
    return Queued(
        v=queue.VERSION,
        id=call.id,
        text=request.text,
        file=escaped(request.file),
        keep_newlines=request.keep_newlines,
        follow_up=request.follow_up,
        queued=now,
        expires=now + lifetime,
        target=known_sessions.of(call.seen.session),
        agent=way.agent_of(call),
        sender=senders.of(call),
    )
