"""The record store: what surrogate keeps between calls, as one JSON file for each record.

A kind of record is declared once, as a `RecordKind`, with its folder, shape, version and lifetime.

| What a file holds        | Reading it         | Writing it         | `sweep`           |
|--------------------------|--------------------|--------------------|-------------------|
| this version             | the record         | replaces it        | deletes it if old |
| an earlier version       | migrates it        | replaces it        | deletes it if old |
| a later version          | raises LaterFormat | raises LaterFormat | leaves it         |
| anything else            | raises Damaged     | replaces it        | deletes it if old |

A write replaces the whole file at once, so reading needs no lock. A change that depends on what
was read goes inside `locked`. Folders follow XDG on macOS too, so platformdirs is not used.
"""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar, cast

from surrogate.model.errors import Error, LaterFormat, TimedOut
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, json_io, locks, paths, polling
from surrogate.system.json_io import Record

T = TypeVar("T", bound=Mapping[str, object])

LOCK_TIMEOUT = 5.0  # A longer wait for a lock tries less often, and can be cancelled.
LONG_RETRY_INTERVAL = 0.02


class Damaged(Exception):
    """The file is there, but does not hold what surrogate wrote."""


class RecordKind(Generic[T]):
    """One kind of record, and the reading, writing and expiry of its files.

    - `folder` is inside the state folder. `shape` is a TypedDict, which needs no key `v`.
    - `version` is stored as `v`, unless `stores_version` is off. A file with no `v` has version 1.
    - `migrations` maps each earlier version to what turns its content into the next version's.
    - `lifetime` is how long after its last write `sweep` may delete a file, in seconds.
    - `is_live` tells whether a record still counts. One that does is never swept, and one that
      does not reads as missing.
    - `sweeps_every` makes `sweep` do nothing more often than this, for a folder with many files.
    """

    def __init__(
        self,
        folder: str,
        shape: type[T],
        *,
        version: int = 1,
        stores_version: bool = True,
        migrations: Mapping[int, Callable[[Record], Record]] | None = None,
        lifetime: float = math.inf,
        is_live: Callable[[T], bool] | None = None,
        sweeps_every: float = 0.0,
        suffix: str = ".json",
    ) -> None:
        self._folder, self._suffix, self._shape = folder, suffix, shape
        self.version, self._stores_version = version, stores_version
        self._migrations = sorted((migrations or {}).items())
        self._lifetime, self._is_live, self._sweeps_every = lifetime, is_live, sweeps_every
        self._last_checked: bytes | None = None

    def folder(self, settings: Settings) -> Path:
        return settings.state_dir / self._folder

    def file(self, settings: Settings, name: str) -> Path:
        return settings.state_dir.joinpath(self._folder, name + self._suffix)

    def files(self, settings: Settings) -> list[Path]:
        return sorted(self.folder(settings).glob(f"[!.]*{self._suffix}"))

    def read(self, file: Path) -> T | None:
        """The record; None if there is no file or it is not live. Raises Damaged or LaterFormat."""
        try:
            stored = file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        content = json_io.object_in(stored)
        if content is None or not isinstance(version := content.get("v", 1), int):
            raise Damaged
        self.check_format(file, content)
        try:
            for earlier, migrate in self._migrations:
                if version <= earlier:
                    content = migrate(content)
        except (AttributeError, LookupError, TypeError, ValueError):  # It lacked its own shape.
            raise Damaged from None
        # One call reads a session's file many times, and the same bytes need only one check.
        if stored != self._last_checked and not json_io.fits(content, self._shape):
            raise Damaged
        self._last_checked, record = stored, cast(T, content)
        return record if self._is_live is None or self._is_live(record) else None

    def read_if_whole(self, file: Path) -> T | None:
        """Like `read`, but damage gives None. Use it for records whose loss needs no warning."""
        with suppress(OSError, Damaged):
            return self.read(file)
        return None

    def read_each(self, files: Iterable[Path]) -> Iterator[tuple[Path, T]]:
        """Each file that holds a record. One of a later version is left out, with a warning."""
        for file in files:
            try:
                if (record := self.read_if_whole(file)) is not None:
                    yield file, record
            except LaterFormat as refusal:
                diagnostics.warn(refusal.message)

    def read_all(self, settings: Settings) -> dict[str, T]:
        """All records by name, as `read_each` finds them."""
        return {file.stem: record for file, record in self.read_each(self.files(settings))}

    def write(self, file: Path, record: T, synced: bool = False) -> None:
        """Replace the file. `synced` waits for the disk, so that it outlasts a power cut."""
        self._check_file(file)
        content = {"v": self.version, **record} if self._stores_version else dict(record)
        if "v" in content:  # A record that was read has the version that it was stored with.
            content["v"] = self.version
        paths.replace_file(file, json_io.encoded(content), synced=synced)

    def set_aside(self, settings: Settings, file: Path, replacement: T, consequence: str) -> None:
        """Keep a copy of a damaged file, put `replacement` in its place, and warn of it."""
        kept, where = _place_for_damaged(settings, file), "could not be set aside"
        # If the disk is full, the file stays, and the next reader comes to the same conclusion.
        with suppress(OSError):
            paths.replace_file(kept, file.read_bytes())
            self.write(file, replacement)
            where = f"was set aside as {kept}"
        diagnostics.warn(f"{file} is damaged and {where}; {consequence}")

    def remove(self, file: Path) -> None:
        """Delete a file and its lock. One that is in use, or has a later version, is left."""
        with suppress(TimedOut, LaterFormat), self.locked(file):
            self._check_file(file)
            self._delete(file)

    def sweep(self, settings: Settings) -> None:
        """Delete the files that have expired, and their locks. One that is in use is left."""
        folder = self.folder(settings)
        if self._sweeps_every and not is_due(folder / ".swept", self._sweeps_every):
            return
        # A caller that took a lock and then wrote nothing has left only the lock.
        with_lock = (self.file(settings, lock.stem[1:]) for lock in folder.glob(".*.lock"))
        for file in {*self.files(settings), *with_lock}:
            with suppress(OSError, Error):
                if self._has_expired(file):
                    with self.locked(file, timeout=0):
                        if self._has_expired(file):  # It may have been written just before.
                            self._delete(file)

    def locked(self, file: Path, timeout: float = LOCK_TIMEOUT) -> AbstractContextManager[None]:
        """Lock one record for a change. Raises TimedOut; a timeout of 0 tries once."""
        return _holding(self.lock_of(file), timeout)

    def lock_of(self, file: Path) -> Path:
        """The file whose lock stands for a record's. It is another, since a write replaces that."""
        return lock_of(file)

    def check_format(self, file: Path, content: Mapping[str, object] | None) -> None:
        check_format(file, content, self.version)

    def _check_file(self, file: Path) -> None:
        with suppress(OSError):
            self.check_format(file, json_io.object_in(file.read_bytes()))

    def _has_expired(self, file: Path) -> bool:
        """Whether the file is old and holds no live record. Raises LaterFormat."""
        if _age(file if file.exists() else self.lock_of(file)) <= self._lifetime:
            return False
        with suppress(Damaged):
            return self.read(file) is None or self._is_live is None
        return True

    def _delete(self, file: Path) -> None:
        file.unlink(missing_ok=True)
        if (lock := self.lock_of(file)) != file:
            lock.unlink(missing_ok=True)


def locked(path: Path, timeout: float = LOCK_TIMEOUT) -> AbstractContextManager[None]:
    """Lock a whole folder of records, by a file beside it. Raises TimedOut."""
    return _holding(lock_of(path), timeout)


def lock_of(path: Path) -> Path:
    return path.with_name(f".{path.stem}.lock")


@contextmanager
def _holding(lock: Path, timeout: float) -> Iterator[None]:
    paths.make_folder(lock.parent)
    interval, check = locks.RETRY_INTERVAL, None
    if timeout > LOCK_TIMEOUT:
        interval, check = LONG_RETRY_INTERVAL, polling.check_cancelled
    with locks.on_path(lock, timeout, interval=interval, check=check) as is_held:
        if not is_held:
            message = f"another surrogate has held {lock} for {timeout:g} s; is one stopped?"
            raise TimedOut("busy", message)
        yield


def check_format(file: Path, content: Mapping[str, object] | None, version: int = 1) -> None:
    """Raise LaterFormat if this content of the file has a later version than `version`."""
    if content and isinstance(stored := content.get("v"), int) and stored > version:
        raise LaterFormat(file, stored)


def version(path: Path) -> object:
    """A cheap reading that changes whenever the file is written, or the folder's files change."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def older_than(files: Iterable[Path], seconds: float) -> Iterator[Path]:
    """Those of the files that were last written at least so long ago."""
    for file in files:
        with suppress(OSError):
            if _age(file) >= seconds:
                yield file


def _age(file: Path) -> float:
    return time.time() - file.stat().st_mtime


def is_due(mark: Path, interval: float) -> bool:
    """True once in each interval. The mark's age tells when that last was."""
    with suppress(OSError):
        if not mark.exists() or _age(mark) >= interval:
            mark.touch(mode=0o600)
            return True
    return False


def move_aside(settings: Settings, file: Path) -> None:
    """Move a damaged file that nothing replaces to where `doctor` reports it."""
    with suppress(FileNotFoundError):
        content = file.read_bytes()
        try:
            paths.replace_file(_place_for_damaged(settings, file), content)
        finally:
            file.unlink()


def damaged_folder(settings: Settings) -> Path:
    return settings.state_dir / "damaged"


def _place_for_damaged(settings: Settings, file: Path) -> Path:
    stamp = f"{time.strftime('%Y%m%dT%H%M%S')}-{os.urandom(2).hex()}"
    return damaged_folder(settings) / f"{file.name}.{stamp}"


def escaped(name: str) -> str:
    """The stored form of a name that need not be UTF-8: one character for each byte."""
    return os.fsencode(name).decode("latin-1")


def unescaped(stored: str) -> str:
    return os.fsdecode(stored.encode("latin-1", "replace"))
