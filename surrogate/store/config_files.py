"""Reading the config files that a person writes: TOML, and `*.conf`.

A `*.conf` file has `KEY=value` lines, which are never expanded and never run.
"""

import io
import re
import stat
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from surrogate.model.errors import Error, Failed

_CODE = "bad-config"

T = TypeVar("T")


class Unusable(Exception):
    """A TOML file cannot be used. The message is the cause, in words for the person."""


def read_optional_toml(path: Path, interpret: Callable[[dict[str, Any]], T]) -> T:
    """Like `read_toml`, but a missing file reads as an empty one, and a bad one raises Failed."""
    if not (path.exists() or path.is_symlink()):
        return interpret({})
    try:
        return read_toml(path, interpret)
    except Unusable as cause:
        raise Failed(_CODE, f"{path} cannot be used: {cause}") from None


def read_toml(path: Path, interpret: Callable[[dict[str, Any]], T]) -> T:
    """Read a TOML file through `interpret`, which may raise ValueError. Raises Unusable."""
    import tomllib  # Most machines have no policy file, and `type` then does without it.

    try:
        if not stat.S_ISREG(path.stat().st_mode):  # Reading a FIFO would hang.
            raise ValueError("it is not a regular file")
        return interpret(tomllib.loads(text := path.read_text(encoding="utf-8-sig")))
    except tomllib.TOMLDecodeError as error:
        raise Unusable(f"{error}{_culprit(text, str(error))}") from None
    except OSError as error:
        raise Unusable(error.strerror) from None
    except UnicodeError:
        raise Unusable("it is not saved as UTF-8") from None
    except ValueError as error:
        raise Unusable(error) from None


def _culprit(text: str, message: str) -> str:
    """Name the character at a TOML error, since a no-break space or a curly quote looks right.

    The rest of its line could hold a secret.
    """
    if not (place := re.search(r"line (\d+), column (\d+)\)$", message)):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    return f": found {found!a}" if found else ""


def check_keys(table: Any, known: tuple[str, ...], where: str) -> None:
    """Raise ValueError unless this is a table with no other keys than the known ones."""
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table")
    if unknown := [key for key in table if key not in known]:
        raise ValueError(f"unknown key {unknown[0]!r} in {where}; the keys are {', '.join(known)}")


class Setting(NamedTuple):
    """A value from a `*.conf` file, and where it stands."""

    value: str
    place: str  # Such as `/x/brief.conf line 3, KEY`.

    def bad(self, expected: str) -> Error:
        return Failed(_CODE, f"{self.place} is {self.value!r}; it must be {expected}")


def read_conf(path: Path, keys: Collection[str]) -> dict[str, Setting]:
    """A `*.conf` file's settings; the last of a repeated key counts. A missing file is empty."""
    from dotenv.parser import parse_stream  # It is slow to import, and `type` reads only TOML.

    settings = {}
    for key, value, original, error in parse_stream(io.StringIO(_text(path), newline=None)):
        # The parser counts the blank lines before an entry as part of it.
        blank_lines = original.string.removesuffix(original.string.lstrip()).count("\n")
        place = f"{path} line {original.line + blank_lines}"
        if error or (key is not None and value is None):
            # The error does not quote the line, which may hold a secret.
            raise Failed(_CODE, f"{place} is not KEY=value; check its `=` and its quotes")
        if key is None or value is None:
            continue
        if key not in keys:
            known = ", ".join(sorted(keys))
            raise Failed(_CODE, f"{place} has the unknown key {key!r}; the keys are {known}")
        settings[key] = Setting(value, f"{place}, {key}")
    return settings


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Failed(_CODE, f"{path} line {line} is not UTF-8; save the file as UTF-8") from None
