"""Reading a file of JSON lines from its end, so that its size does not matter."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, BinaryIO

Record = dict[str, Any]

_BLOCK = 16 * 1024
_USED_BY_ORJSON = ("dataclasses", "datetime", "enum", "json", "uuid", "zoneinfo")


def parsed(line: bytes) -> Record | None:
    """The object on this line, or None if it is torn or something else."""
    loads = _parser()
    try:
        record = loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


@cache
def _parser() -> Callable[[bytes], object]:
    """orjson is imported late, since a call that only appends to the log does without it.

    It crashes the process if a Ctrl-C cuts short one of its own imports, so those are done first.
    """
    for module in _USED_BY_ORJSON:
        import_module(module)
    import orjson

    return orjson.loads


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
