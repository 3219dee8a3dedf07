"""Finds the session that a call comes from.

The process tree outranks variables, which can be stale or cleared. Under a daemon that several
copies of an agent share, neither proves anything, so the agents' screens have to tell.
"""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from surrogate.agents import profiles
from surrogate.detect import foreground, state
from surrogate.detect.observation import Observation
from surrogate.model import text
from surrogate.model.caller import Caller
from surrogate.model.errors import Error
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.system import processes
from surrogate.system.processes import Process

if TYPE_CHECKING:
    from surrogate.agents.interface import Daemon

OUTSIDE = "outside"  # A sender that is in no session goes by this name.
# surrogate signs its own messages so. No alias has a dot, but with a `+` or an `@` before it.
ITSELF = "surrogate.watcher"


class Place(NamedTuple):
    """Where a caller runs."""

    session: Session | None = None
    source: str = "none"  # This names the evidence for `session`.
    own: tuple[Session, ...] = ()  # Each of these sessions is, or may be, the caller's.
    lineage: tuple[Process, ...] = ()  # The caller's process comes first, and then its ancestors.
    unlisted: str | None = None  # The caller runs in this zmx session, but zmx does not list it.
    daemon_of: str = ""  # If the call runs under an agent's shared daemon, this names the agent.
    thread: str = ""  # Under such a daemon, this is the id of the conversation that is calling.
    name: str = OUTSIDE  # The caller goes by this if it is in no session.

    @property
    def alias(self) -> str:
        return self.session.alias if self.session else self.name


def identify(caller: Caller, sessions: Sequence[Session]) -> Place:
    """The caller's place, by the best evidence that there is."""
    me, *lineage = tuple(processes.lineage(caller.pid))
    by_pid = {session.pid: session for session in sessions if not session.dead}
    place = Place(lineage=(me, *lineage))
    own: list[Session] = []
    for process in (me, *lineage):
        if not own and (in_daemon := _in_daemon(place, caller, process, sessions)):
            return in_daemon
        if process.pid in by_pid:
            own.append(by_pid[process.pid])
    if own:
        return place._replace(session=own[0], source="ancestry", own=tuple(own))
    if name := _zmx_ancestor(lineage):
        own = [s for s in sessions if s.host == "zmx" and s.name == name and not s.responsive]
        return place._replace(source="ancestry-only", unlisted=name, own=tuple(own))
    if own := _on_terminal(me, sessions):
        return place._replace(session=own[0], source="terminal", own=tuple(own))
    claimed = caller.claimed_sessions
    if own := [s for each in claimed for s in sessions if (s.source, s.handle) == each]:
        return place._replace(session=own[0], source="environment", own=tuple(own))
    return place


def shown_in(program: foreground.Program, own: Sequence[Session]) -> bool:
    """Whether this program is a client that shows one of the caller's sessions."""
    handles = {session.handle for session in own if session.host == program.name}
    if not handles or not (client := processes.get(program.pid)):
        return False
    from surrogate.hosts.tmux import host as tmux
    from surrogate.hosts.zmx import cli as zmx_cli

    if program.name == "zmx":
        return zmx_cli.attached_to(client) in handles
    return any(tmux.is_shown_by(session, client.pid) for session in own if session.host == "tmux")


def _in_daemon(
    place: Place, caller: Caller, process: Process, sessions: Sequence[Session]
) -> Place | None:
    """The caller's place, if this ancestor is a daemon that several copies of an agent share.

    Its ancestors and variables are those of whichever copy started it, so they prove nothing.
    """
    if not (found := profiles.daemon_of(process)):
        return None
    agent, daemon = found
    thread = daemon.thread_of(caller)
    own = _sessions_of_thread(thread, agent, daemon, process.pid, sessions)
    return place._replace(
        session=own[0] if len(own) == 1 else None,
        source=f"{agent}-thread",
        own=tuple(own),
        daemon_of=agent,
        thread=thread,
    )


def _zmx_ancestor(lineage: Sequence[Process]) -> str | None:
    """The name of the zmx session that one of these processes serves."""
    for process in lineage:
        if process.name.startswith("zmx"):
            from surrogate.hosts.zmx import cli as zmx_cli

            return zmx_cli.attached_to(process)
    return None


def _on_terminal(caller: Process, sessions: Sequence[Session]) -> list[Session]:
    """The session on the caller's terminal, which a background job keeps when its parent goes."""
    leader = processes.get(os.getsid(caller.pid)) if caller.terminal else None
    return [session for session in sessions if leader and session.pid == leader.pid]


def _sessions_of_thread(
    thread: str, agent: str, daemon: "Daemon", daemon_pid: int, sessions: Sequence[Session]
) -> list[Session]:
    """The sessions that the thread may be in. There is one, unless the evidence leaves several."""
    home = daemon.home(daemon_pid)
    candidates = []
    for session in sessions:
        root = processes.get(session.pid)
        program = foreground.of(root) if root else foreground.Program()
        if program.profile and program.profile.name == agent and daemon.home(program.pid) == home:
            try:
                candidates.append(state.observe(session))
            except Error:  # A session that does not answer may be the caller's all the same.
                candidates.append(Observation(session, Screen()))
    name = text.squeezed(daemon.thread_name(home, thread))
    clues: list[Callable[[Observation], bool]] = [
        lambda seen: bool(name) and name in _title_and_footer(seen),
        lambda seen: seen.status != Status.IDLE,
        lambda seen: any(map(daemon.shows_call, seen.screen.rows)),
    ]
    for clue in clues:
        candidates = list(filter(clue, candidates)) or candidates
    return [seen.session for seen in candidates]


def _title_and_footer(seen: Observation) -> str:
    footer = seen.screen.rows[seen.box.bottom :] if seen.box else []
    return text.squeezed("".join([seen.screen.title, *footer]))
