"""What surrogate keeps on disk between calls, apart from the audit log.

Files follow XDG on macOS too, so platformdirs is not used.

The JSON files of the state folder: checking them, locking them, and setting damage aside.
"""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar, cast

from surrogate.model.durations import HOUR
from surrogate.model.errors import LaterFormat, TimedOut
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, json_io, locks, paths

T = TypeVar("T")

LATEST_FORMAT = 1  # No file that this release writes has a higher `v`.

# One call reads a session's file many times, and the same bytes need only one check.
_last_checked: dict[type, bytes] = {}


class Damaged(Exception):
    """The file is there, but does not hold what surrogate wrote."""


def read(path: Path, shape: type[T]) -> T | None:
    """The file's content, which has the keys and types of `shape`; None if there is no file.

    Raises Damaged, or LaterFormat.
    """
    try:
        stored = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None

    content = json_io.object_in(stored)
    check_format(path, content)
    if _last_checked.get(shape) != stored and not json_io.fits(content, shape):
        raise Damaged
    _last_checked[shape] = stored
    return cast(T, content)


def read_if_whole(path: Path, shape: type[T]) -> T | None:
    """Like `read`, but damage gives None. It is for files whose loss needs no warning."""
    with suppress(OSError, Damaged):
        return read(path, shape)
    return None


def read_each(files: Iterable[Path], shape: type[T]) -> Iterator[tuple[Path, T | None]]:
    """`read_if_whole` for a listing. A file with a later format is left out, with a warning."""
    for file in files:
        try:
            yield file, read_if_whole(file, shape)
        except LaterFormat as refusal:
            diagnostics.warn(refusal.message)


def check_format(path: Path, content: Mapping[str, object] | None) -> None:
    """Raise LaterFormat if a later release wrote this content of the file."""
    if content and isinstance(number := content.get("v"), int) and number > LATEST_FORMAT:
        raise LaterFormat(path, number)


def _check_file(path: Path) -> None:

    with suppress(OSError):
        check_format(path, json_io.object_in(path.read_bytes()))


def write(path: Path, content: object, synced: bool = False) -> None:
    """Replace the file, unless it has a later format."""

    _check_file(path)
    paths.replace_file(path, json_io.encoded(content), synced=synced)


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
    diagnostics.warn(f"{path} is damaged and {where}; {consequence}")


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


def locked(path: Path, patience: float = locks.SHORT_TIMEOUT) -> AbstractContextManager[None]:
    """Lock one file for a change. The lock is a file beside it, since a write replaces it."""
    return locks.held(lock_of(path), patience)


def remove(path: Path) -> None:
    """Delete a file and its lock. One that is in use, or has a later format, is left."""
    with suppress(TimedOut, LaterFormat), locked(path):
        remove_locked(path)


def remove_locked(path: Path) -> None:
    """Delete a file and its lock, which the caller holds."""
    _check_file(path)
    path.unlink(missing_ok=True)
    lock_of(path).unlink(missing_ok=True)


def lock_of(path: Path) -> Path:
    return path.with_name(f".{path.stem}.lock")
