"""Tells, from one look at a dialog, which key comes next on the way to an answer.

The verb presses that key, and the last look asks again. So no key goes out by an old screen.

Choices are reached with arrows. A digit would answer some dialogs at once and only mark the choice
in others, and an Enter after it could then land in the next dialog.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from surrogate.detect import staged
from surrogate.detect.dialog import DONE, UNSEEN, Dialog, Page
from surrogate.detect.observation import Observation
from surrogate.model import keys
from surrogate.model.session import Stroke

ENTER, ESCAPE = Stroke(keys.ENTER), Stroke(keys.ESCAPE)

_ARROW_DOWN = rb"\x1b[\[O]B"
_NO_TEXT = rb"\x1b([\[O][A-D])?|\s"


class Answer(NamedTuple):
    """What is to be chosen, and typed. With neither, it is Escape."""

    numbers: tuple[int, ...] = ()
    text: str = ""  # This is pasted as it is.

    @property
    def escapes(self) -> bool:
        return not (self.numbers or self.text)


class Move(NamedTuple):
    stroke: Stroke
    # This tells that the agent has acted on it. The move that ends the dialog has none.
    shows: Callable[[Observation], bool] | None = None


def possible(seen: Observation, answer: Answer) -> list[Stroke]:
    """Every stroke that this answer may need, for the guards to judge."""
    assert seen.dialog
    if answer.escapes:
        return [ESCAPE]
    strokes = [*_arrows(seen), ENTER]
    if page := seen.dialog.page:
        named = page.layout.toggles, page.layout.opens, page.layout.ends
        strokes += [ESCAPE, *map(_key, filter(None, named))]
    return [*strokes, _paste(answer)] if answer.text else strokes


def has_pasted(written: bytes) -> bool:
    return bool(re.sub(_NO_TEXT, b"", written))


def next_move(seen: Observation, answer: Answer, written: bytes) -> Move | None:
    """The next key, after those that are `written`. None if this look leads nowhere."""
    assert seen.dialog
    dialog, page = seen.dialog, seen.dialog.page
    if page and page.layout.opens and page.is_open:
        is_needed = answer.text and page.marked == page.free and not _wrong_tick(page, answer)
        if not is_needed:
            return Move(ESCAPE, _when(lambda now: not now.is_open))  # It closes only the field.
    if answer.escapes:
        return Move(ESCAPE)
    if not dialog.marked:
        return None
    if page and page.multiple and (move := _ticking(seen, page, answer, written)):
        return move
    if page and answer.text and not has_pasted(written):
        return _typing(seen, page, answer)
    if page and page.multiple:
        return _ending(seen, page, answer)
    if page and answer.text:
        return Move(ENTER) if page.is_open and staged.field_shows(seen, answer.text) else None
    return _towards(seen, answer.numbers[0]) or Move(ENTER)


def _ticking(seen: Observation, page: Page, answer: Answer, written: bytes) -> Move | None:
    """Go through a list from its top, and turn each tick that is wrong."""
    if has_pasted(written):
        return None
    if page.rows and page.rows[0].number > 1 and not re.search(_ARROW_DOWN, written):
        return _towards(seen, 1)
    if (wrong := _wrong_tick(page, answer)) is None:
        return None
    is_wanted = wrong in answer.numbers
    toggle = Move(_key(page.layout.toggles), _when(lambda now: (wrong in now.checked) == is_wanted))
    return _towards(seen, wrong) or toggle


def _wrong_tick(page: Page, answer: Answer) -> int | None:
    """The first option in sight that is ticked and not wanted, or wanted and not ticked."""
    options = page.options if page.multiple else ()
    return next((r.number for r in options if r.checked != (r.number in answer.numbers)), None)


def _typing(seen: Observation, page: Page, answer: Answer) -> Move:
    if move := _towards(seen, page.free):
        return move
    if not page.is_open:
        return Move(_key(page.layout.opens), _when(lambda now: now.is_open))
    return Move(_paste(answer), lambda now: staged.field_shows(now, answer.text))


def _ending(seen: Observation, page: Page, answer: Answer) -> Move | None:
    """Leave a part that takes several choices, once they are ticked."""
    if answer.text and not staged.field_shows(seen, answer.text):
        return None
    if page.layout.opens and page.is_open:
        return Move(ENTER, _when(lambda now: not now.is_open))
    free = [row for row in page.rows if row.number == page.free]
    if _wrong_tick(page, answer) or any(row.checked != bool(answer.text) for row in free):
        return None
    if page.layout.ends:
        return Move(_key(page.layout.ends))
    return _towards(seen, DONE) or Move(ENTER)


def _towards(seen: Observation, number: int) -> Move | None:
    """One arrow towards this row, or None if it is marked."""
    assert seen.dialog
    before = seen.dialog
    if before.marked == number:
        return None
    is_forth = number > before.marked

    def has_moved(now: Observation) -> bool:
        """A half-drawn frame lacks some of the choices. A list that scrolls has other rows."""
        if not (now.dialog and now.dialog.marked):
            return False
        return _has_passed(before, now.dialog, is_forth)

    return Move(_arrows(seen)[is_forth], has_moved)


def _has_passed(before: Dialog, now: Dialog, is_forth: bool) -> bool:
    if not before.page and len(now.choices) != len(before.choices):
        return False
    if UNSEEN in (before.marked, now.marked):
        return now.marked != before.marked
    return now.marked > before.marked if is_forth else now.marked < before.marked


def _arrows(seen: Observation) -> tuple[Stroke, Stroke]:
    assert seen.dialog
    back, forth = ("Left", "Right") if seen.dialog.across else ("Up", "Down")
    mode = seen.screen.modes.application_cursor
    return Stroke(keys.parse(back, mode).data), Stroke(keys.parse(forth, mode).data)


def _key(name: str) -> Stroke:
    return Stroke(keys.parse(name).data)


def _paste(answer: Answer) -> Stroke:
    return Stroke(answer.text.encode(), paste=True)


def _when(holds: Callable[[Page], bool]) -> Callable[[Observation], bool]:
    return lambda seen: bool(seen.dialog and seen.dialog.page and holds(seen.dialog.page))
