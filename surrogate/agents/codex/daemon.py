"""The daemon that runs the commands of every Codex with the same home folder.

A command knows only its thread's id. An index gives the thread's name, and each Codex shows the
name of its own thread in its title and footer. The hook, too, knows only the thread.
"""

import re
from contextlib import suppress
from pathlib import Path

from surrogate.agents import homes
from surrogate.agents.codex import config
from surrogate.agents.interface import Daemon
from surrogate.system import json_io, processes
from surrogate.system.json_io import records_backward
from surrogate.system.processes import Process

_INDEX = "session_index.jsonl"
NAME_CHARS = 40  # Codex cuts longer names when it shows them.
OFFERS_AT = 90  # From this percentage of a limit on, Codex offers a cheaper model.

# A title is "[state] name | project", and a footer "model · folder · name". One with a bar in it
# stands under two threads, of which either may have the keyboard.
# Beside subagents, a footer goes on with "· Main [default]".
_STATE = r"^([⠀-⣿] |\[ . \] Action Required \| )"
_IN_TITLE = r"(.+) \| [^|]+"
_IN_FOOTER = r"[^·│\n]+ · [^·│\n]+ ·\s+([^│\n]+?)(?:(?: ·\s+Main\b|  )[^│\n]*)?(?:\n|\Z)"


def _matches(process: Process) -> bool:
    return not process.terminal and "app-server" in processes.argv(process.pid)


def _thread_name(folder: Path, thread: str) -> str:
    with suppress(OSError), (folder / _INDEX).open("rb") as index:
        for row in records_backward(index, thread.encode()):
            if row.get("id") == thread:
                return str(row.get("thread_name", ""))[:NAME_CHARS].rstrip("…")
    return ""


def _threads_shown(pid: int, title: str, footer: str) -> set[str] | None:
    """The open threads that have, or once had, the name on show. None if no name shows.

    A thread gets another name during its first turn, and the screen can lag behind the index.
    """
    in_title = re.fullmatch(_IN_TITLE, re.sub(_STATE, "", title))
    if not (shown := in_title or re.match(_IN_FOOTER, footer)):
        return None
    stem = shown[1].removesuffix("...").removesuffix("…")
    quoted = json_io.dumps(stem).decode()
    is_whole = in_title and stem == shown[1]  # A footer can wrap after any word.
    wanted = f'"thread_name":{quoted if is_whole else quoted[:-1]}'
    folder = config.home_of_process(pid)
    with suppress(OSError), (folder / _INDEX).open("rb") as index:
        named = {str(row.get("id")) for row in records_backward(index, wanted.encode())}
        return named & {lock.stem for lock in (folder / "thread-writer-locks").iterdir()}
    return set()


def _runs_hook(pid: int) -> bool:
    from surrogate.agents.codex import trust  # Each call from Codex loads this module.

    return trust.runs_hook(pid)


def _nears_limit(transcript: Path) -> bool:
    """Whether so much of a usage limit is spent that Codex may offer another model.

    It does so as a turn ends, and it calls no hook for one that fails.
    """
    with suppress(FileNotFoundError, IsADirectoryError), transcript.open("rb") as file:
        for record in records_backward(file, b'"token_count"'):
            if limits := homes.as_table(record, "payload", "rate_limits"):
                used = (homes.as_table(window).get("used_percent") for window in limits.values())
                return any(isinstance(each, int | float) and each >= OFFERS_AT for each in used)
    return False


DAEMON = Daemon(
    matches=_matches,
    home=config.home_of_process,
    thread_of=lambda caller: caller.thread,
    thread_name=_thread_name,
    shows_call=lambda row: "Running" in row and "surrogate" in row,
    threads_shown=_threads_shown,
    runs_hook=_runs_hook,
    nears_limit=_nears_limit,
)
