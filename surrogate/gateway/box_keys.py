"""The keys that edit and submit an agent's box, whatever its mode and its user's bindings."""

import re
from typing import TYPE_CHECKING

from surrogate.detect.observation import Observation
from surrogate.model import keys
from surrogate.model.session import Stroke
from surrogate.store.session_state import Staged

if TYPE_CHECKING:
    from surrogate.agents.keymap import Keymap

ENTER = Stroke(keys.ENTER)  # In the plan of a call to an agent, it stands for the key that submits.


def bound(seen: Observation) -> "Keymap":
    from surrogate.agents import keymap

    assert seen.profile
    return keymap.of(seen.profile, seen.program.pid)


def submitting(seen: Observation) -> list[Stroke]:
    """The keys that may submit the box, in the order in which to try them."""
    from surrogate.detect.box import highlighted_commands

    box, profile = seen.box, seen.profile
    may_pick = profile and profile.popup_takes_enter and box and box.text.startswith("/")
    first = [ENTER] if may_pick and box and highlighted_commands(seen.screen, box) else []
    return [*first, *map(Stroke, bound(seen).submit)]


def is_inserting(seen: Observation) -> bool:
    """Whether it shows a vim mode in which Escape only changes the mode."""
    return bool(seen.profile and _says_under_box(seen, seen.profile.insert_mode))


def to_end(seen: Observation) -> Stroke:
    """The key that moves the cursor to the end of its line."""
    return Stroke(keys.TO_END if bound(seen).kills_lines else keys.END)


def emptying(seen: Observation, ours: Staged) -> Stroke:
    """The keys that delete this text from the box, whether or not the box shows it."""
    assert seen.profile
    deleting = _by_rows(seen, ours) if bound(seen).kills_lines else _by_characters(seen, ours)
    leaves_mode = keys.INSERT if _says_under_box(seen, seen.profile.locked_mode) else b""
    # In vim's normal mode, the cursor stops on the last character and leaves that to a Delete.
    return Stroke(leaves_mode + deleting + keys.DELETE)


def _says_under_box(seen: Observation, pattern: str) -> bool:
    rows = seen.screen.rows[seen.box.bottom + 1 :] if seen.box else []
    return any(re.search(pattern, row) for row in rows)


def _by_rows(seen: Observation, ours: Staged) -> bytes:
    box = seen.box
    # A tall box shows only its last rows, and Claude Code deletes one row a press.
    height = (box.height if box else 1) + _blank_rows(seen)
    rows = height + ours["lines"] + ours["chars"] * 2 // seen.screen.width
    forward = keys.DELETE_NEXT_ROW * rows
    # opencode, whose box has a foot, jumps to the start of the text once its last row is deleted.
    backward = keys.DELETE_ROW * rows + (forward if box and box.footed else b"")
    if not (box and box.text):
        return keys.TO_END + backward
    # A person may have moved the cursor up. The rows under it go first, so that those keys all
    # meet the box, and none meets a dialog that waits behind it.
    return keys.TO_END + (forward + backward if height > 1 else keys.DELETE_ROW)


def _by_characters(seen: Observation, ours: Staged) -> bytes:
    assert seen.profile
    shown = seen.box.text if seen.box else ""
    is_folded = re.fullmatch(seen.profile.paste_chip, shown)
    count = (len(shown) if is_folded else max(len(shown), ours["chars"])) + _blank_rows(seen)
    return keys.DELETE * count + keys.BACKSPACE * count


def _blank_rows(seen: Observation) -> int:
    """At most so many rows follow the text. Each key that failed to submit it may have made one."""
    is_on_blank_row = not seen.screen.rows[seen.screen.cursor_y].strip(" │┃")
    return seen.box.bottom - seen.box.top if seen.box and is_on_blank_row else 0
