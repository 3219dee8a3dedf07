"""`alias`, `whoami`, and the plain `list`. None of them looks at a screen."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from surrogate import hosts
from surrogate.model.caller import Context
from surrogate.model.results.fleet import QuickListing, QuickRow
from surrogate.model.results.session import Identity, Named
from surrogate.model.session import Session
from surrogate.system import processes

if TYPE_CHECKING:
    from surrogate.identity.caller import Place


def newest_first(sessions: Sequence[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: (-session.created, session.name))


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
    return QuickListing(sessions=rows)


def folder_of(session: Session) -> str:
    """Where its foreground program is."""
    root = processes.get(session.pid)
    return (processes.cwd(max(root.foreground, 0)) or processes.cwd(root.pid)) if root else ""


def alias(context: Context, name: str) -> Named:
    return Named(**hosts.find(context.settings, name).fields())


def whoami(context: Context) -> Identity:
    from surrogate.identity import caller as callers

    return of(callers.identify(context.caller, hosts.sessions(context.settings)))


def of(place: "Place") -> Identity:
    if place.session:
        return Identity(**place.session.fields(), source=place.source)
    unsure = Identity(session=place.unlisted, alias=None, host=None, source=place.source)
    if place.own and not place.unlisted:
        return unsure._replace(candidates=[session.alias for session in place.own])
    return unsure
