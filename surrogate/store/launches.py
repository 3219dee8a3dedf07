"""The files that `new` keeps for a session until that has a file of its own."""

import time
from contextlib import suppress
from pathlib import Path

from surrogate.model.durations import HOUR
from surrogate.model.settings import Settings
from surrogate.store import memory, state_files
from surrogate.store.memory_format import Launch

_ANNOUNCEMENT, HOLD, COMMAND = _KINDS = "starting", "hold", "command"


def file(settings: Settings, launch_id: str, kind: str) -> Path:
    return memory.folder(settings) / f"{launch_id}.{kind}"


def announce(settings: Settings, launch: Launch) -> None:
    """Record who is starting a session. Its first call may come before it has its own file."""
    state_files.write(file(settings, launch["id"], _ANNOUNCEMENT), launch)


def announced(settings: Settings, launch_id: str) -> Launch | None:
    return state_files.read_if_whole(file(settings, launch_id, _ANNOUNCEMENT), Launch)


def withdraw(settings: Settings, launch_id: str) -> None:
    file(settings, launch_id, _ANNOUNCEMENT).unlink(missing_ok=True)


def drop_old(settings: Settings) -> None:
    """Such files stay if their `new` failed."""
    for old in (each for kind in _KINDS for each in memory.folder(settings).glob(f"*.{kind}")):
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > HOUR:
                old.unlink()
