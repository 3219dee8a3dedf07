"""The one reader of the TOML files that a person writes."""

import stat
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class Unusable(Exception):
    """Its text is the cause, in words for the person."""


def read(path: Path, interpret: Callable[[dict[str, Any]], T]) -> T:
    """`interpret` raises ValueError for what it does not understand."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # Reading a FIFO would hang.
            raise ValueError("it is not a regular file")
        return interpret(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise Unusable(error.strerror) from None
    except UnicodeError:
        raise Unusable("it is not saved as UTF-8") from None
    except ValueError as error:
        raise Unusable(error) from None
