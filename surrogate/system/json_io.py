"""All JSON: writing it, parsing it, checking its shape, and reading a file of lines from its end.

orjson does the work. The standard library steps in only for what orjson would refuse or change:

- a lone surrogate, which is how Python holds a name or a path that is not UTF-8;
- an integer beyond 64 bits, which orjson reads as a float;
- infinity and NaN, which it writes as null, though a timeout of infinity must cross ssh;
- a key that is no string, and very deep nesting;
- an indent other than two spaces, which a person's settings file may have.

Both are imported at their first use, since orjson takes 10 to 20 ms and some calls need neither.
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from io import BytesIO
from types import ModuleType, UnionType
from typing import Any, BinaryIO, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

Record = dict[str, Any]
Check = Callable[[Any], bool]

_FIRST_BLOCK, _LARGEST_BLOCK = 16 * 1024, 128 * 1024
_USED_BY_ORJSON = ("dataclasses", "datetime", "enum", "json", "uuid", "zoneinfo")


def encoded(value: object) -> bytes:
    """Strict JSON, for what is stored. Raises ValueError for a lone surrogate, infinity or NaN."""
    return _by_orjson(value) or _by_stdlib(value, allow_nan=False).encode()


def dumps(value: object, errors: str = "backslashreplace") -> bytes:
    """Like `encoded`, but it refuses no text or number. `loads` gives the same value back.

    A lone surrogate becomes a JSON escape, or with `errors="replace"` a question mark.
    """
    return _by_orjson(value) or _by_stdlib(value, allow_nan=True).encode(errors=errors)


def indented(value: object, indent: str | None) -> str:
    """JSON for a file that a person edits. With no indent, it is on one line."""
    import json

    return json.dumps(value, indent=indent, ensure_ascii=False)


def loads(data: bytes | str, finite: bool = False) -> Any:
    """The exact value of a document. Raises ValueError, with `finite` also for infinity and NaN."""
    text = data if isinstance(data, str) else data.decode()
    if not _has_wide_integer(text):
        with suppress(ValueError):
            return _orjson().loads(text)
    import json

    try:
        return json.loads(text, parse_constant=int if finite else float)  # `int` refuses them.
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def object_in(data: bytes | str) -> Record | None:
    """The object in a document; None if that is torn, or holds something else."""
    try:
        value = loads(data, finite=True)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def parsed(line: bytes) -> Record | None:
    """Like `object_in`, but by orjson alone, which is quicker for the many lines of a log."""
    try:
        record = _orjson().loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


@cache
def _orjson() -> ModuleType:
    """Import orjson, after its own imports: it crashes if a Ctrl-C cuts one of those short."""
    for module in _USED_BY_ORJSON:
        import_module(module)
    import orjson

    return orjson


def _by_orjson(value: object) -> bytes | None:
    """None if orjson cannot write the value as it is."""
    try:
        data: bytes = _orjson().dumps(value, default=_plain)
    except TypeError:
        return None
    return None if b"null" in data and not _is_finite(value) else data


def _by_stdlib(value: object, allow_nan: bool) -> str:
    import json

    return json.dumps(
        value, default=_plain, ensure_ascii=False, allow_nan=allow_nan, separators=(",", ":")
    )


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def _is_finite(value: object) -> bool:
    """Whether there is no infinity or NaN anywhere in the value."""
    if value is None or isinstance(value, (str, int)):
        return True
    if isinstance(value, (list, tuple)):
        return all(map(_is_finite, value))
    if isinstance(value, Mapping):
        return all(map(_is_finite, value.values()))
    return not isinstance(value, float) or math.isfinite(value)


def _has_wide_integer(text: str) -> bool:
    """Whether some digits in the text, even inside a string, would not fit into 64 bits."""
    found = re.findall("[-0-9][0-9]{19,}", text)
    return any(len(digits) > 20 or not -(2**63) <= int(digits) < 2**64 for digits in found)


def records_backward(file: BinaryIO, containing: bytes = b"") -> Iterator[Record]:
    """The objects in a file of JSON lines, last first. Only lines `containing` this are parsed."""
    lines = _lines_with(file, containing) if containing else lines_backward(file)
    return filter(None, map(parsed, lines))


def records_in(path: os.PathLike[str], containing: bytes) -> Iterator[Record]:
    """Like `records_backward`, for the file at this path. A missing file has none."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        yield from records_backward(file, containing)


def _lines_with(file: BinaryIO, words: bytes) -> Iterator[bytes]:
    for block in _blocks_backward(file):
        start = len(block)
        while (place := block.rfind(words, 0, start)) >= 0:
            start, end = block.rfind(b"\n", 0, place) + 1, block.find(b"\n", place)
            yield block[start : None if end < 0 else end]


def lines_backward(file: BinaryIO) -> Iterator[bytes]:
    """The lines that are not empty, last first. It reads from the end, so size does not matter."""
    for block in _blocks_backward(file):
        yield from filter(None, reversed(block.split(b"\n")))


def lines_of(path: os.PathLike[str]) -> Iterator[bytes]:
    """Like `lines_backward`, but quicker, as each keeps its line feed. A missing file has none."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for block in _blocks_backward(file):
            yield from reversed(BytesIO(block).readlines())


def _blocks_backward(file: BinaryIO) -> Iterator[bytes]:
    """The file in blocks of whole lines, last first. They grow, since most readers stop soon."""
    end, size = file.seek(0, os.SEEK_END), _FIRST_BLOCK
    while end:
        if start := file.seek(max(0, end - size)):
            start += len(file.readline(size))  # This line may have begun before the block.
        if start < end:
            yield file.read(end - start)
            end, size = start, min(2 * size, _LARGEST_BLOCK)
        else:
            size *= 2


def fits(value: Any, shape: Any) -> bool:
    """Whether a value from JSON has the shape that this type annotation describes.

    Keys that `shape` lacks are let through, since a later release may have written them.
    """
    return _check_for(shape)(value)


@cache
def _check_for(shape: Any) -> Check:
    """The check for one shape. Making it is slow, so a key's is made only when a value has it."""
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
        return _for_named_tuple([*get_type_hints(kind).values()])
    return lambda value: isinstance(value, (int, float) if kind is float else kind)


def _for_fields(fields: dict[str, Any], required: frozenset[str]) -> Check:
    return lambda value: (
        isinstance(value, dict)
        and required <= value.keys()
        and all(fits(item, fields[key]) for key, item in value.items() if key in fields)
    )


def _for_named_tuple(fields: list[Any]) -> Check:
    """The check for a named tuple, which JSON has as the list of its fields."""
    return lambda value: (
        isinstance(value, list) and len(value) == len(fields) and all(map(fits, value, fields))
    )
