"""The marked block in an rc file. Taking it out gives back the bytes from before it went in."""

import re
from pathlib import Path
from typing import NamedTuple

from surrogate.model.errors import Failed

_START, _END = b"# >>> surrogate >>>", b"# <<< surrogate <<<"
_NOTICE = b"# surrogate-shell-setup writes and removes this block. Edits inside it are lost.\n"
# What else had to be added is noted in the block, the one place that travels with the file.
_MADE_FILE = b"# It also made this file.\n"
_ENDED_LINE = b"# It also ended the line above.\n"


class RcFile(NamedTuple):
    path: Path
    content: bytes | None  # This is None if there is no such file.
    span: tuple[int, int] | None  # The block starts and ends here.

    @property
    def block(self) -> bytes:
        return self.content[slice(*self.span)] if self.content and self.span else b""

    def with_block(self, body: bytes) -> bytes:
        content = self.content or b""
        if self.span:
            note = next((note for note in (_MADE_FILE, _ENDED_LINE) if note in self.block), b"")
            return content[: self.span[0]] + marked(body, note) + content[self.span[1] :]
        if self.content is None:
            return marked(body, _MADE_FILE)
        if content and not content.endswith(b"\n"):
            return content + b"\n" + marked(body, _ENDED_LINE)
        return content + marked(body)

    def without_block(self) -> bytes | None:
        if not (self.content and self.span):
            return self.content
        before, after = self.content[: self.span[0]], self.content[self.span[1] :]
        if _MADE_FILE in self.block:
            return before + after or None
        if _ENDED_LINE in self.block and not after:
            return before.removesuffix(b"\n")
        return before + after


def marked(body: bytes, note: bytes = b"") -> bytes:
    return _START + b"\n" + _NOTICE + note + body + _END + b"\n"


def read(path: Path) -> RcFile:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return RcFile(path, None, None)
    markers = list(re.finditer(rb"(?m)^[ \t]*(%b|%b)[ \t\r]*$\n?" % (_START, _END), content))
    if not markers:
        return RcFile(path, content, None)
    if [marker[1] for marker in markers] != [_START, _END]:
        line = content.count(b"\n", 0, markers[-1].start()) + 1
        message = f"{path} line {line}: surrogate's markers are not one pair; mend or delete them"
        raise Failed("shell-block", message)
    return RcFile(path, content, (markers[0].start(), markers[1].end()))
