"""Reading a file of JSON lines from its end, so that its size does not matter."""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO

Record = dict[str, Any]

_BLOCK = 16 * 1024


def parsed(line: bytes) -> Record | None:
    """The object on this line, or None if it is torn or something else."""
    import orjson  # A call that only appends to the log does without it.

    try:
        record = orjson.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def records_backward(file: BinaryIO, containing: bytes = b"") -> Iterator[Record]:
    """The objects, last first. `containing` skips other lines without parsing them."""
    return filter(None, (parsed(line) for line in lines_backward(file) if containing in line))


def lines_backward(file: BinaryIO) -> Iterator[bytes]:
    """The lines that are not empty, last first, without their line ends."""
    position = file.seek(0, os.SEEK_END)
    pieces: list[bytes] = []  # These make up a line that spans blocks, last first.
    while position:
        size = min(_BLOCK, position)
        position = file.seek(position - size)
        first, *rest = file.read(size).split(b"\n")
        if rest:
            rest[-1] += b"".join(reversed(pieces))
            pieces = []
            yield from filter(None, reversed(rest))
        pieces.append(first)
    if line := b"".join(reversed(pieces)):
        yield line
