"""Delivers a message to an agent now, or leaves it in the queue for a courier."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path

from surrogate import queue
from surrogate.detect.agent import TurnState
from surrogate.gateway import audit_records, text_input
from surrogate.gateway import gate as gates
from surrogate.gateway.channel import Channel
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Call
from surrogate.gateway.idempotency import Key
from surrogate.identity.stored import stored_sender
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Refused, TimedOut
from surrogate.model.results.session import Outcome
from surrogate.model.session import Session
from surrogate.model.states import Delivery, Kind
from surrogate.queue import Queued, blockers
from surrogate.queue.blockers import Obstacle
from surrogate.queue.message import PendingMessage
from surrogate.store import escaped, launch_specs, session_state
from surrogate.system import diagnostics

RESTART_TIMEOUT = 5.0


def type_or_queue(gate: Gate, key: Key, lifetime: float | None, delay: float = 0.0) -> Outcome:
    """Deliver a message, or queue it. Either finishes the gate.

    The gate is open, and its lock keeps the messages in order. `lifetime` is None for the default.
    With a `delay`, the message is held for so many seconds, and its lifetime begins after them.
    """
    strokes = text_input.strokes(gate.call)
    refusal = gate.obstacle(strokes, gate.call.request.may_queue and is_starting(gate.call))
    obstacle = blockers.of_refusal(gate.call, refusal)
    after = time.time() + delay if delay else None
    obstacle = _held(gate.call, after) if after else _behind_others(gate.call, obstacle) or obstacle
    if gate.call.request.dry_run:
        allowed = Outcome._of(audit_records.dry_run_receipt(gate.call, "allow"))
        may_queue = obstacle or gate.call.request.may_queue
        return allowed._replace(waits_for=obstacle and obstacle.code) if may_queue else allowed
    key.use(gate.call)
    if not obstacle:
        obstacle = _try_typing(gate.authorize(strokes))
    if not obstacle:
        return Outcome._of(gate.finish())
    receipt = store(gate, queued_message(gate.call, lifetime, after), obstacle.code)
    if gate.call.request.may_queue:
        return receipt
    return receipt._warned([f"it goes later, by itself, since {obstacle.message}"])


def store(gate: Gate, queued: Queued, cause: str) -> Outcome:
    """Leave a message that the guards have judged for a courier, and finish the gate."""
    call = gate.call
    folder = queue.folder(call.settings, call.origin)
    try:
        # The file comes first. A record alone would promise what a killed sender never stored.
        folder = queue.add(folder, queued).parent
        gate.mark_queued(cause)
    except BaseException:
        # The caller will hear `none`. No courier has taken the file, since that needs the lock.
        if gate.delivery != Delivery.QUEUED and (file := queue.find(call.settings, call.id)):
            file.unlink(missing_ok=True)
        raise
    try:
        queue.start_courier(call.settings, folder)
    except (OSError, Error) as error:
        diagnostics.warn(f"no courier could be started ({error}); the next call tries again")
    return Outcome._of(gate.finish(), waits_for=cause, next=[call.command("queue")])


def withdraw(pending: PendingMessage, cause: str) -> bool:
    """Take back a message that has become needless. False if it has moved on."""
    with queue.withdrawing(pending.file) as is_waiting:
        if is_waiting:
            pending.log_undelivered("cancelled", cause)
    return is_waiting


def listing(context: Context) -> list[Session]:
    """The sessions, but never as they are in the middle of a restart."""
    with ExitStack() as stack:
        with suppress(OSError, TimedOut):
            stack.enter_context(launch_specs.restarting(context.settings, RESTART_TIMEOUT))
        return gates.listing(context)


def is_starting(call: Call) -> bool:
    """Whether `new` has started an agent here, and a launcher still has the terminal."""
    spec = launch_specs.load(call.settings, call.origin) if call.seen.kind == Kind.UNKNOWN else None
    return spec is not None and spec["kind"] == Kind.AGENT


def _behind_others(call: Call, obstacle: Obstacle | None) -> Obstacle | None:
    """The obstacle if earlier messages wait. Only one that can join a turn goes ahead of them."""
    waiting = queue.files(queue.folder(call.settings, call.origin))
    if not waiting or not (obstacle or call.request.may_queue or _would_overtake(call, waiting)):
        return None
    for file in waiting:
        queue.read(file)  # This raises for a later format, behind which nothing could go.
    _check_room(call, waiting)
    return blockers.EARLIER


def _held(call: Call, after: float) -> Obstacle:
    _check_room(call, queue.held(call.settings, call.origin))
    return blockers.until(after)


def _check_room(call: Call, waiting: list[Path]) -> None:
    if len(waiting) >= queue.MOST:
        message = f"{len(waiting)} messages already wait for {call.title}, which is the limit"
        raise Refused("queue-full", message, call.command("queue"), call.command("handoff"))


def _would_overtake(call: Call, waiting: list[Path]) -> bool:
    assert call.seen.profile
    if call.seen.profile.holds_dialogs:
        return False
    messages = [*filter(None, map(queue.read, waiting))]
    if call.turn == TurnState.HELD and all(each["follow_up"] for each in messages):
        return False  # These have asked to wait for the turn's end.
    return bool(messages) and blockers.is_for_present_agent(call, messages[0])


def _try_typing(channel: Channel) -> Obstacle | None:
    """Type the message, or give the obstacle that the last look found with nothing typed."""
    passing = ("dialog", "draft", "paused", "changed") if channel.call.request.may_queue else ()
    try:
        text_input.deliver(channel)
    except Refused as refusal:
        if channel.delivery != Delivery.NONE or refusal.code not in ("turn", *passing):
            raise
        return Obstacle(refusal.code, refusal.message)
    return None


def queued_message(call: Call, lifetime: float | None, after: float | None = None) -> Queued:
    """The call's message. With `after` it is held until then, and its lifetime begins then."""
    request, now = call.request, time.time()
    queued = Queued(
        id=call.id,
        text=request.text,
        file=escaped(request.file),
        keep_newlines=request.keep_newlines,
        follow_up=request.follow_up,
        queued=now,
        expires=max(now, after or now) + (lifetime or queue.LIFETIME),
        outlasts_turn=lifetime is None,
        target=session_state.reference(call.seen.session),
        agent=blockers.agent_of(call),
        sender=stored_sender(call.context, call.actor),
    )
    return {**queued, "after": after} if after else queued
