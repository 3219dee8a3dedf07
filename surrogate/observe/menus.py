"""The choices on a screen: a list with a pointer or numbers, or a row of buttons."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from surrogate.model.screen import Screen

BUTTONS_WITHIN = 5  # A live row of buttons is among so many last rows.

_POINTER = "❯›→●◉▶▸>"
_NUMBERED = rf"\s*([{_POINTER}]\s*)?(\d{{1,2}})[.)]\s+(\S.*)"
_SELECTED = rf"\s*[{_POINTER}]\s(?=\S)"
BUTTONS = r"\b(allow|approve|accept|yes)\b.{0,40}\s{2,}\W*(reject|deny|decline|no|cancel)\b"


class Choice(NamedTuple):
    number: int
    label: str
    selected: bool


class Menu(NamedTuple):
    first: int  # `first` and `last` are row numbers.
    last: int
    choices: tuple[Choice, ...]
    numbered: bool
    across: bool = False

    @property
    def has_selection(self) -> bool:
        return sum(choice.selected for choice in self.choices) == 1

    @property
    def offers_yes_and_no(self) -> bool:
        labels = "\n".join(choice.label for choice in self.choices)
        yes = re.search(r"(?im)^(yes|allow|approve|accept|trust)\b", labels)
        return bool(yes and re.search(r"(?im)^(no|deny|reject|decline|cancel|do not)\b", labels))


def lowest(rows: list[str]) -> Menu | None:
    """The lowest list of choices."""
    label_column = None
    for y in range(len(rows) - 1, -1, -1):
        if label_column and not rows[y][:label_column].strip():
            continue  # This row is inside a label, whose words may look like a list of their own.
        if numbered := re.fullmatch(_NUMBERED, rows[y]):
            label_column = numbered.start(3) if numbered[2] != "1" else None
        if numbered and numbered[2] == "1":
            menu = _numbered_menu(rows, y)
        elif not numbered and (pointer := re.match(_SELECTED, rows[y])):
            menu = _plain_menu(rows, y, pointer.end())
        else:
            continue
        if len(menu.choices) > 1:
            return menu
    return None


def buttons(rows: list[str], screen: Screen) -> Menu | None:
    """A row of buttons near the bottom. The one that is selected has another background."""
    last = [y for y, row in enumerate(rows) if row.strip()][-BUTTONS_WITHIN:]
    y = next((y for y in reversed(last) if re.search(BUTTONS, rows[y], re.IGNORECASE)), None)
    if y is None or not (group := re.search(r"\S+(?: {1,3}\S+)*", rows[y])):
        return None
    words = re.compile(r"\S+(?: \S+)*").finditer(rows[y], *group.span())
    # In a narrow pane, the hints on keys come as close as another button would.
    labels = [*takewhile(lambda label: not label[0].startswith(("ctrl+", "⇆")), words)]
    gaps = {screen.styles[y][(a.end() + b.start()) // 2].background for a, b in pairwise(labels)}
    styles = (screen.styles[y][label.start()] for label in labels)
    marks = [style.reverse or style.background not in gaps for style in styles]
    choices = tuple(Choice(n + 1, label[0], marks[n]) for n, label in enumerate(labels))
    return Menu(y, y, choices, numbered=False, across=True) if len(choices) > 1 else None


def _numbered_menu(rows: list[str], first: int) -> Menu:
    choices: list[Choice] = []
    last = column = first
    for y, row in enumerate(rows[first:], first):
        found = re.fullmatch(_NUMBERED, row)
        is_in_label = bool(choices) and not row[:column].strip()
        if found and int(found[2]) == len(choices) + 1 and not is_in_label:
            choices.append(Choice(int(found[2]), found[3].strip(), bool(found[1])))
            last, column = y, found.start(3)
        elif y == last + 1 and row.strip() and is_in_label:  # The label has wrapped.
            choices[-1] = choices[-1]._replace(label=f"{choices[-1].label} {row.strip()}")
            last = y
        elif y > last + 2:
            break
    return Menu(first, last, tuple(choices), numbered=True)


def _plain_menu(rows: list[str], selected: int, column: int) -> Menu:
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
    return Menu(first, last, tuple(choices), numbered=False)
