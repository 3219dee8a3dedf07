"""`rename`: a chosen alias for a session. Its host's name for it stays."""

from contextlib import suppress
from functools import partial

from surrogate import hosts
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.hosts import naming
from surrogate.identity.caller import OUTSIDE
from surrogate.journal import catalog
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Failed, command
from surrogate.model.results.session import Renamed
from surrogate.model.session import Session
from surrogate.store import aliases


def rename(context: Context, session: str, alias: str) -> Renamed:
    naming.check_chosen(alias, "an alias")
    if alias == OUTSIDE:
        raise BadInput(f"{OUTSIDE!r} cannot be an alias: it names a sender that is in no session")

    with Gate(context, Request(Action.RENAME, session, alias)) as gate:
        channel = gate.authorize()
        is_free = partial(
            _check_free, alias, channel.seen.session, hosts.sessions(context.settings)
        )
        aliases.choose(channel.permit(), alias, is_free)
        renamed = channel.seen.session._replace(alias=alias).as_listed()
        with suppress(OSError):  # The journal is still found by the session's name.
            catalog.rename(renamed)
    return Renamed._of(channel.receipt(), alias=renamed.alias, previous_alias=channel.call.alias)


def _check_free(
    alias: str, session: Session, sessions: list[Session], chosen: dict[str, str]
) -> None:
    for other in naming.neighbours(session, sessions):
        if naming.is_called(other, alias) or chosen.get(other.key) == alias:
            message = f"{alias} already names another session, {other.source}:{other.name}"
            raise Failed("name-taken", message, next=[command("list")])
