"""`list`, `alias` and `whoami`."""

from collections.abc import Sequence

from surrogate import hosts
from surrogate.api import this_process
from surrogate.model.result import Result
from surrogate.model.session import Session
from surrogate.model.text import legible
from surrogate.system import processes

_HOW = {
    "ancestry": "its first process is an ancestor of this one",
    "terminal": "this process has its terminal",
    "environment": "ZMX_SESSION or TMUX_PANE names it; no ancestor confirms that",
    "codex-thread": "its Codex shows the name of this thread",
}


def newest_first(sessions: Sequence[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: (-session.created, session.name))


def listing(bare: bool, with_cwd: bool, limit: int | None) -> Result:
    """It looks at no screen, so it stays fast with any number of sessions."""
    sessions = newest_first(hosts.sessions(this_process.settings()))[:limit]
    rows = [[s.name] if bare else [s.alias, s.name, s.host] for s in sessions]
    for row, session in zip(rows, sessions, strict=True):
        if with_cwd:
            row.append(folder_of(session))
        if not (session.responsive or bare):
            row.append("unresponsive")
    rows = [[legible(value) for value in row] for row in rows]
    widths = [max(len(row[n]) for row in rows) for n in range(min(map(len, rows), default=0))]
    padded = ([*map(str.ljust, row, widths), *row[len(widths) :]] for row in rows)
    notes = [] if sessions else ["no sessions"]
    return Result("\n".join("  ".join(row).rstrip() for row in padded), notes=notes)


def folder_of(session: Session) -> str:
    """Where its foreground program is."""
    root = processes.get(session.pid)
    return (processes.cwd(max(root.foreground, 0)) or processes.cwd(root.pid)) if root else ""


def alias(name: str) -> Result:
    session = hosts.find(this_process.settings(), name)
    return Result(session.alias, session.fields())


def whoami() -> Result:
    from surrogate.observe import caller as callers

    caller = callers.identify(
        this_process.context().caller, hosts.sessions(this_process.settings())
    )
    fields = {"session": caller.unlisted, "alias": None, "host": None, "source": caller.source}
    if session := caller.session:
        how = f"{session.host}:{session.name}, by {caller.source}: {_HOW[caller.source]}"
        return Result(legible(f"{session.alias} ({how})"), {**fields, **session.fields()})
    if caller.unlisted:
        text = f"ancestry-only: this runs under zmx session {caller.unlisted}, which is not listed"
        return Result(legible(text), fields)
    if caller.own:
        aliases = [session.alias for session in caller.own]
        return Result(f"one of {', '.join(aliases)}", {**fields, "candidates": aliases})
    return Result(f"{caller.alias} (in no tmux or zmx session)", fields)
