"""The log as it grows. New records are found from its end, so rotation needs no care."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile

from surrogate.api import this_process
from surrogate.audit import log, timeline
from surrogate.audit.action import Action
from surrogate.audit.entry import ATTEMPT
from surrogate.system.jsonl import Record

BACKLOG = 10  # actions, when no time is given
LOOK_GAP = 0.2
OUTCOME_PATIENCE = 3.0  # an attempt is held back this long, so that most actions take one line


def follow(query: timeline.Query) -> Iterator[Action]:
    """Never ends. An action comes again when a late outcome or an exit code is logged."""
    version = _version()
    records = log.newest_first(this_process.settings())
    newest = list(islice(records, 1))
    if query.since is None:
        yield from timeline.select(query, chain(newest, records), BACKLOG)[0]
    else:
        backlog = list(filter(query.admits, query.records()))
        coming = _after(newest[0] if newest else None)  # the loop below gives these
        yield from timeline.select(query, (r for r in backlog if r not in coming), None)[0]
    held: dict[object, tuple[float, Record]] = {}
    while True:
        time.sleep(LOOK_GAP)
        fresh = []
        if (now := _version()) != version:
            version, fresh = now, _after(newest[0] if newest else None)
            newest = fresh[-1:] or newest
        for record in filter(query.admits, fresh):
            key = timeline.key_of(record)
            if record.get("decision") == ATTEMPT:
                held[key] = (time.monotonic() + OUTCOME_PATIENCE, record)
            else:
                yield Action([held.pop(key)[1], record] if key in held else [record])
        for key in [key for key, (due, _) in held.items() if due <= time.monotonic()]:
            yield Action([held.pop(key)[1]])


def _version() -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = this_process.settings().audit_file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _after(seen: Record | None) -> list[Record]:
    """Oldest first."""
    fresh = takewhile(
        lambda record: not (seen and _is_known(record, seen)),
        log.newest_first(this_process.settings()),
    )
    return list(fresh)[::-1]


def _is_known(record: Record, seen: Record) -> bool:
    """If `seen` was removed, what is older than it is still no news."""
    seq, seen_seq = record.get("seq"), seen.get("seq")
    if isinstance(seq, int) and isinstance(seen_seq, int) and seq > seen_seq:
        return False  # even if the clock was set back
    return record == seen or str(record.get("ts")) < str(seen.get("ts"))
