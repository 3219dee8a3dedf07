"""Finds a dialog by its shape: a menu with a selected row, buttons, key hints or a yes/no question.

Two looks at one dialog must compare equal, so `steady` takes out what changes by itself: spinners,
blinking bullets and clocks. One look cannot tell `5s` on a clock from `5s` in a command. So a time
counts as a clock only by the words and signs around it, and any doubt leaves it in.
"""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from surrogate.agents.interface import ToolRequest
from surrogate.agents.profiles import Profile
from surrogate.agents.questions import Layout
from surrogate.detect import prompts
from surrogate.detect.input_box import Box, is_rule
from surrogate.model.results import session as results
from surrogate.model.screen import Screen
from surrogate.model.states import Asks, DialogKind
from surrogate.model.text import squeezed

NEAR_BOX = 5  # A hint or a list within this many rows of the box belongs to it.
BUTTONS_WITHIN = 5  # A live row of buttons is among so many last rows.
TEXT_ROWS = 40
CONTEXT_ROWS = 12
# These stand for the numbers of two rows at a list's end: one that is out of sight, and a button.
UNSEEN, DONE = 998, 999

_POINTER = "❯›→●◉▶▸>"
_NUMBERED = rf"\s*([{_POINTER}]\s*)?(\d{{1,2}})[.)]\s+(\S.*)"
_SELECTED = rf"\s*[{_POINTER}]\s(?=\S)"
_BUTTONS = r"\b(allow|approve|accept|yes)\b.{0,40}\s{2,}\W*(reject|deny|decline|no|cancel)\b"
_KEY_HINT = (
    r"(\b(enter|return)|↵)( to)? (confirm|select|continue|choose|accept|approve|rewind)\b"
    r"|\benter to submit (answer|all)\b|↑/?↓( to)? (navigate|move|select)"
)
_LEAVE_HINT = r"\besc(ape)?(/\S+)?( to)? (cancel|back|close|skip|exit|dismiss)\b"

_PART = r"\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?|m|mins?|minutes?|h)(?![a-z])"
_TIME = rf"(?<![\w.:])(?:(?:{_PART} ?){{1,3}}|\d+:\d\d(?::\d\d)?)(?![\w:])"
# The lines of a frame stand still, so they are no marks.
_MARK = r"^\s*(?:[^\x00-\x7f\w─-╿]+|\*(?= |$)|[|/\\-](?= +[A-Z]\w+ing\b))|[⠀-⣿]"
# A form's count changes as its marker moves.
_PROGRESS = r"^(Field \d+/\d+) \(\d+ (?:required )?unanswered\)$"
_ACTIVITY = r"[A-Z][a-z]+ing\b"
_BEFORE_CLOCK = (
    r"(?:^|\s)[(\[]|[·•…|] ?|\.\.\. |(?:cancel|interrupt), |^"
    r"|(?<![\w-])(?i:elapsed|time|(?:wait|work|think|runn)(?:ed|ing)(?: for)?):? "
)
_AFTER_CLOCK = r" ?(?:elapsed|left|remaining)\b"
_AS_ARGUMENT = r"(?:\b(?:sleep|timeout|shutdown|at)|\s-[\w-]+)[ =]['\"]?$"


class Choice(NamedTuple):
    number: int
    label: str
    selected: bool
    description: str = ""
    checked: bool = False


class Page(NamedTuple):
    """The state of a question or a plan, which changes as it is answered."""

    layout: Layout
    asks: Asks
    rows: tuple[Choice, ...] = ()  # These are the numbered rows in sight, as they are drawn.
    marked: int = 0  # This is the number of the row that has the keys, or 0 if none has.
    tab: str = ""  # This tells the part from one with the same words.
    multiple: bool = False
    scrolls: bool = False  # Some of its rows may be out of sight.
    is_partial: bool = False  # Only the choices in sight are known.
    free: int = 0  # This is the number of the row for a free answer, or 0 if it has none.
    is_open: bool = False  # The field for that answer has the keys.
    field: str = ""  # This is what the field shows.
    is_placeholder: bool = False  # That is the agent's own text, and nobody's draft.

    @property
    def options(self) -> tuple[Choice, ...]:
        """The rows in sight, less those that the agent has added to the model's."""
        return tuple(
            row
            for row in self.rows
            if row.number != self.free
            and not re.fullmatch(self.layout.tick_all, f"{row.label} {row.description}")
        )

    @property
    def takes_text(self) -> bool:
        """Whether a free answer can be given. A field of unknown purpose may want a secret."""
        return bool(self.free) and self.asks != Asks.OTHER

    @property
    def draft(self) -> str:
        return "" if self.is_placeholder else self.field

    @property
    def checked(self) -> set[int]:
        return {row.number for row in self.rows if row.checked}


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


class Dialog(NamedTuple):
    text: str  # This is the question, without the choices.
    choices: tuple[Choice, ...] = ()
    numbered: bool = False  # The agent shows numbers, and takes one as the answer.
    context: str = ""  # The text above the dialog tells two identical dialogs apart.
    id: str = ""
    across: bool = False  # The choices are buttons in one row.
    kind: DialogKind = DialogKind.QUESTION
    rows: range = range(0)  # Its rows on the screen, down to its last choice.
    starts_unseen: bool = False  # Nothing marks where its text begins, so there may be more above.
    # The agent is known to have written the labels. Otherwise they may be the model's words.
    is_own: bool = False
    calls: tuple[str, ...] = ()  # These tool calls tell it from a dialog that looks the same.
    request: ToolRequest | None = None  # The one call that it is about, if that is known.
    is_answered: bool = False  # Its call is over, and the agent has yet to draw what follows.
    may_hide: bool = False  # It may be about a command that no screen shows as it is.
    page: Page | None = None  # It is there for a question of the model's and for a plan.

    @property
    def marked(self) -> int:
        """The number of the one row that has the keys, or else 0."""
        if self.page:
            return self.page.marked
        marked = [choice.number for choice in self.choices if choice.selected]
        return marked[0] if len(marked) == 1 else 0

    @property
    def is_drawn(self) -> bool:
        """Whether enough of it shows for an answer."""
        return bool(self.choices or self.page) or not self.asks

    @property
    def steady_labels(self) -> list[str]:
        """What tells its list from another, however that is ticked or scrolled."""
        labels = [choice.label for choice in self.choices]
        if not self.page:
            return labels
        return [self.page.tab, *([] if self.page.is_partial else labels)]

    @property
    def asks(self) -> bool:
        return self.kind == DialogKind.QUESTION

    @property
    def is_panel(self) -> bool:
        return self.kind == DialogKind.PANEL

    @property
    def described(self) -> str:
        """The rest of a sentence that starts with the session's alias."""
        return {
            DialogKind.QUESTION: "is asking for a permission or a choice",
            DialogKind.PANEL: "shows a read-only panel",
            DialogKind.VIEW: "shows a view that is not its own box, such as a subagent's",
        }[self.kind]

    def asks_permission(self, profile: Profile | None) -> bool:
        is_menu = self.choices and not self.page
        return bool(profile and is_menu and re.search(profile.once_in, self.text))

    def command(self, profile: Profile) -> str:
        """The command that the dialog asks about, or ""."""
        asked = re.search(profile.command, self.text, re.MULTILINE)
        return asked[1] if asked else ""

    def steady_rows(self, profile: Profile | None) -> list[str]:
        """The text's rows without what blinks or counts. A command that is known stays whole."""
        asked = re.search(profile.command, self.text, re.MULTILINE) if profile else None
        start, stop = asked.span(1) if asked else (0, 0)
        before, command, after = self.text[:start], self.text[start:stop], self.text[stop:]
        rows = [*map(steady, before.split("\n")), *command.split("\n")]
        return [*filter(None, [*rows, *map(steady, after.split("\n"))])]

    def question(self, profile: Profile) -> str:
        """The row that asks."""
        rows = [row for row in self.text.split("\n") if re.search(r"\w", row)]
        asking = (row for row in rows if re.search(rf"\?(\s*$| [(\[])|{profile.signature}", row))
        return next(asking, " ".join(rows))

    def ending(self, screen: Screen) -> str:
        """The last label and the rows below it, where an agent draws after the model's words."""
        below = "\n".join(row.rstrip() for row in screen.rows[self.rows.stop :])
        return (
            f"{self.choices[-1].label}\n{below.rstrip()}" if self.choices and not self.page else ""
        )

    def public(self) -> results.Dialog:
        """The dialog as results give it."""
        choices = [*map(public_choice, self.choices)]
        dialog = results.Dialog(id=self.id, text=self.text, choices=choices, kind=self.kind)
        if not (page := self.page):
            return dialog
        return dialog._replace(asks=page.asks, multiple=page.multiple, takes_text=page.takes_text)


def public_choice(choice: Choice) -> results.Choice:
    more = {"description": choice.description, "checked": choice.checked}
    known = {key: value for key, value in more.items() if value}
    return results.Choice(number=choice.number, label=choice.label)._replace(**known)


def find(screen: Screen, profile: Profile, box: Box | None) -> Dialog | None:
    """The dialog that the screen shows. What the box holds is never taken for one."""
    rows = unframed(screen.rows)
    if box is None:
        dialog = _without_box(rows, screen)
        return dialog if dialog and dialog.choices else _by_its_words(rows, profile) or dialog
    above, below = rows[: box.top], rows[box.bottom + 1 :]
    shown = "\n".join(filter(None, below if box.text else rows[box.top + box.framed :]))
    if re.search(profile.other_view, shown, re.MULTILINE):
        return Dialog("\n".join(filter(None, below)).strip(), kind=DialogKind.VIEW)
    if any(re.search(profile.hidden_dialog, row) for row in _last(above, NEAR_BOX)):
        menu = lowest_menu(above)
        return _dialog(above, menu) if menu else None
    if not profile.is_generic or box.text.startswith("/"):
        return None  # A known agent's dialog replaces its box, and a slash opens only a popup.
    # An unknown agent may keep its box beside a dialog, or the box may be the dialog's own field.
    for part in (above, below):
        menu = lowest_menu(part)
        near = menu and sum(map(bool, part[menu.last + 1 :])) < NEAR_BOX
        if menu and near and menu.has_selection and (menu.numbered or menu.offers_yes_and_no):
            return _dialog(part, menu)
    beside = [*_last(above, 1), *below]
    if _any_has(beside, _KEY_HINT, _BUTTONS) or any(map(prompts.is_yes_no, beside)):
        return _dialog(rows, None)
    return None


def whatever_shows(screen: Screen) -> Dialog:
    """The screen's last rows, for an agent that says it is asking but shows no known dialog."""
    return _dialog(unframed(screen.rows), None)


def _by_its_words(rows: list[str], profile: Profile) -> Dialog | None:
    """A panel, an overlay or another view. Words count only where no reply can have put them."""
    if re.search(profile.signature, "\n".join(rows)):
        return None
    footer = "\n".join(_last(rows, 2))
    if re.search(profile.other_view, footer, re.MULTILINE):
        return _dialog(rows, None)._replace(kind=DialogKind.VIEW)
    if re.search(profile.panel, footer):
        return _dialog(rows, None)._replace(kind=DialogKind.PANEL)
    # An overlay has its title at the top, and leaves the footer as it was.
    for y, row in enumerate(rows):
        if title := re.search(profile.overlay, row):
            if not title[1]:  # A picker's list changes as it loads, so its title has to do.
                return Dialog(title[0].strip())
            inside = [each[title.start() : title.end()] for each in rows[y : y + CONTEXT_ROWS]]
            return _dialog(inside, None)._replace(kind=DialogKind.PANEL)
    return None


def _without_box(rows: list[str], screen: Screen) -> Dialog | None:
    if buttons := button_row(rows, screen):
        return _dialog(rows, buttons, _start_of_bar(screen, buttons.first))
    menu, end = lowest_menu(rows), _last(rows, NEAR_BOX + 1)
    hinted = _any_has(end, _KEY_HINT, _LEAVE_HINT, _BUTTONS)
    at_end = menu and sum(map(bool, rows[menu.last + 1 :])) <= NEAR_BOX
    is_live = menu and at_end and menu.has_selection
    if menu and is_live and (hinted or menu.numbered or menu.offers_yes_and_no):
        return _dialog(rows, menu)
    if hinted or any(map(prompts.is_yes_no, (*end[-2:], screen.before_cursor))):
        return _dialog(rows, None)
    return None


def _start_of_bar(screen: Screen, y: int) -> int | None:
    """The first row of the bar down the left of this row, if there is one."""
    if not (bar := re.match(r"\s*┃", screen.rows[y])):
        return None
    while y and screen.rows[y - 1].startswith(bar[0]):
        y -= 1
    return y


def _dialog(rows: list[str], menu: Menu | None, start: int | None = None) -> Dialog:
    if menu is None:
        said = [y for y, row in enumerate(rows) if steady(row) and not is_rule(row)]
        said = said[-CONTEXT_ROWS:]
        text = "\n".join(rows[y].strip() for y in said)
        return Dialog(text, context=context_of(rows[: min(said, default=0)]))
    start = _start_of_text(rows, menu.first) if start is None else start
    starts_unseen = start is None
    if start is None:
        start = max(0, menu.first - TEXT_ROWS)
    # A frame inside the dialog's own reads as two rules, so that its width does not matter.
    inner = unframed(rows[start : menu.first])
    shown = (re.sub("^(╌{4,}|[╭╰]─+[╮╯])$", "╌╌╌", row.strip()) for row in inner)
    text = "\n".join(filter(None, shown))
    dialog = Dialog(text, menu.choices, menu.numbered, context_of(rows[:start]), across=menu.across)
    return dialog._replace(rows=range(start, menu.last + 1), starts_unseen=starts_unseen)


def context_of(above: list[str]) -> str:
    return squeezed("".join(_last([*map(steady_above, above)], CONTEXT_ROWS)))


def _start_of_text(rows: list[str], menu_row: int) -> int | None:
    """The row on which a dialog begins: under a rule, or else after two blank rows."""
    earliest = max(0, menu_row - TEXT_ROWS)
    for y in range(menu_row - 1, earliest - 1, -1):
        if is_rule(rows[y]):
            return y + 1
    for y in range(menu_row - 3, earliest, -1):
        if not (steady(rows[y]) or steady(rows[y - 1])):
            return y + 1
    return None


def unframed(rows: list[str]) -> list[str]:
    """The rows without the sides of a frame."""
    return [re.sub(r"^(\s*)[│┃]", r"\1 ", row).removesuffix("│").rstrip() for row in rows]


def _any_has(rows: list[str], *patterns: str) -> bool:
    return any(re.search(pattern, row, re.IGNORECASE) for pattern in patterns for row in rows)


def _last(rows: list[str], count: int) -> list[str]:
    return [row for row in rows if row.strip() and not is_rule(row)][-count:]


def lowest_menu(rows: list[str]) -> Menu | None:
    """The lowest list of choices, with a pointer or with numbers."""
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


def button_row(rows: list[str], screen: Screen) -> Menu | None:
    """A row of buttons near the bottom. The one that is selected has another background."""
    last = [y for y, row in enumerate(rows) if row.strip()][-BUTTONS_WITHIN:]
    y = next((y for y in reversed(last) if re.search(_BUTTONS, rows[y], re.IGNORECASE)), None)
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


def steady(row: str) -> str:
    """A row without its spinner, bullet or clock. The row may be part of what a dialog asks."""
    row = re.sub(_PROGRESS, r"\1", re.sub(_MARK, "", row).strip())
    if re.match(_ACTIVITY, row):
        row = row if re.match("Running|Executing", row) else re.sub(rf"{_TIME}$", "", row)
        row = re.sub(r"(?<=[a-z])\.{1,3}$|(?<=ing) [|/\\-]$", "", row)
    if row.startswith("$ ") or not re.search(r"\d", row):
        return row.rstrip()
    return re.sub(rf"({_BEFORE_CLOCK}){_TIME}|{_TIME}(?={_AFTER_CLOCK})", r"\1", row).rstrip()


def steady_above(row: str) -> str:
    """Like `steady`, for a row above a dialog, where a status may also count tokens or change."""
    clock = re.search(_TIME, row)
    if not clock or re.search(_AS_ARGUMENT, row[: clock.start()]) or row.lstrip().startswith("$ "):
        return steady(row)
    return "" if re.search(r"(?i)\besc\b", row) else steady(row[: clock.start()])


def is_restless(row: str) -> bool:
    """Whether a row has a spinner or a clock, and so may change between a look and a write."""
    return bool(re.search("[⠀-⣿]", row)) or steady(row) != re.sub(_MARK, "", row).strip()
