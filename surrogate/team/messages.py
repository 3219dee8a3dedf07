"""Queues a labelled message from surrogate itself, which has the rights of a script."""

from collections.abc import Sequence

from surrogate import queue
from surrogate.gateway import text_input
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.identity.caller import ITSELF, Place
from surrogate.identity.rights import SCRIPT, Actor
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.queue import blockers, enqueue


def actor(context: Context) -> Actor:
    return Actor(Place(name=ITSELF), SCRIPT, context.caller.via, ITSELF, own=())


def send(
    context: Context,
    session: Session,
    listed: Sequence[Session],
    said: str,
    recheck: queue.Recheck,
    *,
    after: float | None = None,
    lifetime: float | None = None,
) -> None:
    """Queue a message for the end of the agent's turn. A guard's refusal raises.

    With `after` it is held until then.
    """
    request = Request(Action.TYPE, session.key, said, agents_only=True, may_queue=True)
    with Gate(context, request._replace(follow_up=True), listed, actor=actor(context)) as gate:
        is_starting = gate.call.seen.status == Status.STARTING or enqueue.is_starting(gate.call)
        refusal = gate.obstacle(text_input.strokes(gate.call), is_starting)
        obstacle = blockers.until(after) if after else blockers.of_refusal(gate.call, refusal)
        message = enqueue.queued_message(gate.call, lifetime, after)
        message["recheck"] = recheck
        enqueue.store(gate, message, obstacle.code if obstacle else "courier")
