"""`interrupt`: SIGINT for a job that the caller started."""

from surrogate import hosts
from surrogate.detect import foreground
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Ended
from surrogate.model.results.session import Receipt
from surrogate.model.states import Status

STOP_TIMEOUT = 2.0


def interrupt(context: Context, session: str) -> Receipt:
    with Gate(context, Request(Action.INTERRUPT, session)) as gate:
        channel = gate.authorize()
        if job := channel.call.memory.get("job"):
            channel.remember({"job": {**job, "interrupted": True}})
        permit = channel.permit()
        if not (group := foreground.group_of(channel.seen.program)):
            raise Ended(channel.call.alias)
        hosts.interrupt(permit, group)
        channel.until(lambda seen: seen.status in (Status.IDLE, Status.ENDED), STOP_TIMEOUT)
    return channel.receipt()._replace(next=[channel.call.command("wait")])
