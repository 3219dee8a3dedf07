"""Reading a file of JSON lines from its end, so that its size does not matter.

Whether a value from JSON has the shape that a type annotation describes.

One small JSON value as bytes. orjson takes 13 ms to import, which pays only for many lines.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Any, BinaryIO, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

Check = Callable[[Any], bool]


Record = dict[str, Any]

_BLOCK = 16 * 1024
_USED_BY_ORJSON = ("dataclasses", "datetime", "enum", "json", "uuid", "zoneinfo")


def fits(value: Any, shape: Any) -> bool:
    """Keys that `shape` lacks are let through: a later release may have written them."""
    return _check_for(shape)(value)


@cache
def _check_for(shape: Any) -> Check:
    """Taking a type apart is slow, so it is done once, and only for the keys that a value has."""
    if is_typeddict(shape):
        return _for_fields(get_type_hints(shape), shape.__required_keys__)
    kind, inner = get_origin(shape) or shape, get_args(shape)
    if kind in (Union, UnionType):
        return lambda value: any(fits(value, option) for option in inner)
    if kind is Literal:
        return lambda value: value in inner
    if kind in (list, Sequence):
        return lambda value: isinstance(value, list) and all(map(_check_for(inner[0]), value))
    if kind in (dict, Mapping):
        each = _check_for(inner[1])
        return lambda value: isinstance(value, dict) and all(map(each, value.values()))
    if issubclass(kind, tuple):
        return _for_struct([*get_type_hints(kind).values()])
    return lambda value: isinstance(value, (int, float) if kind is float else kind)


def _for_fields(fields: dict[str, Any], required: frozenset[str]) -> Check:
    return lambda value: (
        isinstance(value, dict)
        and required <= value.keys()
        and all(fits(item, fields[key]) for key, item in value.items() if key in fields)
    )


def _for_struct(fields: list[Any]) -> Check:
    """JSON has a named tuple as the list of its fields."""
    return lambda value: (
        isinstance(value, list) and len(value) == len(fields) and all(map(fits, value, fields))
    )


def encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def object_in(data: bytes) -> dict[str, Any] | None:
    """None if the data is torn, or holds something else."""
    try:
        value = json.loads(data.decode(), parse_constant=int)  # `int` refuses NaN and Infinity.
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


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
