"""The change to a file that a dialog asks for, as a diff."""

import difflib
from contextlib import suppress
from itertools import islice
from pathlib import Path

from surrogate.agents.interface import FileChange
from surrogate.detect import screen_redaction
from surrogate.detect.observation import Observation

LONGEST = 128 * 1024  # No file or diff of more characters is compared or shown.


def of(seen: Observation) -> str:
    """The whole diff, masked. It is "" if that is not known, since a part could pass for all."""
    request = seen.dialog and seen.dialog.request
    if not (request and request.change and request.paths):
        return ""
    diff = request.change.patch or _made(request.change, _content(Path(request.paths[0])))
    return screen_redaction.masked_code(seen.screen, diff) if len(diff) <= LONGEST else ""


def _content(file: Path) -> str | None:
    """What the file holds now: "" if it is missing, and None if that is not known."""
    with suppress(OSError, ValueError):
        if not file.exists():
            return ""
        if file.is_file() and file.stat().st_size <= LONGEST:
            return file.read_text()
    return None


def _made(change: FileChange, before: str | None) -> str:
    if change.content is not None:
        return "" if before is None else _compared(before, change.content)
    pairs = change.replacements
    counts = {before.count(old) if old else 0 for old, _ in pairs} if before else {0}
    if before is None or 0 in counts or (counts != {1} and not change.everywhere):
        # Where they would go is not known, so only the texts themselves are compared.
        heading = "@@ in each place that has it @@" if change.everywhere else "@@ in one place @@"
        diffs = [_compared(old, new, LONGEST).partition("\n")[2] for old, new in pairs]
        return "\n".join(f"{heading}\n{each}" for each in diffs) if all(diffs) else ""
    after = before
    for old, new in pairs:
        if len(after) + after.count(old) * len(new) > 2 * LONGEST:
            return ""
        after = after.replace(old, new, -1 if change.everywhere else 1)
    return _compared(before, after)


def _compared(before: str, after: str, context: int = 3) -> str:
    if max(len(before), len(after)) > LONGEST:
        return ""
    lines = difflib.unified_diff(_lines(before), _lines(after), n=context, lineterm="")
    return "\n".join(islice(lines, 2, None))  # The first two would name the files.


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
