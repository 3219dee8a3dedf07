"""The command of a dialog that is too tall for its screen. Only the transcript has all of it."""

import re
from itertools import islice, takewhile

from surrogate.agents import records
from surrogate.model import text
from surrogate.observe import conversation
from surrogate.observe.observation import Observation
from surrogate.store.memory_format import Message

RECENT_EVENTS = 20
FEWEST_ROWS = 3  # Fewer rows could fit an earlier call by chance.

# Claude Code, Codex and Gemini CLI each say so in one of these ways.
_CUT = r"(?m)^\W*([↑↓] \d+ more lines|\[… \d+ lines\]|\.\.\. (first|last) \d+ lines? hidden)"


def is_cut(seen: Observation) -> bool:
    """Whether the agent says that a part of its dialog is out of sight."""
    return bool(seen.dialog and re.search(_CUT, "\n".join(seen.screen.rows)))


def candidates(seen: Observation, message: Message | None) -> list[str]:
    """The calls of this turn that hold what the dialog shows, and more. The newest comes first."""
    said = seen.dialog.text if seen.dialog else ""
    rows = [text.squeezed(row.removeprefix("$ ")) for row in said.split("\n")]
    found = conversation.on_show(seen, message) if len(rows) > FEWEST_ROWS else None
    recent = islice(found.newest_first(), RECENT_EVENTS) if found else ()
    this_turn = takewhile(lambda event: event.kind != records.END, recent)
    calls = (event.text.partition(": ")[2] for event in this_turn if event.kind == records.TOOL)

    def fits(call: str) -> bool:
        whole = text.squeezed(call)
        held = sum(row in whole for row in rows)
        return held >= max(FEWEST_ROWS, len(rows) / 2) and whole not in "".join(rows)

    return [*dict.fromkeys(filter(fits, calls))]
