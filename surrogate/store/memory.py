"""What surrogate remembers about a session between calls, kept under the session's identity."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surrogate.model.errors import Error, LaterFormat
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import state_files, state_folders
from surrogate.store.memory_format import Launch, Memory
from surrogate.system import diagnostics

VERSION = 1


def load(session: Session) -> Memory:
    """What is kept for the session. It is `paused` also by a pause in another state folder."""
    memory = _load(session.settings, _file(session), session.alias, session.pid)
    if any(_is_paused(each, session.key) for each in state_folders.others(session.settings)):
        memory["paused"] = True
    return memory


def check_format(session: Session, memory: Memory) -> None:
    """Raise LaterFormat if `load` could not read the session's file for that reason."""
    state_files.check_format(_file(session), memory)


def version(session: Session) -> object:
    """A cheap reading that changes with the session's state, and with a pause for all."""
    files = (file_of(each, session.key) for each in _sharing_pauses(session.settings))
    return *map(state_files.version, files), pause_file(session.settings).exists()


def folder_version(settings: Settings) -> object:
    return tuple(state_files.version(folder(each)) for each in _sharing_pauses(settings))


def origin(session: Session, memory: Memory) -> str:
    """The key that the session had before any restart."""
    return [*formerly(memory.get("launch")), session.key][0]


def formerly(launch: Launch | None) -> list[str]:
    return launch.get("formerly", []) if launch else []


def keys(settings: Settings) -> list[str]:
    return [file.stem for file in folder(settings).glob("*.json")]


def of_all(settings: Settings) -> Iterator[tuple[str, Memory]]:
    """Each session's key and file. Reading one that is damaged sets it aside."""
    for key in keys(settings):
        yield key, _load(settings, file_of(settings, key), key, pid_in(key))


def launches(settings: Settings) -> Iterator[Launch]:
    return (kept["launch"] for _, kept in of_all(settings) if "launch" in kept)


def update(session: Session, changes: Memory) -> None:
    with editing(session) as memory:
        memory.update(changes)


@contextmanager
def editing(session: Session) -> Iterator[Memory]:
    """Do nothing slow in here: every other change to this session's state waits for it."""
    file = _file(session)
    with state_files.locked(file):
        memory = _read_or_replace(session.settings, file, session.alias, session.pid)
        yield memory
        state_files.write(file, {**memory, "v": VERSION, "pid": session.pid})


def of_process(settings: Settings, pid: int) -> Memory:
    """What is kept for the session with this first process, when no host lists it."""
    files = folder(settings).glob(f"*-{pid}.json")
    return next((_load(settings, file, file.stem, pid) for file in files), Memory())


def pause_file(settings: Settings) -> Path:
    """While it exists, everything is paused. It may be in another state folder."""
    files = pause_files(settings)
    return next(filter(os.path.exists, files), files[0])


def pause_files(settings: Settings) -> list[Path]:
    """Each place that a pause of everything can be in. The caller's own comes first."""
    return [each.state_dir / "paused" for each in _sharing_pauses(settings)]


def lift_pauses(settings: Settings, key: str | None = None) -> None:
    """Lift the pause of one session, or of each. No host need list them."""
    for place in _sharing_pauses(settings):
        for each in [key] if key else keys(place):
            if _is_paused(place, each):
                paused = Session(place, "", each, each, each, pid=pid_in(each), alias=each)
                update(paused, {"paused": False, "lost": False})


def _sharing_pauses(settings: Settings) -> list[Settings]:
    return [settings, *state_folders.others(settings)]


def _is_paused(settings: Settings, key: str) -> bool:
    return _load(settings, file_of(settings, key), key, pid_in(key)).get("paused", False)


def _load(settings: Settings, file: Path, name: str, pid: int) -> Memory:
    """A later format fails no listing. It gives only its `v`, and the guards refuse by that."""
    try:
        with suppress(state_files.Damaged):
            return state_files.read(file, Memory) or Memory()
    except LaterFormat as refusal:
        diagnostics.warn(refusal.message)
        return Memory(v=refusal.version, lost=True)
    with suppress(OSError, Error), state_files.locked(file):
        return _read_or_replace(settings, file, name, pid)
    return _read_or_replace(settings, file, name, pid)


def _read_or_replace(settings: Settings, file: Path, name: str, pid: int) -> Memory:
    """The lost file may have held a pause, so the session counts as paused."""
    with suppress(state_files.Damaged):
        return state_files.read(file, Memory) or Memory()
    memory = Memory(v=VERSION, pid=pid, paused=True, lost=True)
    consequence = f"{name} counts as paused until a person runs `surrogate resume`"
    state_files.set_aside(settings, file, memory, consequence)
    return memory


def pid_in(key: str) -> int:
    """A session's key ends in its pid, so this works on a damaged file too."""
    pid = key.rpartition("-")[2]
    return int(pid) if pid.isdecimal() else 0


def folder(settings: Settings) -> Path:
    return settings.state_dir / "sessions"


def file_of(settings: Settings, key: str) -> Path:
    return settings.state_dir / f"sessions/{key}.json"  # One join is quicker than two.


def _file(session: Session) -> Path:
    return file_of(session.settings, session.key)
