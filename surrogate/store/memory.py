"""What surrogate remembers about a session between calls, kept under the session's identity."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import state_files
from surrogate.store.memory_format import Launch, Memory

VERSION = 1


def load(session: Session) -> Memory:
    return _load(session.settings, _file(session), session.alias, session.pid)


def version(session: Session) -> object:
    """A cheap reading that changes with the session's state, and with a pause for all."""
    return state_files.version(_file(session)), pause_file(session.settings).exists()


def folder_version(settings: Settings) -> object:
    return state_files.version(folder(settings))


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
    """While it exists, everything is paused."""
    return settings.state_dir / "paused"


def _load(settings: Settings, file: Path, name: str, pid: int) -> Memory:
    with suppress(state_files.Damaged):
        return state_files.read(file, Memory) or Memory()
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
