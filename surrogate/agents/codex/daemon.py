"""The daemon that runs the commands of every Codex with the same home folder.

A command knows only its thread's id. An index gives the thread's name, and each Codex shows the
name of its own thread in its title and footer.
"""

from contextlib import suppress
from pathlib import Path

from surrogate.agents.codex import config
from surrogate.agents.interface import Daemon
from surrogate.system import processes
from surrogate.system.json_io import records_backward
from surrogate.system.processes import Process

NAME_CHARS = 40  # Codex cuts longer names when it shows them.


def _matches(process: Process) -> bool:
    return not process.terminal and "app-server" in processes.argv(process.pid)


def _thread_name(folder: Path, thread: str) -> str:
    with suppress(OSError), (folder / "session_index.jsonl").open("rb") as index:
        for row in records_backward(index, thread.encode()):
            if row.get("id") == thread:
                return str(row.get("thread_name", ""))[:NAME_CHARS].rstrip("…")
    return ""


DAEMON = Daemon(
    matches=_matches,
    home=config.home_of_process,
    thread_of=lambda caller: caller.thread,
    thread_name=_thread_name,
    shows_call=lambda row: "Running" in row and "surrogate" in row,
)
