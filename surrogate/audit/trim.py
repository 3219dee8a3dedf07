"""Removing old archives of the log, in a way that `verify` can tell from tampering."""

import time
from pathlib import Path

from surrogate.audit import chain, log, window
from surrogate.audit.entry import ALLOW
from surrogate.model.actions import Action
from surrogate.model.settings import Settings
from surrogate.system.json_io import Record

ENDS = "trimmed"  # A trim's record has the last `seq` and `hash` of each archive under this key.


def older_than(settings: Settings, seconds: float) -> list[Path]:
    """The first archives, up to one with a later record. Any other would leave a hole."""
    limit, old = log.timestamp(max(0, time.time() - seconds)), []
    for archive in log.archives(settings):
        if window.latest_in(archive.read_bytes()) >= limit:
            break
        old.append(archive)
    return old


def end_of(archive: Path) -> tuple[int, str]:
    with archive.open("rb") as file:
        last = chain.last_in(file)
    return (last["seq"], last["hash"]) if last else (0, chain.START)


def ends_in(record: Record) -> list[object]:
    """Each archive's end is named, since a trim can be cut short between two of them."""
    is_trim = (record.get("action"), record.get("decision")) == (Action.TRIM, ALLOW)
    return record[ENDS] if is_trim and isinstance(record.get(ENDS), list) else []
