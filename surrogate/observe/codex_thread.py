"""Which Codex is calling. Its commands run under a daemon that every Codex of one HOME shares.

All that a command knows is its thread's id. The thread's name is in an index, and each Codex shows
its own thread's name in its title and footer.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from surrogate.model import text
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.observe import foreground, homes, state
from surrogate.observe.observation import Observation
from surrogate.system import processes
from surrogate.system.jsonl import records_backward
from surrogate.system.processes import Process

NAME_CHARS = 40  # Codex cuts longer names


def sessions_of(daemon: Process, thread: str, sessions: Sequence[Session]) -> list[Session]:
    """The sessions that the calling thread may be in: one, unless the evidence leaves several."""
    home = homes.folder("codex", daemon.pid)
    candidates = []
    for session in sessions:
        root = processes.get(session.pid)
        program = foreground.of(root) if root else foreground.Program()
        is_codex = program.profile is not None and program.profile.name == "codex"
        if is_codex and homes.folder("codex", program.pid) == home:
            with suppress(Error):
                candidates.append(state.observe(session))
    name = _thread_name(home, thread)
    clues: list[Callable[[Observation], bool]] = [
        lambda seen: bool(name) and name in _labels(seen),
        lambda seen: seen.status != Status.IDLE,
        lambda seen: any("Running" in row and "surrogate" in row for row in seen.screen.rows),
    ]
    for clue in clues:
        candidates = list(filter(clue, candidates)) or candidates
    return [seen.session for seen in candidates]


def _thread_name(home: Path, thread: str) -> str:
    with suppress(OSError), (home / "session_index.jsonl").open("rb") as index:
        for row in records_backward(index, thread.encode()):
            if row.get("id") == thread:
                return text.squeezed(str(row.get("thread_name", ""))[:NAME_CHARS].rstrip("…"))
    return ""


def _labels(seen: Observation) -> str:
    footer = seen.screen.rows[seen.box.bottom :] if seen.box else []
    return text.squeezed("".join([seen.screen.title, *footer]))
