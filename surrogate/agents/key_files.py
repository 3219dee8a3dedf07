"""Reads the files in which users bind an agent's keys, as they save them."""

import json
import re
from contextlib import suppress
from pathlib import Path

_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = rf"{_STRING}|//[^\n]*|/\*[\s\S]*?\*/"
_LAST_COMMA = rf"{_STRING}|,(?=\s*[\]}}])"


def text(path: Path) -> str:
    """The file without its byte order mark. It is empty if it cannot be read."""
    with suppress(OSError):
        if path.is_file():  # Reading a pipe could hang.
            return path.read_text("utf-8-sig", errors="replace")
    return ""


def json_value(path: Path) -> object:
    """The file's JSON, which may have comments and trailing commas. None if it is damaged."""
    without_comments = re.sub(_COMMENT, r"\1", text(path))
    return _parsed(re.sub(_LAST_COMMA, r"\1", without_comments))


def is_strict_json(path: Path) -> bool:
    return _parsed(text(path)) is not None


def table(value: object, *names: str) -> dict[str, object]:
    """The table that these names lead to. It is empty if the value has another shape."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[object]:
    """A setting that takes one value or a list of them."""
    return value if isinstance(value, list) else [value]


def strings(value: object) -> list[str]:
    return [item for item in items(value) if isinstance(item, str)]


def _parsed(source: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(source)
    return None
