"""The verbs about sessions' names: the plain `list`, `alias`, `whoami` and `rename`.

`list` must start quickly, so what only the others need is imported where it is used.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from surrogate import hosts
from surrogate.hosts import naming
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Failed, command
from surrogate.model.results.fleet import QuickListing, QuickRow
from surrogate.model.results.session import Identity, Named, Renamed
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import aliases
from surrogate.system import diagnostics, processes

if TYPE_CHECKING:
    from surrogate.identity.caller import Place
    from surrogate.store.session_state import SessionState

PATIENCE = 1.0  # A listing spends about so many seconds at most on sessions that have just ended.


def quick_listing(context: Context, with_folders: bool, limit: int | None) -> QuickListing:
    rows = [
        QuickRow(
            **s.fields(),
            folder=folder_of(s) if with_folders else "",
            window=s.window,
            responsive=s.responsive,
        )
        for s in newest_first(hosts.sessions(context.settings))[:limit]
    ]
    if not rows:
        warn_of_lost(context.settings)
    return QuickListing(sessions=rows)


def warn_of_lost(settings: Settings) -> None:
    """Warn if sessions were lost. Unless one has just ended, this reads only the index."""
    from surrogate import history
    from surrogate.history import adoption
    from surrogate.verbs import lost_sessions

    if history.with_ended_process(settings) or adoption.is_due(settings):
        from surrogate.verbs import ends

        if left := ends.settle(settings, PATIENCE):
            way = command("who", "--lost")
            diagnostics.warn(f"{left} more have ended, and may be lost; `{way}` looks at all")
    if warning := lost_sessions.warning(settings):
        diagnostics.warn(warning)


def newest_first(sessions: Sequence[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: (-session.created, session.name))


def folder_of(session: Session) -> str:
    """The working folder of the session's foreground program."""
    root = processes.get(session.pid)
    return (processes.cwd(max(root.foreground, 0)) or processes.cwd(root.pid)) if root else ""


def lead_of(stored: "SessionState", listed: Sequence[Session]) -> Session | None:
    """The one of these that owns the session with this state. It may have been restarted since."""
    from surrogate.store import launch_specs, session_state

    lead = session_state.lead(stored)
    return launch_specs.successor(lead["origin"], lead["origin"], listed) if lead else None


def alias(context: Context, name: str) -> Named:
    return Named(**hosts.find(context.settings, name).fields())


def whoami(context: Context) -> Identity:
    from surrogate.identity import caller

    return identity_of(caller.identify(context.caller, hosts.sessions(context.settings)))


def identity_of(place: "Place") -> Identity:
    """What `whoami` says of a caller in this place."""
    if place.session:
        return Identity(**place.session.fields(), source=place.source)
    unsure = Identity(session=place.unlisted, alias=None, host=None, source=place.source)
    if place.own and not place.unlisted:
        return unsure._replace(candidates=[session.alias for session in place.own])
    return unsure


def rename(context: Context, session: str, alias: str) -> Renamed:
    """Give the session a chosen alias. Its host's name for it stays."""
    from surrogate.gateway.gate import Gate
    from surrogate.gateway.guards.call import Request
    from surrogate.history import noting
    from surrogate.identity.caller import OUTSIDE
    from surrogate.journal import catalog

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
            catalog.update(renamed, channel.state)
        noting.note_names(renamed)
        return Renamed._of(gate.finish(), alias=renamed.alias, previous_alias=channel.call.alias)


def _check_free(
    alias: str, session: Session, sessions: list[Session], chosen: dict[str, str]
) -> None:
    for other in naming.neighbours(session, sessions):
        if naming.is_called(other, alias) or chosen.get(other.key) == alias:
            message = f"{alias} already names another session, {other.source}:{other.name}"
            raise Failed("name-taken", message, next=[command("list")])
