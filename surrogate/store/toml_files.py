"""The one reader of the TOML files that a person writes."""

import re
import stat
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from surrogate.model.errors import Failed

T = TypeVar("T")


class Unusable(Exception):
    """Its text is the cause, in words for the person."""


def read(path: Path, interpret: Callable[[dict[str, Any]], T]) -> T:
    """`interpret` raises ValueError for what it does not understand."""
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
    """A no-break space or a curly quote looks right. The whole line could hold a secret."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", message)):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    return f": found {found!a}" if found else ""


def of_person(path: Path, interpret: Callable[[dict[str, Any]], T]) -> T:
    """For a file that may be missing, and then reads as an empty one."""
    if not (path.exists() or path.is_symlink()):
        return interpret({})
    try:
        return read(path, interpret)
    except Unusable as cause:
        raise Failed("bad-config", f"{path} cannot be used: {cause}") from None


def only(table: Any, known: tuple[str, ...], where: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table")
    if unknown := [key for key in table if key not in known]:
        raise ValueError(f"unknown key {unknown[0]!r} in {where}; the keys are {', '.join(known)}")
