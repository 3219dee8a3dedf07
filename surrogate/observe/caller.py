"""Where a call comes from. The process tree outranks variables, which can be stale or cleared."""

import os
from collections.abc import Sequence
from contextvars import ContextVar
from typing import NamedTuple

from surrogate.model.session import Session
from surrogate.observe import foreground
from surrogate.system import processes
from surrogate.system.processes import Process

OUTSIDE = "outside"  # the sender's name when it is in no session


class Origin(NamedTuple):
    """What the front end knows about a call."""

    via: str = "cli"
    thread: str = ""  # Codex names it in each MCP request, and in a variable for its commands

    @property
    def codex_thread(self) -> str:
        return self.thread if self.via == "mcp" else os.environ.get("CODEX_THREAD_ID", "")


origin = ContextVar("origin", default=Origin())  # noqa: B039 (a tuple, so sharing it is safe)


class Place(NamedTuple):
    session: Session | None = None
    source: str = "none"  # how the session is known
    own: tuple[Session, ...] = ()  # every session that is, or may be, the caller's
    lineage: tuple[Process, ...] = ()  # this process, its parent, and so on up
    unlisted: str | None = None  # a zmx session among the ancestors that zmx does not list

    @property
    def alias(self) -> str:
        return self.session.alias if self.session else OUTSIDE


def identify(sessions: Sequence[Session]) -> Place:
    me, *lineage = tuple(processes.lineage(os.getpid()))
    by_pid = {session.pid: session for session in sessions if not session.dead}
    caller = Place(lineage=(me, *lineage))
    own: list[Session] = []
    for process in (me, *lineage):
        if not own and process.name.startswith("codex") and _is_codex_daemon(process):
            # The daemon's ancestors and variables are those of whichever Codex started it.
            from surrogate.observe import codex_thread

            own = codex_thread.sessions_of(process, origin.get().codex_thread, sessions)
            return caller._replace(
                session=own[0] if len(own) == 1 else None, source="codex-thread", own=tuple(own)
            )
        if process.pid in by_pid:
            own.append(by_pid[process.pid])
    if own:
        return caller._replace(session=own[0], source="ancestry", own=tuple(own))
    if name := _zmx_ancestor(lineage):
        own = [s for s in sessions if s.host == "zmx" and s.name == name and not s.responsive]
        return caller._replace(source="ancestry-only", unlisted=name, own=tuple(own))
    if own := _on_terminal(me.terminal, sessions):
        return caller._replace(session=own[0], source="terminal", own=tuple(own))
    if own := _named_by_variables(sessions):
        return caller._replace(session=own[0], source="environment", own=tuple(own))
    return caller


def shown_in(program: foreground.Program, own: Sequence[Session]) -> bool:
    """Whether this program is a client that shows one of the caller's sessions."""
    handles = {session.handle for session in own if session.host == program.name}
    if not handles or not (client := processes.get(program.pid)):
        return False
    from surrogate.hosts.tmux import host as tmux
    from surrogate.hosts.zmx import cli as zmx_cli

    shown = zmx_cli.attached_to(client) if program.name == "zmx" else tmux.shown_by(client.pid)
    return shown in handles


def _is_codex_daemon(process: Process) -> bool:
    words = processes.argv(process.pid)
    return "app-server" in words and not process.terminal


def _zmx_ancestor(lineage: Sequence[Process]) -> str | None:
    for process in lineage:
        if process.name.startswith("zmx"):
            from surrogate.hosts.zmx import cli as zmx_cli

            return zmx_cli.attached_to(process)
    return None


def _on_terminal(terminal: str, sessions: Sequence[Session]) -> list[Session]:
    """For a background job whose parent has gone: it keeps its terminal."""
    leader = processes.get(os.getsid(0)) if terminal else None
    return [session for session in sessions if leader and session.pid == leader.pid]


def _named_by_variables(sessions: Sequence[Session]) -> list[Session]:
    named = [("zmx", os.environ.get("ZMX_SESSION")), ("tmux", os.environ.get("TMUX_PANE"))]
    return [s for place in named for s in sessions if (s.host, s.handle) == place]
