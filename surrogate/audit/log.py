"""The log's files: appending, rotating, and reading back from the end."""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from surrogate import store
from surrogate.audit import chain
from surrogate.model.errors import Failed
from surrogate.model.settings import Settings
from surrogate.system import paths, polling, sandbox
from surrogate.system.json_io import Record, records_backward

ROTATE_AT = 64 * 1024 * 1024
LOCK_TIMEOUT = 5.0  # A writer holds the lock for under a millisecond, so this is ample.
# A fixed gap. With backoff, the writer that has waited longest would retry least often.
RETRY_INTERVAL = 0.002
ORIGINALS_PLACE = Path("/tmp/surrogate-audit.jsonl")

_NOT_REGULAR = (errno.ELOOP, errno.EISDIR, errno.ENXIO)


def archives(settings: Settings) -> list[Path]:
    """The rotated files, oldest first. Each is named for the `seq` of its last record."""
    log = settings.audit_file
    with suppress(FileNotFoundError):
        names = (name.rpartition(".") for name in os.listdir(log.parent))
        numbers = [n for stem, _, n in names if stem == log.name and len(n) == 12 and n.isdigit()]
        return [log.with_name(f"{log.name}.{number}") for number in sorted(numbers)]
    return []


def timestamp(seconds: float | None = None) -> str:
    """Fixed in width, so that timestamps compare as strings."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def append(settings: Settings, record: Record) -> None:
    try:
        while not _append(settings, record):
            pass  # The file was rotated, and the next one is fresh.
    except OSError as error:
        cause = "it must be a regular file" if error.errno in _NOT_REGULAR else error.strerror
        message = f"cannot write the audit log {settings.audit_file}: {cause}"
        if error.errno in (errno.EROFS, errno.EPERM) or sandbox.inside(settings):
            message += f"; {sandbox.advice(settings)}"
        raise Failed("audit", message) from None
    if not settings.has_own_audit_file:
        link_from_originals_place(settings)


def _append(settings: Settings, record: Record) -> bool:
    log = settings.audit_file
    paths.make_folder(log.parent)
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    with open(os.open(log, flags, 0o600), "r+b", buffering=0) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(errno.ENXIO, "")
        _lock(settings, file, fcntl.LOCK_EX)
        try:
            is_written = _append_locked(settings, file, record)
        finally:
            # A child that another thread has forked shares the lock, so closing would not free it.
            fcntl.flock(file, fcntl.LOCK_UN)
        # What was typed can outlast a power cut, so its record must. The lock is free by now.
        os.fsync(file)
        return is_written


def _append_locked(settings: Settings, file: BinaryIO, record: Record) -> bool:
    log = settings.audit_file
    if not is_current(settings, file):
        return False
    status = os.fstat(file.fileno())
    if status.st_mode & 0o077:
        os.fchmod(file.fileno(), 0o600)
    last = chain.last_in(file)
    store.check_format(log, last)
    if last and status.st_size >= ROTATE_AT:
        log.rename(log.with_name(f"{log.name}.{last['seq']:012}"))
        return False
    last = last or next(filter(chain.is_chained, _archived_backward(archives(settings))), None)
    # After a crash the last line may lack its end. The new record must not join it.
    torn = status.st_size and os.pread(file.fileno(), 1, status.st_size - 1) != b"\n"
    stamped = {"ts": timestamp(), **record, **({chain.AFTER_TORN: True} if torn else {})}
    line = b"\n" * bool(torn) + chain.sealed(stamped, last) + b"\n"
    if file.write(line) != len(line):
        file.truncate(status.st_size)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return True


def _lock(settings: Settings, file: BinaryIO, kind: int) -> None:
    deadline = polling.Deadline(LOCK_TIMEOUT)
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(file, kind | fcntl.LOCK_NB)
        if not deadline.left():
            message = (
                f"another process has kept the audit log {settings.audit_file} locked for "
                f"{LOCK_TIMEOUT:g} s; if it is a stopped surrogate, continue it or end it"
            )
            raise Failed("audit", message)
        time.sleep(RETRY_INTERVAL)


def is_current(settings: Settings, file: BinaryIO) -> bool:
    """Whether this open file is still the log, and not an archive."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(settings.audit_file))
    except FileNotFoundError:
        return False


@contextmanager
def snapshot(settings: Settings) -> Iterator[tuple[list[Path], BinaryIO | None, int]]:
    """The archives, the open log and its size, as they stood together at one moment."""
    if settings.audit_file.exists() and not settings.audit_file.is_file():
        raise Failed(
            "audit", f"cannot read the audit log {settings.audit_file}: it must be a regular file"
        )
    while settings.audit_file.is_file():
        try:
            file = settings.audit_file.open("rb")
        except FileNotFoundError:
            continue
        with file:
            _lock(settings, file, fcntl.LOCK_SH)
            current, rotated, size = (
                is_current(settings, file),
                archives(settings),
                os.fstat(file.fileno()).st_size,
            )
            fcntl.flock(file, fcntl.LOCK_UN)
            if current:
                store.check_format(settings.audit_file, next(records_backward(file), None))
                file.seek(0)
                yield rotated, file, size
                return
    yield archives(settings), None, 0


def newest_first(settings: Settings, containing: bytes = b"") -> Iterator[Record]:
    """The records of all files. `containing` skips other lines without parsing them."""
    with snapshot(settings) as (rotated, file, _):
        if file:
            yield from records_backward(file, containing)
        yield from _archived_backward(rotated, containing)


def since(settings: Settings, seconds: float) -> Iterator[Record]:
    """The records from this time on, newest first, however the clock has stepped meanwhile."""
    from surrogate.audit import window

    with snapshot(settings) as (rotated, current, size), ExitStack() as stack:
        files: list[tuple[BinaryIO, int]] = [
            (stack.enter_context(archive.open("rb")), archive.stat().st_size) for archive in rotated
        ]
        if current:
            files.append((current, size))
        yield from window.newest_first(settings, files, timestamp(max(0, seconds)), timestamp())


def _archived_backward(files: list[Path], containing: bytes = b"") -> Iterator[Record]:
    for archive in reversed(files):
        with archive.open("rb") as file:
            yield from records_backward(file, containing)


def link_from_originals_place(settings: Settings) -> None:
    """For scripts that read the log where the Bash tool kept it. Nothing is written through it."""
    place = ORIGINALS_PLACE
    with suppress(OSError):
        if place.is_symlink() and not place.exists() and place.lstat().st_uid == os.getuid():
            place.unlink()
        place.symlink_to(settings.audit_file)
