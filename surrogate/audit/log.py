"""The audit log's files: appending to the hash chain, rotating, and reading back from the end.

Each record has a number, `seq`, and a hash. The hash covers the bytes of the rest of its line, the
previous record's hash included, so it does not depend on how JSON would spell the record.
"""

import errno
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypedDict

import xxhash

from surrogate import store
from surrogate.model.errors import Failed, LaterFormat
from surrogate.model.settings import Settings
from surrogate.system import failures, json_io, locks, paths
from surrogate.system.json_io import Record, lines_backward, parsed, records_backward

VERSION = 1
ROTATE_AT = 64 * 1024 * 1024
LOCK_TIMEOUT = 5.0  # A writer holds the lock for under a millisecond, so this is ample.
ORIGINALS_PLACE = Path("/tmp/surrogate-audit.jsonl")  # The original Bash tool kept its log here.
_NOT_REGULAR = (errno.ELOOP, errno.EISDIR, errno.ENXIO)

START = "0" * 64  # The first record's `prev`.
AFTER_TORN = "after_torn"  # With this key, a record says that the line before it had no end.
_HASH_KEY = b',"hash":"'
_SEAL_BYTES = len(_HASH_KEY) + 64 + len(b'"}')
_SEQ_LIMIT = 10**12  # An archive's name has twelve digits for it.

BLOCK = 1024 * 1024
_END_BYTES = 256  # The end of a block holds its last record's hash, which covers all before it.


def append(settings: Settings, record: Record) -> None:
    """Add a record, and wait until it is on the disk. Raises Failed if it cannot be written."""
    try:
        while not _append(settings, record):
            pass  # The file was rotated, and the next one is fresh.
    except OSError as error:
        cause = "it must be a regular file" if error.errno in _NOT_REGULAR else error.strerror
        message = f"cannot write the audit log {settings.audit_file}: {cause}"
        if error.errno in (errno.EROFS, errno.EPERM) or failures.in_sandbox(settings):
            message += f"; {failures.sandbox_advice(settings)}"
        raise Failed("audit", message) from None
    if not settings.has_own_audit_file:
        _link_from_originals_place(settings)


def _append(settings: Settings, record: Record) -> bool:
    """False if the file has been rotated, and nothing was written."""
    log = settings.audit_file
    paths.make_folder(log.parent)
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    with open(os.open(log, flags, 0o600), "r+b", buffering=0) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(errno.ENXIO, "")
        with _locked(settings, file):
            is_written = _append_locked(settings, file, record)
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
    last = last_in(file)
    store.check_format(log, last, VERSION)
    if last and status.st_size >= ROTATE_AT:
        log.rename(log.with_name(f"{log.name}.{last['seq']:012}"))
        return False
    last = last or next(filter(is_chained, _archived_backward(archives(settings))), None)
    stamped = {"ts": timestamp(), **record}
    # After a crash the last line may lack its end. The new record must not join it.
    if status.st_size and os.pread(file.fileno(), 1, status.st_size - 1) != b"\n":
        line = b"\n" + sealed({**stamped, AFTER_TORN: True}, last) + b"\n"
    else:
        line = sealed(stamped, last) + b"\n"
    if file.write(line) != len(line):
        file.truncate(status.st_size)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return True


@contextmanager
def _locked(settings: Settings, file: BinaryIO, shared: bool = False) -> Iterator[None]:
    if not locks.acquire(file.fileno(), LOCK_TIMEOUT, shared=shared):
        message = (
            f"another process has kept the audit log {settings.audit_file} locked for "
            f"{LOCK_TIMEOUT:g} s; if it is a stopped surrogate, continue it or end it"
        )
        raise Failed("audit", message)
    try:
        yield
    finally:
        locks.release(file.fileno())


def _link_from_originals_place(settings: Settings) -> None:
    """Link to the log for scripts that read it where the Bash tool kept it. No write uses this."""
    place = ORIGINALS_PLACE
    with suppress(OSError):
        if place.is_symlink() and not place.exists() and place.lstat().st_uid == os.getuid():
            place.unlink()
        place.symlink_to(settings.audit_file)


def sealed(record: Record, previous: Record | None) -> bytes:
    """The record as a line that is chained to `previous`, and ends in its own hash."""
    seq, prev = (previous["seq"] + 1, previous["hash"]) if previous else (1, START)
    body = json_io.encoded({"v": VERSION, "seq": seq, **record, "prev": prev})[:-1]
    return body + _HASH_KEY + sha256(body).hexdigest().encode() + b'"}'


def is_intact(line: bytes) -> bool:
    """Whether the line still matches its own hash."""
    body = line[:-_SEAL_BYTES]
    return line[-_SEAL_BYTES:] == _HASH_KEY + sha256(body).hexdigest().encode() + b'"}'


def is_chained(record: Record) -> bool:
    """Whether the record has a number and a hash, so that another can follow it."""
    seq = record.get("seq")
    return type(seq) is int and 0 < seq < _SEQ_LIMIT and isinstance(record.get("hash"), str)


def last_in(file: BinaryIO) -> Record | None:
    """The record that the next one is chained to."""
    records = filter(None, map(json_io.object_in, lines_backward(file)))
    return next(filter(is_chained, records), None)


def has_seal(line: bytes) -> bool:
    """Whether the line was written to its end, whatever has become of it since."""
    return bool(re.search(_HASH_KEY + rb'[^"]*"}', line))


def is_the_originals(line: bytes) -> bool:
    """Whether the original Bash tool wrote the line. It has no chain, and may be no valid JSON."""
    ours = re.search(rb'"(v|seq|prev|hash|target_key)" *:', line)
    return line.startswith(b"{") and b'"ts"' in line and not ours


def archives(settings: Settings) -> list[Path]:
    """The rotated files, oldest first. Each is named for the `seq` of its last record."""
    log = settings.audit_file
    with suppress(FileNotFoundError):
        names = (name.rpartition(".") for name in os.listdir(log.parent))
        numbers = [n for stem, _, n in names if stem == log.name and len(n) == 12 and n.isdigit()]
        return [log.with_name(f"{log.name}.{number}") for number in sorted(numbers)]
    return []


def timestamp(seconds: float | None = None) -> str:
    """A time as the log has it, by default now. Its width is fixed, so it compares as a string."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_current(settings: Settings, file: BinaryIO) -> bool:
    """Whether this open file is still the log, and not an archive."""
    return locks.is_at(file.fileno(), settings.audit_file)


@contextmanager
def snapshot(settings: Settings) -> Iterator[tuple[list[Path], BinaryIO | None, int]]:
    """The archives, the open log and its size, as they stood together at one moment."""
    if settings.audit_file.exists() and not settings.audit_file.is_file():
        message = f"cannot read the audit log {settings.audit_file}: it must be a regular file"
        raise Failed("audit", message)
    while settings.audit_file.is_file():
        try:
            file = settings.audit_file.open("rb")
        except FileNotFoundError:
            continue
        with file:
            with _locked(settings, file, shared=True):
                current, rotated = is_current(settings, file), archives(settings)
                size = os.fstat(file.fileno()).st_size
            if current:
                last = next(records_backward(file), None)
                store.check_format(settings.audit_file, last, VERSION)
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


def _archived_backward(files: list[Path], containing: bytes = b"") -> Iterator[Record]:
    for archive in reversed(files):
        with archive.open("rb") as file:
            yield from records_backward(file, containing)


def since(settings: Settings, seconds: float) -> Iterator[Record]:
    """The records from this time on, newest first, however the clock has stepped meanwhile.

    Any part of the log can hold a late timestamp, so a reader cannot stop at the first early one.
    The latest timestamp of each full block is therefore cached, and early blocks are passed over.
    """
    with snapshot(settings) as (rotated, current, size), ExitStack() as stack:
        files: list[tuple[BinaryIO, int]] = [
            (stack.enter_context(archive.open("rb")), archive.stat().st_size) for archive in rotated
        ]
        if current:
            files.append((current, size))
        yield from _newest_first_since(settings, files, timestamp(max(0, seconds)), timestamp())


class _Block(NamedTuple):
    """Whole lines of one file."""

    file: BinaryIO
    start: int
    end: int

    def content(self) -> bytes:
        return os.pread(self.file.fileno(), self.end - self.start, self.start)

    def records(self) -> list[Record]:
        return list(filter(None, map(parsed, self.content().split(b"\n"))))

    def key(self) -> str:
        """The block's name in the cache. It outlasts rotation, and differs in any other log."""
        ending = os.pread(self.file.fileno(), _END_BYTES, max(0, self.end - _END_BYTES))
        return xxhash.xxh64_hexdigest(ending, seed=self.end - self.start)


def latest_in(lines: bytes) -> str:
    """The latest timestamp. The clock may have stepped, so that need not be the last."""
    stamps = re.findall(rb'"ts" *: *"([0-9][^"]*)', lines)
    return str(max(stamps, default=b""), errors="replace")


def _newest_first_since(
    settings: Settings, files: Sequence[tuple[BinaryIO, int]], start: str, now: str
) -> Iterator[Record]:
    """The records from `start` on in these files, which come oldest first, each with its size.

    All that follows a record of this period belongs to it too, whatever its own timestamp says.
    A record from the future is given, but proves nothing about those after it.
    """
    blocks = [block for file, size in files for block in _blocks(file, size)]
    found: list[Record] = []
    begun = False
    later: list[_Block] = []
    for block, latest in zip(blocks, _latest_of_each(settings, blocks), strict=True):
        if begun:
            later.append(block)
        elif latest >= start:
            for record in block.records():
                stamp = str(record.get("ts", ""))
                begun = begun or start <= stamp <= now
                if begun or (stamp > now and stamp[0].isdigit()):
                    found.append(record)
    for block in reversed(later):
        yield from reversed(block.records())
    yield from reversed(found)


class _Cache(TypedDict):
    latest: dict[str, str]  # Each block's latest timestamp, by its key.


_CACHE = store.RecordKind("", _Cache, stores_version=False)


def _blocks(file: BinaryIO, size: int) -> Iterator[_Block]:
    start = 0
    while start < size:
        end = min(size, file.seek(start + BLOCK) + len(file.readline()))
        yield _Block(file, start, end)
        start = end


def _latest_of_each(settings: Settings, blocks: Sequence[_Block]) -> list[str]:
    cache = _CACHE.file(settings, "audit-times")
    cached: dict[str, str] = {}
    with suppress(LaterFormat):
        cached = (_CACHE.read_if_whole(cache) or _Cache(latest={}))["latest"]
    found, kept = [], {}
    for block in blocks:
        key = block.key()
        latest = cached[key] if key in cached else latest_in(block.content())
        found.append(latest)
        if block is not blocks[-1]:  # The last one still grows.
            kept[key] = latest
    if kept and kept != cached:
        with suppress(OSError, LaterFormat):  # Without the cache, the next reader is only slower.
            _CACHE.write(cache, _Cache(latest=kept))
    return found
