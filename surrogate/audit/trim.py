"""Removing old archives of the log, in a way that `verify` can tell from tampering."""

import re
import time
from pathlib import Path

from surrogate.audit import chain, log
from surrogate.model.settings import Settings
from surrogate.system.jsonl import Record, records_backward

ACTION = "trim"
ENDS = "trimmed"  # A trim's record has the last `seq` and `hash` of each archive under this key.


def older_than(settings: Settings, seconds: float) -> list[Path]:
    """The first archives, up to one with a later record. Any other would leave a hole."""
    limit, old = log.timestamp(max(0, time.time() - seconds)).encode(), []
    for archive in log.archives(settings):
        # The clock may have stepped, so the last record need not be the latest.
        if max(re.findall(rb'"ts" *: *"([0-9][^"]*)', archive.read_bytes()), default=b"") >= limit:
            break
        old.append(archive)
    return old


def end_of(archive: Path) -> tuple[int, str]:
    with archive.open("rb") as file:
        last = next(filter(chain.is_chained, records_backward(file)), None)
    return (last["seq"], last["hash"]) if last else (0, chain.START)


def ends_in(record: Record) -> list[object]:
    """Each archive's end is named, since a trim can be cut short between two of them."""
    is_trim = (record.get("action"), record.get("decision")) == (ACTION, "allow")
    return record[ENDS] if is_trim and isinstance(record.get(ENDS), list) else []
