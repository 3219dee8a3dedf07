"""The one reader of `*.conf` files: `KEY=value` lines, never expanded and never run."""

import io
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from dotenv.parser import parse_stream

from surrogate.model.errors import Error, Failed

_CODE = "bad-config"


class Setting(NamedTuple):
    value: str
    place: str  # An example is `/x/brief.conf line 3, KEY`.

    def bad(self, expected: str) -> Error:
        return Failed(_CODE, f"{self.place} is {self.value!r}; it must be {expected}")


def read(path: Path, keys: Collection[str]) -> dict[str, Setting]:
    """The file's settings; the last of a repeated key counts. A missing file is empty."""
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
