"""The change to a file that a dialog asks for, as a diff."""

import difflib
from contextlib import suppress
from itertools import islice
from pathlib import Path

from surrogate.agents.interface import FileChange
from surrogate.detect import screen_redaction
from surrogate.detect.observation import Observation

LONGEST = 128 * 1024  # No file or diff of more characters is compared or shown.
MOST_LINES = 4000  # The time for a comparison can grow with the square of its lines.


def of(seen: Observation) -> str:
    """The whole diff, masked. It is "" if that is not known, since a part could pass for all."""
    request = seen.dialog and seen.dialog.request
    if not (request and request.change and request.paths):
        return ""
    diff = request.change.patch or _made(request.change, _content(Path(request.paths[0])))
    return screen_redaction.masked_code(seen.screen, diff) if len(diff) <= LONGEST else ""


def _content(file: Path) -> str | None:
    """What the file holds now: "" if it is missing, and None if that is too much or not known."""
    with suppress(OSError, ValueError):
        if not file.exists():
            return ""
        if (
            file.is_file()
            and file.stat().st_size <= LONGEST
            and _is_small(held := file.read_text())
        ):
            return held
    return None


def _made(change: FileChange, before: str | None) -> str:
    after = change.content if change.content is not None else _replaced(change, before or "")
    if before is not None and after is not None:
        return _compared(before, after)
    # Where the replacements would go is not known, so only their texts are compared.
    heading = "@@ in each place that has it @@" if change.everywhere else "@@ in one place @@"
    diffs = [_compared(*pair, MOST_LINES).partition("\n")[2] for pair in change.replacements]
    return "\n".join(f"{heading}\n{each}" for each in diffs) if all(diffs) else ""


def _replaced(change: FileChange, text: str) -> str | None:
    """The text after the replacements. None if the place of one is not clear, or it grows huge."""
    for old, new in change.replacements:
        count = text.count(old) if old else 0
        if not (count == 1 or (count and change.everywhere)) or count * len(new) > LONGEST:
            return None
        text = text.replace(old, new)
    return text


def _compared(before: str, after: str, context: int = 3) -> str:
    if not (_is_small(before) and _is_small(after)):
        return ""
    lines = difflib.unified_diff(_lines(before), _lines(after), n=context, lineterm="")
    return "\n".join(islice(lines, 2, None))  # The first two would name the files.


def _is_small(text: str) -> bool:
    return len(text) <= LONGEST and text.count("\n") <= MOST_LINES


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
