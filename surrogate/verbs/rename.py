"""`rename`: a chosen alias for a session. Its host's name for it stays."""

from functools import partial

from surrogate import hosts
from surrogate.api import this_process
from surrogate.gateway import gate
from surrogate.gateway.channel import Channel
from surrogate.gateway.guards.call import Request
from surrogate.hosts import naming
from surrogate.model.errors import BadInput, Failed, command
from surrogate.model.result import Result
from surrogate.model.session import Session
from surrogate.observe.caller import OUTSIDE
from surrogate.store import memory


def rename(target: str, alias: str) -> Result:
    naming.check_chosen(alias, "an alias")
    if alias == OUTSIDE:
        raise BadInput(f"{OUTSIDE!r} cannot be an alias: it names a sender that is in no session")

    def deliver(channel: Channel) -> Result:
        session, sessions = channel.permit.session, hosts.sessions(this_process.settings())
        memory.choose_alias(session, alias, partial(_check_free, alias, session, sessions))
        fields = {"alias": alias, "previous_alias": session.alias}
        return Result(f"{session.alias} is now {alias}", fields)

    return gate.act(Request("rename", target, alias), deliver)


def _check_free(
    alias: str, session: Session, sessions: list[Session], chosen: dict[str, str]
) -> None:
    for other in sessions:
        is_its_name = naming.answers_to(other, alias) or chosen.get(other.key) == alias
        if other.key != session.key and is_its_name:
            message = f"{alias} already names another session, {other.host}:{other.name}"
            raise Failed("name-taken", message, next=[command("list")])
