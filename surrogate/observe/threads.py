"""Which session a call comes from, when several copies of an agent share one daemon."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from surrogate.agents.parts import Daemon
from surrogate.model import text
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.observe import foreground, state
from surrogate.observe.observation import Observation
from surrogate.system import processes


def sessions_of(
    thread: str, agent: str, daemon: Daemon, daemon_pid: int, sessions: Sequence[Session]
) -> list[Session]:
    """The sessions that the thread may be in. There is one, unless the evidence leaves several."""
    home = daemon.home(daemon_pid)
    candidates = []
    for session in sessions:
        root = processes.get(session.pid)
        program = foreground.of(root) if root else foreground.Program()
        if program.profile and program.profile.name == agent and daemon.home(program.pid) == home:
            with suppress(Error):
                candidates.append(state.observe(session))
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
