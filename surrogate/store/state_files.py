"""The JSON files of the state folder: checking them, locking them, and setting damage aside."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar, cast

from surrogate.model.durations import HOUR
from surrogate.model.errors import TimedOut
from surrogate.model.settings import Settings
from surrogate.system import notices, paths, polling, shapes

T = TypeVar("T")

LOCK_PATIENCE = 5.0
RETRY_GAP, LONG_RETRY_GAP = 0.002, 0.02

# One call reads a session's file many times, and the same bytes need only one check.
_last_checked: dict[type, bytes] = {}


class Damaged(Exception):
    """The file is there, but does not hold what surrogate wrote."""


def read(path: Path, shape: type[T]) -> T | None:
    """The file's content, which has the keys and types of `shape`; None if there is no file."""
    try:
        stored = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    from surrogate.system import json_text  # It takes 2 ms, and many calls find no file to read.

    content = json_text.object_in(stored)
    if _last_checked.get(shape) != stored and not shapes.fits(content, shape):
        raise Damaged
    _last_checked[shape] = stored
    return cast(T, content)


def read_if_whole(path: Path, shape: type[T]) -> T | None:
    """Like `read`, but damage gives None. It is for files whose loss needs no warning."""
    with suppress(OSError, Damaged):
        return read(path, shape)
    return None


def write(path: Path, content: object, synced: bool = False) -> None:
    from surrogate.system import json_text

    paths.replace_file(path, json_text.encoded(content), synced=synced)


def escaped(name: str) -> str:
    """A path or a variable need not be UTF-8, so it is stored as one character for each byte."""
    return os.fsencode(name).decode("latin-1")


def unescaped(stored: str) -> str:
    return os.fsdecode(stored.encode("latin-1", "replace"))


def set_aside(settings: Settings, path: Path, replacement: object, consequence: str) -> None:
    """Keep a copy of a damaged file, and put `replacement` in its place."""
    kept, where = _place_for_damaged(settings, path), "could not be set aside"
    # If the disk is full, the file stays, and the next reader comes to the same conclusion.
    with suppress(OSError):
        paths.replace_file(kept, path.read_bytes())
        write(path, replacement)
        where = f"was set aside as {kept}"
    notices.warn(f"{path} is damaged and {where}; {consequence}")


def move_aside(settings: Settings, path: Path) -> None:
    """For a damaged file that nothing replaces. `doctor` reports it."""
    with suppress(FileNotFoundError):
        content = path.read_bytes()
        try:
            paths.replace_file(_place_for_damaged(settings, path), content)
        finally:
            path.unlink()


def is_due_for_sweep(folder: Path) -> bool:
    """A look at every file of a folder is slow, so this is true once an hour."""
    swept = folder / ".swept"
    with suppress(OSError):
        if not swept.exists() or time.time() - swept.stat().st_mtime >= HOUR:
            swept.touch(mode=0o600)
            return True
    return False


def version(path: Path) -> object:
    """A cheap reading that changes whenever the file is written."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _place_for_damaged(settings: Settings, path: Path) -> Path:
    stamp = f"{time.strftime('%Y%m%dT%H%M%S')}-{os.urandom(2).hex()}"
    return damaged_folder(settings) / f"{path.name}.{stamp}"


def damaged_folder(settings: Settings) -> Path:
    return settings.state_dir / "damaged"


@contextmanager
def locked(path: Path, patience: float = LOCK_PATIENCE) -> Iterator[None]:
    """Lock one file for a change. The lock is a file beside it, since a write replaces it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = os.open(_lock_of(path), os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        _acquire(lock, path, patience)
        yield
    finally:
        # A child that another thread has forked shares the lock, so closing would not free it.
        fcntl.flock(lock, fcntl.LOCK_UN)
        os.close(lock)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    _lock_of(path).unlink(missing_ok=True)


def _lock_of(path: Path) -> Path:
    return path.with_name(f".{path.stem}.lock")


def _acquire(lock: int, path: Path, patience: float) -> None:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if patience > LOCK_PATIENCE:
            polling.check_cancelled()
        time.sleep(RETRY_GAP if patience <= LOCK_PATIENCE else LONG_RETRY_GAP)
    message = f"another surrogate has held {path} for {patience:g} s; is one stopped?"
    raise TimedOut("busy", message)
