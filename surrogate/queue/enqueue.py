"""A message to an agent: deliver it now, or leave it to a courier."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path

from surrogate import queue
from surrogate.gateway import gate as gates
from surrogate.gateway import recording, text_input
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Call
from surrogate.gateway.idempotency import Key
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Refused, TimedOut
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.model.states import Delivery, Kind
from surrogate.queue import Queued, blockers, message, supervisor
from surrogate.queue.blockers import Obstacle
from surrogate.store import escaped, launch_specs, session_state
from surrogate.system import diagnostics, receipts

RESTART_TIMEOUT = 5.0


def listing(context: Context) -> list[Session]:
    """The sessions, but never as they are in the middle of a restart."""
    with ExitStack() as stack:
        with suppress(OSError, TimedOut):
            stack.enter_context(launch_specs.restarting(context.settings, RESTART_TIMEOUT))
        return gates.listing(context)


def type_or_queue(gate: Gate, key: Key, lifetime: float | None) -> Channel | Outcome:
    """Deliver a message, or queue it. This gives the channel if it has typed.

    The gate is open, and its lock keeps the messages in order. `lifetime` is None by default.
    """
    strokes = text_input.strokes(gate.call)
    refusal = gate.obstacle(strokes, gate.call.request.may_wait and _is_starting(gate.call))
    obstacle = blockers.of_refusal(gate.call, refusal)
    obstacle = _behind_others(gate.call, obstacle) or obstacle
    if gate.call.request.dry_run:
        allowed = Outcome._of(recording.dry_run_receipt(gate.call, "allow"))
        may_wait = obstacle or gate.call.request.may_wait
        return allowed._replace(waits_for=obstacle and obstacle.code) if may_wait else allowed
    key.use(gate.call)
    if obstacle is None:
        channel = gate.authorize(strokes)
        if (obstacle := _unless_typed(channel)) is None:
            return channel
    call = gate.call
    # The file comes first. A record alone would promise what a killed sender never stored.
    file = queue.add(queue.folder(call.settings, call.origin), _message(call, lifetime))
    receipt = Outcome(**call.seen.fields(), id=call.id, delivery=Delivery.QUEUED)
    receipts.note(receipt)
    try:
        gate.put_off(obstacle.code)
    except Error:
        file.unlink(missing_ok=True)
        raise
    try:
        supervisor.start(call.settings, file.parent)
    except (OSError, Error) as error:
        diagnostics.warn(f"no courier could be started ({error}); the next call tries again")
    receipt = receipt._replace(waits_for=obstacle.code, next=[call.command("queue")])
    if call.request.may_wait:
        return receipt
    return receipt._warned([f"it goes later, by itself, since {obstacle.message}"])


def _is_starting(call: Call) -> bool:
    """`new` has started an agent here, and a launcher still has the terminal."""
    recipe = (
        launch_specs.load(call.settings, call.origin) if call.seen.kind == Kind.UNKNOWN else None
    )
    return recipe is not None and recipe["kind"] == Kind.AGENT


def _behind_others(call: Call, obstacle: Obstacle | None) -> Obstacle | None:
    """Messages keep their order. Only one that can join a turn goes ahead of those that wait."""
    waiting = queue.files(queue.folder(call.settings, call.origin))
    if not waiting or not (obstacle or call.request.may_wait or _would_overtake(call, waiting)):
        return None
    for file in waiting:
        queue.read(file)  # This raises for a later format, behind which nothing could go.
    if len(waiting) >= queue.MOST:
        message = f"{len(waiting)} messages already wait for {call.alias}, which is the limit"
        raise Refused("queue-full", message, call.command("queue"), call.command("handoff"))
    return blockers.EARLIER


def _would_overtake(call: Call, waiting: list[Path]) -> bool:
    assert call.seen.profile
    first = None if call.seen.profile.holds_dialogs else queue.read(waiting[0])
    return first is not None and blockers.is_for_present_agent(call, first)


def _unless_typed(channel: Channel) -> Obstacle | None:
    """A turn can still begin, or a dialog open, between the guards and the last look."""
    passing = ("dialog", "draft", "paused", "changed") if channel.call.request.may_wait else ()
    try:
        text_input.deliver(channel)
    except Refused as refusal:
        if channel.delivery != Delivery.NONE or refusal.code not in ("turn", *passing):
            raise
        return Obstacle(refusal.code, refusal.message)
    return None


def _message(call: Call, lifetime: float | None) -> Queued:
    request, now = call.request, time.time()
    return Queued(
        v=queue.VERSION,
        id=call.id,
        text=request.text,
        file=escaped(request.file),
        keep_newlines=request.keep_newlines,
        follow_up=request.follow_up,
        queued=now,
        expires=now + (lifetime or queue.LIFETIME),
        outlasts_turn=lifetime is None,
        target=session_state.reference(call.seen.session),
        agent=blockers.agent_of(call),
        sender=message.stored_sender(call),
    )
