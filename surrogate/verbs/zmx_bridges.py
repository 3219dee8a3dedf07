"""`bridge`, `status` and `prune-bridges`: opening, listing and closing bridges to zmx sessions.

None of them types, or ends a session.
"""

from surrogate import hosts
from surrogate.hosts.zmx import bridges
from surrogate.model.caller import Context
from surrogate.model.errors import Ended
from surrogate.model.results.session import Bridges, BridgeState, Named
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import processes, terminal


def open_bridge(context: Context, name: str) -> Named:
    session = hosts.find(context.settings, name)
    if session.host != "zmx":
        return Named(**session.fields(), _had_nothing_to_do=True)
    hosts.of(session).screen(session)  # This fails if the daemon does not answer.
    program = processes.get(session.pid)
    if not (size := terminal.inspect(program.terminal) if program else None):
        raise Ended(session.title)
    bridges.open_ahead(session, size)
    return Named(**session.fields())


def status(context: Context) -> Bridges:
    rows = [row for _, row in _bridges(context.settings)]
    return Bridges(count=len(rows), bridges=rows)


def prune(context: Context, everything: bool) -> Bridges:
    closed = []
    for bridge, row in _bridges(context.settings):
        # A bridge that is not standing belongs to a write in progress, and closes with it.
        if not bridge.alive or (everything and bridge.standing):
            bridges.close(bridge)
            closed.append(row)
    return Bridges(count=len(closed), bridges=closed)


def _bridges(settings: Settings) -> list[tuple[bridges.Bridge, BridgeState]]:
    sessions = {session.key: session for session in hosts.sessions(settings)}
    listed = bridges.listed(settings) if settings.which("zmx") else []
    return [(bridge, _row(bridge, sessions.get(bridge.key))) for bridge in listed]


def _row(bridge: bridges.Bridge, session: Session | None) -> BridgeState:
    health = "dead" if not bridge.alive else "healthy" if session else "unresponsive"
    name, alias = (session.name, session.alias) if session else (None, None)
    return BridgeState(session=name, alias=alias, health=health)
