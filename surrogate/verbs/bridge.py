"""`bridge`, `status` and `prune-bridges`. None of them types, or ends a session."""

from shutil import which

from surrogate import hosts
from surrogate.api import this_process
from surrogate.hosts.zmx import bridges
from surrogate.model.errors import Ended
from surrogate.model.result import Result
from surrogate.model.session import Session
from surrogate.model.text import legible
from surrogate.system import processes, terminal


def open_bridge(name: str) -> Result:
    session = hosts.find(this_process.settings(), name)
    if session.host != "zmx":
        return Result(f"{session.alias} is a tmux pane, and needs no bridge", session.fields())
    hosts.of(session).screen(session)  # fails if the daemon does not answer
    program = processes.get(session.pid)
    if not (size := terminal.inspect(program.terminal) if program else None):
        raise Ended(session.alias)
    bridges.open_ahead(session, size)
    return Result(f"bridged {session.alias}", session.fields())


def status() -> Result:
    rows = [_row(bridge, session) for bridge, session in _bridges()]
    lines = [f"{row['alias'] or '-'}  {row['session'] or '-'}  {row['health']}" for row in rows]
    text = legible("\n".join(lines)) or "no bridges"
    return Result(text, {"count": len(rows), "bridges": rows})


def prune(everything: bool) -> Result:
    closed = []
    for bridge, session in _bridges():
        row = _row(bridge, session)
        # A bridge that is not standing belongs to a write in progress, and closes with it.
        if row["health"] == "dead" or (everything and bridge.standing):
            bridges.close(bridge)
            closed.append(row)
    return Result(f"closed {len(closed)} bridge(s)", {"count": len(closed), "bridges": closed})


def _bridges() -> list[tuple[bridges.Bridge, Session | None]]:
    sessions = {session.key: session for session in hosts.sessions(this_process.settings())}
    return (
        [(bridge, sessions.get(bridge.key)) for bridge in bridges.listed(this_process.settings())]
        if which("zmx")
        else []
    )


def _row(bridge: bridges.Bridge, session: Session | None) -> dict[str, str | None]:
    health = "dead" if not bridge.alive else "healthy" if session else "unresponsive"
    names = session.fields() if session else {}
    return {"session": names.get("session"), "alias": names.get("alias"), "health": health}
