"""Finding the records from a given time on, in a log whose clock may have stepped.

Any part of the log can hold a late timestamp, so a reader cannot stop at the first early one.
The latest timestamp of each full block is therefore cached, and early blocks are passed over.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple, TypedDict

import xxhash

from surrogate import store
from surrogate.model.errors import LaterFormat
from surrogate.model.settings import Settings
from surrogate.system.json_io import Record, parsed

BLOCK = 1024 * 1024
_END_BYTES = 256  # These hold the last record's hash, which covers all that came before.


class _Block(NamedTuple):
    """Whole lines of one file."""

    file: BinaryIO
    start: int
    end: int

    def content(self) -> bytes:
        return os.pread(self.file.fileno(), self.end - self.start, self.start)

    def records(self) -> list[Record]:
        return list(filter(None, map(parsed, self.content().split(b"\n"))))

    def latest(self) -> str:
        return latest_in(self.content())

    def key(self) -> str:
        """The same after rotation, and another in any other log."""
        ending = os.pread(self.file.fileno(), _END_BYTES, max(0, self.end - _END_BYTES))
        return xxhash.xxh64_hexdigest(ending, seed=self.end - self.start)


def latest_in(lines: bytes) -> str:
    """The latest timestamp. The clock may have stepped, so that need not be the last."""
    stamps = re.findall(rb'"ts" *: *"([0-9][^"]*)', lines)
    return str(max(stamps, default=b""), errors="replace")


def newest_first(
    settings: Settings, files: Sequence[tuple[BinaryIO, int]], start: str, now: str
) -> Iterator[Record]:
    """`files` are the log's, oldest first, each with its size.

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
    latest: dict[str, str]  # This maps each block's key to its latest timestamp.


def _blocks(file: BinaryIO, size: int) -> Iterator[_Block]:
    start = 0
    while start < size:
        end = min(size, file.seek(start + BLOCK) + len(file.readline()))
        yield _Block(file, start, end)
        start = end


def _latest_of_each(settings: Settings, blocks: Sequence[_Block]) -> list[str]:
    cache = settings.state_dir / "audit-times.json"
    cached: dict[str, str] = {}
    with suppress(LaterFormat):
        cached = (store.read_if_whole(cache, _Cache) or _Cache(latest={}))["latest"]
    found, kept = [], {}
    for block in blocks:
        key = block.key()
        latest = cached[key] if key in cached else block.latest()
        found.append(latest)
        if block is not blocks[-1]:  # The last one still grows.
            kept[key] = latest
    if kept and kept != cached:
        with suppress(OSError, LaterFormat):  # Without the cache, the next reader is only slower.
            store.write(cache, _Cache(latest=kept))
    return found
