"""Dialogs, found by shape: a list with a selected row, key hints, or a yes/no question."""

import re

from surrogate.agents.profile import Profile
from surrogate.model.results import session as results
from surrogate.model.screen import Screen
from surrogate.model.struct import Struct
from surrogate.observe import prompts
from surrogate.observe.box import Box, is_rule

NEAR_BOX = 5  # A hint or a list within this many rows of the box belongs to it.
TEXT_ROWS = 40
CONTEXT_ROWS = 12

_POINTER = "❯›→●◉▶▸>"
_NUMBERED = rf"\s*([{_POINTER}]\s*)?(\d{{1,2}})[.)]\s+(\S.*)"
_SELECTED = rf"\s*[{_POINTER}]\s(?=\S)"
_KEY_HINT = (
    r"(\b(enter|return)|↵)( to)? (confirm|select|continue|choose|accept|approve|rewind)\b"
    r"|↑/?↓( to)? (navigate|move|select)"
)
_LEAVE_HINT = r"\besc(ape)?(/\S+)?( to)? (cancel|back|close|skip|exit)\b"
_BUTTONS = r"\b(allow|approve|accept|yes)\b.{0,40}\s{2,}\W*(reject|deny|decline|no|cancel)\b"


class Choice(Struct):
    number: int
    label: str
    selected: bool


class Dialog(Struct):
    text: str  # This is the question, without the choices.
    choices: tuple[Choice, ...] = ()
    numbered: bool = False  # The agent shows numbers, and takes one as the answer.
    context: str = ""  # The text above the dialog tells two identical dialogs apart.
    id: str = ""

    def public(self) -> results.Dialog:
        choices = [results.Choice(number=c.number, label=c.label) for c in self.choices]
        return results.Dialog(id=self.id, text=self.text, choices=choices)


class _Menu(Struct):
    first: int  # `first` and `last` are row numbers.
    last: int
    choices: tuple[Choice, ...]
    numbered: bool

    @property
    def has_selection(self) -> bool:
        return sum(choice.selected for choice in self.choices) == 1


def find(screen: Screen, profile: Profile, box: Box | None) -> Dialog | None:
    """The dialog that the screen shows. What the box holds is never taken for one."""
    rows = _unframed(screen.rows)
    if box is None:
        return _without_box(rows, screen)
    above, below = rows[: box.top], rows[box.bottom + 1 :]
    if re.search(profile.other_view, "\n".join(below)):
        return Dialog("\n".join(filter(None, below)).strip())
    if any(re.search(profile.hidden_dialog, row) for row in _last(above, NEAR_BOX)):
        menu = _menu(above)
        return _dialog(above, menu) if menu else None
    if not profile.is_generic or box.text.startswith("/"):
        return None  # A known agent's dialog replaces its box, and a slash opens only a popup.
    # An unknown agent may keep its box beside a dialog, or the box may be the dialog's own field.
    for part in (above, below):
        menu = _menu(part)
        near = menu and sum(map(bool, part[menu.last + 1 :])) < NEAR_BOX
        if menu and near and menu.has_selection and (menu.numbered or _offers_yes_and_no(menu)):
            return _dialog(part, menu)
    beside = [*_last(above, 1), *below]
    if _any_has(beside, _KEY_HINT, _BUTTONS) or any(map(prompts.is_yes_no, beside)):
        return _dialog(rows, None)
    return None


def whatever_shows(screen: Screen) -> Dialog:
    """The screen's last rows, for an agent that says it is asking but shows no known dialog."""
    return _dialog(_unframed(screen.rows), None)


def _without_box(rows: list[str], screen: Screen) -> Dialog | None:
    menu, end = _menu(rows), _last(rows, NEAR_BOX + 1)
    hinted = _any_has(end, _KEY_HINT, _LEAVE_HINT, _BUTTONS)
    at_end = menu and sum(map(bool, rows[menu.last + 1 :])) <= NEAR_BOX
    if (
        menu
        and at_end
        and menu.has_selection
        and (hinted or menu.numbered or _offers_yes_and_no(menu))
    ):
        return _dialog(rows, menu)
    if hinted or any(map(prompts.is_yes_no, (*end[-2:], screen.before_cursor))):
        return _dialog(rows, None)
    return None


def _menu(rows: list[str]) -> _Menu | None:
    """The lowest list of choices."""
    for y in range(len(rows) - 1, -1, -1):
        numbered = re.fullmatch(_NUMBERED, rows[y])
        if numbered and numbered[2] == "1":
            menu = _numbered_menu(rows, y)
        elif not numbered and (pointer := re.match(_SELECTED, rows[y])):
            menu = _plain_menu(rows, y, pointer.end())
        else:
            continue
        if len(menu.choices) > 1:
            return menu
    return None


def _numbered_menu(rows: list[str], first: int) -> _Menu:
    choices: list[Choice] = []
    last = column = first
    for y, row in enumerate(rows[first:], first):
        found = re.fullmatch(_NUMBERED, row)
        if found and int(found[2]) == len(choices) + 1:
            choices.append(Choice(int(found[2]), found[3].strip(), bool(found[1])))
            last, column = y, found.start(3)
        elif y == last + 1 and row.strip() and not row[:column].strip():  # The label has wrapped.
            choices[-1] = choices[-1]._replace(label=f"{choices[-1].label} {row.strip()}")
            last = y
        elif y > last + 2:
            break
    return _Menu(first, last, tuple(choices), numbered=True)


def _plain_menu(rows: list[str], selected: int, column: int) -> _Menu:
    def is_sibling(y: int) -> bool:
        aligned = rf"[\s○◯]{{{column}}}\S"
        return 0 <= y < len(rows) and bool(re.match(aligned, rows[y]))

    first = last = selected
    while is_sibling(first - 1):
        first -= 1
    while is_sibling(last + 1):
        last += 1
    choices = (
        Choice(y - first + 1, rows[y][column:].strip(), y == selected)
        for y in range(first, last + 1)
    )
    return _Menu(first, last, tuple(choices), numbered=False)


def _offers_yes_and_no(menu: _Menu) -> bool:
    labels = "\n".join(choice.label for choice in menu.choices)
    yes = re.search(r"(?im)^(yes|allow|approve|accept|trust)\b", labels)
    return bool(yes and re.search(r"(?im)^(no|deny|reject|decline|cancel|do not)\b", labels))


def _dialog(rows: list[str], menu: _Menu | None) -> Dialog:
    if menu is None:
        return Dialog("\n".join(row.strip() for row in _last(rows, CONTEXT_ROWS)))
    start = _start_of_text(rows, menu.first)
    shown = (re.sub("^╌{4,}$", "╌╌╌", row.strip()) for row in rows[start : menu.first])
    text = "\n".join(filter(None, shown))
    # Spinners and timers above a dialog change while it waits; words do not.
    settled = (row for row in _last(rows[:start], CONTEXT_ROWS) if not re.search(r"\ds\b", row))
    context = re.sub(r"\W", "", "".join(settled))
    return Dialog(text, menu.choices, menu.numbered, context)


def _start_of_text(rows: list[str], menu_row: int) -> int:
    """A dialog begins under a rule, or else after two blank rows."""
    earliest = max(0, menu_row - TEXT_ROWS)
    for y in range(menu_row - 1, earliest - 1, -1):
        if is_rule(rows[y]):
            return y + 1
    for y in range(menu_row - 3, earliest, -1):
        if not rows[y] and not rows[y - 1]:
            return y + 1
    return earliest


def _unframed(rows: list[str]) -> list[str]:
    """The rows without the sides of a frame."""
    return [re.sub(r"^(\s*)[│┃]", r"\1 ", row).removesuffix("│").rstrip() for row in rows]


def _any_has(rows: list[str], *patterns: str) -> bool:
    return any(re.search(pattern, row, re.IGNORECASE) for pattern in patterns for row in rows)


def _last(rows: list[str], count: int) -> list[str]:
    return [row for row in rows if row.strip() and not is_rule(row)][-count:]
