"""Following the audit log as it grows: as actions for `audit --follow`, or as raw records."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import BinaryIO

from surrogate.audit import log, timeline
from surrogate.audit.entry import ATTEMPT
from surrogate.audit.timeline import folded
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.settings import Settings
from surrogate.system import polling
from surrogate.system.json_io import Record, parsed

BACKLOG = 10  # So many earlier actions are shown when no time is given.
LOOK_INTERVAL = 0.2
OUTCOME_TIMEOUT = 3.0  # An attempt is held back this long, so that most actions take one line.


def follow(settings: Settings, query: timeline.Query) -> Iterator[LoggedAction]:
    """Yield the last actions, and then each new one, without end.

    An action comes again when a late outcome or an exit code is logged. New records are found from
    the log's end, so rotation needs no care.
    """
    version = _version(settings)
    records = log.newest_first(settings)
    newest = list(islice(records, 1))
    if query.since is None:
        yield from timeline.select(query, chain(newest, records), BACKLOG)[0]
    else:
        backlog = list(filter(query.admits, query.records(settings)))
        coming = _after(settings, newest[0] if newest else None)  # The loop below gives these.
        yield from timeline.select(query, (r for r in backlog if r not in coming), None)[0]
    held: dict[object, tuple[float, Record]] = {}
    while True:
        time.sleep(LOOK_INTERVAL)
        polling.check_cancelled()
        fresh = []
        if (now := _version(settings)) != version:
            version, fresh = now, _after(settings, newest[0] if newest else None)
            newest = fresh[-1:] or newest
        for record in filter(query.admits, fresh):
            key = timeline.key_of(record)
            if record.get("decision") == ATTEMPT:
                held[key] = (time.monotonic() + OUTCOME_TIMEOUT, record)
            else:
                yield folded([held.pop(key)[1], record] if key in held else [record])
        for key in [key for key, (due, _) in held.items() if due <= time.monotonic()]:
            yield folded([held.pop(key)[1]])


def _version(settings: Settings) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = settings.audit_file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _after(settings: Settings, seen: Record | None) -> list[Record]:
    """The records after `seen`, oldest first."""
    fresh = takewhile(
        lambda record: not (seen and _is_known(record, seen)),
        log.newest_first(settings),
    )
    return list(fresh)[::-1]


def _is_known(record: Record, seen: Record) -> bool:
    """Whether the record is `seen` or an older one, which matters if `seen` was removed."""
    seq, seen_seq = record.get("seq"), seen.get("seq")
    if isinstance(seq, int) and isinstance(seen_seq, int) and seq > seen_seq:
        return False  # It is new, even if the clock was set back.
    return record == seen or str(record.get("ts")) < str(seen.get("ts"))


class Tail:
    """Reads forward through the records that are logged from now on, across rotations."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._file = settings, self._opened(settings)
        if self._file:
            self._file.seek(0, os.SEEK_END)

    def records(self) -> Iterator[Record]:
        """The records that have come since the last call."""
        while file := self._file or self._opened(self._settings):
            self._file = file
            # This is asked first. Once a file has been rotated, nothing more is written to it.
            is_rotated = not log.is_current(self._settings, file)
            while (line := file.readline()).endswith(b"\n"):
                yield from filter(None, [parsed(line)])
            if not is_rotated:
                file.seek(-len(line), os.SEEK_CUR)
                return
            self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    @staticmethod
    def _opened(settings: Settings) -> BinaryIO | None:
        with suppress(FileNotFoundError):
            return settings.audit_file.open("rb") if settings.audit_file.is_file() else None
        return None
