"""`rename`: a chosen alias for a session. Its host's name for it stays."""

from functools import partial

from surrogate import gateway, hosts, memory, naming
from surrogate.channel import Channel
from surrogate.guards.case import Request
from surrogate.observe.caller import OUTSIDE
from surrogate.result import BadInput, Failure, Result, command
from surrogate.session import Session


def rename(target: str, alias: str) -> Result:
    naming.check_chosen(alias, "an alias")
    if alias == OUTSIDE:
        raise BadInput(f"{OUTSIDE!r} cannot be an alias: it names a sender that is in no session")

    def deliver(channel: Channel) -> Result:
        session, sessions = channel.permit.session, hosts.sessions()
        memory.choose_alias(session, alias, partial(_check_free, alias, session, sessions))
        fields = {"alias": alias, "previous_alias": session.alias}
        return Result(f"{session.alias} is now {alias}", fields)

    return gateway.act(Request("rename", target, alias), deliver)


def _check_free(
    alias: str, session: Session, sessions: list[Session], chosen: dict[str, str]
) -> None:
    for other in sessions:
        is_its_name = naming.answers_to(other, alias) or chosen.get(other.key) == alias
        if other.key != session.key and is_its_name:
            message = f"{alias} already names another session, {other.host}:{other.name}"
            raise Failure("name-taken", message, next=[command("list")])
