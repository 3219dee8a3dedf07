"""Dialogs, found by shape: a list with a selected row, key hints, or a yes/no question."""

import re
from typing import NamedTuple

from surrogate.agents.profile import Profile
from surrogate.model.results import session as results
from surrogate.model.screen import Screen
from surrogate.model.states import DialogKind
from surrogate.observe import menus, prompts, ticking
from surrogate.observe.box import Box, is_rule
from surrogate.observe.menus import Choice, Menu

NEAR_BOX = 5  # A hint or a list within this many rows of the box belongs to it.
TEXT_ROWS = 40
CONTEXT_ROWS = 12


_KEY_HINT = (
    r"(\b(enter|return)|↵)( to)? (confirm|select|continue|choose|accept|approve|rewind)\b"
    r"|↑/?↓( to)? (navigate|move|select)"
)
_LEAVE_HINT = r"\besc(ape)?(/\S+)?( to)? (cancel|back|close|skip|exit)\b"


class Dialog(NamedTuple):
    text: str  # This is the question, without the choices.
    choices: tuple[Choice, ...] = ()
    numbered: bool = False  # The agent shows numbers, and takes one as the answer.
    context: str = ""  # The text above the dialog tells two identical dialogs apart.
    id: str = ""
    across: bool = False  # The choices are buttons in one row.
    kind: DialogKind = DialogKind.QUESTION
    rows: range = range(0)  # It takes up these rows of the screen, down to its last choice.
    starts_unseen: bool = False  # Nothing marks where its text begins, so there may be more above.
    # The agent is known to have written the labels. Otherwise they may be the model's words.
    is_own: bool = False
    calls: tuple[str, ...] = ()  # These tool calls tell it from a dialog that looks the same.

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
        return bool(profile and self.choices and re.search(profile.once_in, self.text))

    def command(self, profile: Profile) -> str:
        """The command that it asks about, or ""."""
        asked = re.search(profile.command, self.text, re.MULTILINE)
        return asked[1] if asked else ""

    def steady_rows(self, profile: Profile | None) -> list[str]:
        """Its text without what blinks or counts. A command that is known as one stays whole."""
        asked = re.search(profile.command, self.text, re.MULTILINE) if profile else None
        start, stop = asked.span(1) if asked else (0, 0)
        before, command, after = self.text[:start], self.text[start:stop], self.text[stop:]
        rows = [*map(ticking.steady, before.split("\n")), *command.split("\n")]
        return [*filter(None, [*rows, *map(ticking.steady, after.split("\n"))])]

    def question(self, profile: Profile) -> str:
        """The row that asks."""
        rows = [row for row in self.text.split("\n") if re.search(r"\w", row)]
        asking = (row for row in rows if re.search(rf"\?(\s*$| [(\[])|{profile.signature}", row))
        return next(asking, " ".join(rows))

    def summary(self, profile: Profile) -> str:
        if not self.asks:
            return self.described
        question, command = self.question(profile), self.command(profile)
        return question if command in question else f"{question} {command}"

    def ending(self, screen: Screen) -> str:
        """Its last label and the rows below. An agent draws there after all the model's words."""
        below = "\n".join(row.rstrip() for row in screen.rows[self.rows.stop :])
        return f"{self.choices[-1].label}\n{below.rstrip()}" if self.choices else ""

    def public(self) -> results.Dialog:
        choices = [results.Choice(number=c.number, label=c.label) for c in self.choices]
        return results.Dialog(id=self.id, text=self.text, choices=choices, kind=self.kind)


def find(screen: Screen, profile: Profile, box: Box | None) -> Dialog | None:
    """The dialog that the screen shows. What the box holds is never taken for one."""
    rows = _unframed(screen.rows)
    if box is None:
        dialog = _without_box(rows, screen)
        return dialog if dialog and dialog.choices else _by_its_words(rows, profile) or dialog
    above, below = rows[: box.top], rows[box.bottom + 1 :]
    shown = "\n".join(filter(None, below if box.text else rows[box.top + box.framed :]))
    if re.search(profile.other_view, shown, re.MULTILINE):
        return Dialog("\n".join(filter(None, below)).strip(), kind=DialogKind.VIEW)
    if any(re.search(profile.hidden_dialog, row) for row in _last(above, NEAR_BOX)):
        menu = menus.lowest(above)
        return _dialog(above, menu) if menu else None
    if not profile.is_generic or box.text.startswith("/"):
        return None  # A known agent's dialog replaces its box, and a slash opens only a popup.
    # An unknown agent may keep its box beside a dialog, or the box may be the dialog's own field.
    for part in (above, below):
        menu = menus.lowest(part)
        near = menu and sum(map(bool, part[menu.last + 1 :])) < NEAR_BOX
        if menu and near and menu.has_selection and (menu.numbered or menu.offers_yes_and_no):
            return _dialog(part, menu)
    beside = [*_last(above, 1), *below]
    if _any_has(beside, _KEY_HINT, menus.BUTTONS) or any(map(prompts.is_yes_no, beside)):
        return _dialog(rows, None)
    return None


def whatever_shows(screen: Screen) -> Dialog:
    """The screen's last rows, for an agent that says it is asking but shows no known dialog."""
    return _dialog(_unframed(screen.rows), None)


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
    if buttons := menus.buttons(rows, screen):
        return _dialog(rows, buttons, _start_of_bar(screen, buttons.first))
    menu, end = menus.lowest(rows), _last(rows, NEAR_BOX + 1)
    hinted = _any_has(end, _KEY_HINT, _LEAVE_HINT, menus.BUTTONS)
    at_end = menu and sum(map(bool, rows[menu.last + 1 :])) <= NEAR_BOX
    if (
        menu
        and at_end
        and menu.has_selection
        and (hinted or menu.numbered or menu.offers_yes_and_no)
    ):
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
        said = [y for y, row in enumerate(rows) if ticking.steady(row) and not is_rule(row)]
        said = said[-CONTEXT_ROWS:]
        text = "\n".join(rows[y].strip() for y in said)
        return Dialog(text, context=_context(rows[: min(said, default=0)]))
    start = _start_of_text(rows, menu.first) if start is None else start
    starts_unseen = start is None
    if start is None:
        start = max(0, menu.first - TEXT_ROWS)
    # A frame inside the dialog's own reads as two rules, so that its width does not matter.
    inner = _unframed(rows[start : menu.first])
    shown = (re.sub("^(╌{4,}|[╭╰]─+[╮╯])$", "╌╌╌", row.strip()) for row in inner)
    text = "\n".join(filter(None, shown))
    dialog = Dialog(text, menu.choices, menu.numbered, _context(rows[:start]), across=menu.across)
    return dialog._replace(rows=range(start, menu.last + 1), starts_unseen=starts_unseen)


def _context(above: list[str]) -> str:
    settled = _last([*map(ticking.steady_above, above)], CONTEXT_ROWS)
    return "".join("".join(settled).split())


def _start_of_text(rows: list[str], menu_row: int) -> int | None:
    """The row on which a dialog begins: under a rule, or else after two blank rows."""
    earliest = max(0, menu_row - TEXT_ROWS)
    for y in range(menu_row - 1, earliest - 1, -1):
        if is_rule(rows[y]):
            return y + 1
    for y in range(menu_row - 3, earliest, -1):
        if not (ticking.steady(rows[y]) or ticking.steady(rows[y - 1])):
            return y + 1
    return None


def _unframed(rows: list[str]) -> list[str]:
    """The rows without the sides of a frame."""
    return [re.sub(r"^(\s*)[│┃]", r"\1 ", row).removesuffix("│").rstrip() for row in rows]


def _any_has(rows: list[str], *patterns: str) -> bool:
    return any(re.search(pattern, row, re.IGNORECASE) for pattern in patterns for row in rows)


def _last(rows: list[str], count: int) -> list[str]:
    return [row for row in rows if row.strip() and not is_rule(row)][-count:]
