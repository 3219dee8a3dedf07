"""The `queue` verb: lists what waits and why, and takes a message back."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from surrogate import history, hosts, queue
from surrogate.audit.redact import redact
from surrogate.gateway.guards import policy
from surrogate.identity import rights
from surrogate.model.caller import Context
from surrogate.model.errors import Error, Failed, LaterFormat, Refused, command
from surrogate.model.results import audit_log
from surrogate.model.results.fleet import Queue, QueuedMessage, UndeliveredMessage
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.oversight import permissions
from surrogate.queue import blockers, undelivered
from surrogate.queue.blockers import Obstacle
from surrogate.queue.message import PendingMessage
from surrogate.queue.undelivered import Undelivered
from surrogate.store import launch_specs, session_state
from surrogate.system import diagnostics
from surrogate.verbs import cut_offs, ends, lost_sessions

TYPING = Obstacle("courier", "its courier is about to type it, or is typing it")


def listing(context: Context, name: str | None) -> Queue:
    ends.settle(context.settings)
    settings, origin = context.settings, None if name is None else _origin(context, name)
    origins = sorted(queue.origins(settings)) if origin is None else [origin]
    messages = [
        row for each in origins for row in waiting_in(context, queue.folder(settings, each))
    ]
    notes = [n for n in undelivered.oldest_first(settings) if origin in (None, n["origin"])]
    listed: Sequence[Session] = ()
    if notes:
        with suppress(Error):  # What did not arrive must show while a host hangs, too.
            listed = hosts.sessions(settings)
    lost = [
        UndeliveredMessage(
            **_target_of(settings, note, listed).fields(),
            id=note["id"],
            sender=note["sender"],
            _sender_title=undelivered.sender_title(note),
            reason=note["reason"],
            message=note["message"],
        )
        for note in notes
    ]
    return Queue(count=len(messages), messages=messages, undelivered=lost)


def cancel(context: Context, message_id: str) -> Queue:
    """Take a message back, or dismiss one that has failed or whose turn was cut off."""
    settings, wanted = context.settings, audit_log.record_id(message_id)
    actor = rights.actor(context, hosts.sessions(settings))
    file = queue.find(settings, wanted)
    if file and file.parent.name == queue.HELD and queue.is_due(file):
        queue.release(file)  # Otherwise it could move under our hands.
        file = queue.find(settings, wanted)
    if file and (message := queue.read(file)):
        pending = PendingMessage(context, file, message)
        with (
            permissions.withdrawing(context, pending.target, actor, wanted, pending.actor.owners),
            queue.withdrawing(file) as is_waiting,
        ):
            if not is_waiting:
                late = f"it is too late to cancel {wanted}: its courier has taken it"
                raise Refused("too-late", late, command("audit", "show", wanted))
            pending.log_undelivered("cancelled", f"{actor.title} cancelled it")
    elif note := next((n for n in undelivered.oldest_first(settings) if n["id"] == wanted), None):
        target = session_state.as_session(settings, note["target"])
        with permissions.withdrawing(context, target, actor, wanted, note["owners"]):
            undelivered.remove(settings, wanted)
    elif (past := cut_offs.with_id(settings, wanted)) and (turn := past["cut_off"]):
        target, sender = history.session_of(settings, past), cut_offs.sender(settings, turn)
        with permissions.withdrawing(context, target, actor, wanted, [sender]):
            cut_offs.forget(settings, past["origin"], turn)
    else:
        next_commands = [command("queue"), command("audit")]
        raise Failed("not-found", f"no message with the id {wanted[:64]!r} waits", next_commands)
    return listing(context, None)._replace(cancelled=wanted)


def _target_of(settings: Settings, note: Undelivered, listed: Sequence[Session]) -> Session:
    """The session that the message was for, or its restart."""
    spec = launch_specs.load(settings, note["origin"])
    latest = spec["session"] if spec else note["target"]
    return lost_sessions.told_apart(session_state.as_session(settings, latest), listed)


def _origin(context: Context, name: str) -> str:
    """The origin of the named session. It may have gone, and its messages await a restart."""
    session = lost_sessions.resolve(context.settings, name, hosts.sessions(context.settings))
    return session_state.origin(session, session_state.load(session))


def waiting_in(context: Context, folder: Path) -> Iterator[QueuedMessage]:
    """The messages of a queue, and those that are held for it."""
    first: PendingMessage | None = None
    for file in queue.files_for(context.settings, folder.name):
        try:
            message = queue.read(file)
        except LaterFormat as refusal:
            diagnostics.warn(refusal.message)
            continue
        if not message:
            continue
        pending, now = PendingMessage(context, file, message), time.time()
        if file.parent.name == queue.HELD:
            obstacle, first = _held(pending), pending
        else:
            obstacle, first = blockers.EARLIER if first else _obstacle(pending), first or pending
        yield QueuedMessage(
            **first.target.fields(),
            id=pending.id,
            sender=pending.actor.alias,
            _sender_title=pending.actor.title,
            text=redact(message["text"]),
            waits_for=obstacle.code,
            reason=obstacle.message,
            age_seconds=int(now - message["queued"]),
            expires_in_seconds=max(0, int(message["expires"] - now)),
        )


def _held(pending: PendingMessage) -> Obstacle:
    with suppress(Error):
        pending.find_target()
        pending.target = lost_sessions.told_apart(pending.target, pending.sessions)
    return blockers.until(pending.message.get("after", 0.0))


def _obstacle(pending: PendingMessage) -> Obstacle:
    try:
        is_listed = pending.find_target()
        pending.target = lost_sessions.told_apart(pending.target, pending.sessions)
        call = pending.look(is_listed)
        if obstacle := blockers.obstacle(call, pending.origin, pending.message):
            return obstacle
        policy.policy(call)
        return TYPING
    except Error as error:
        return Obstacle(error.code, error.message)
