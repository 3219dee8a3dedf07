"""An agent's input box, found by shape: rows that hold the cursor, in a frame or after a prompt."""

import re
from collections import Counter
from itertools import pairwise, takewhile
from typing import NamedTuple

from surrogate.agents.profiles import Profile
from surrogate.model.screen import Screen, Style, index_at
from surrogate.model.text import OPENING
from surrogate.model.widths import cells

FOOTER_ROWS = 16  # A live box has at most this many rows below it, even with a popup.
HINT_ROWS = 2
NEW_ROWS = 4  # A box with no frame may end in so many blank rows.
SMALL_PANE = 16  # A pane of at most this many rows may be too small for a box.

_RULE = r" ?(?:[╭╰┌└]─|[─━]{2}|[▀▄]{2}).*[─━▀▄╮╯┐┘]$"
_SCROLLED = r"[↑↓] \d+ more"
_SIDE = r"\s?[│┃]"
_BAR = r"\s*[┃▌]\s*"
_FOOT = r"\s*╹▀+"  # This closes a bar down the left.
_POPUP_ROW = r"[\s┃]*([❯›→]\s)?/?(\w[\w:./-]*)(?: \(.*\))?\s{2,}\S"
_NUMBERED_CHOICE = r"\W{0,4}\d{1,2}[.)]\s"


class Box(NamedTuple):
    text: str  # The prompt and any placeholder are left out.
    top: int  # `top` and `bottom` are row numbers, and include the frame.
    bottom: int
    framed: bool = True
    prompted: bool = True  # The box starts with a prompt sign.
    footed: bool = False  # The box has a bar down the left, and a foot under that.
    is_unsure: bool = False  # What was left out as a hint may be a draft, with the cursor first.

    @property
    def height(self) -> int:
        return self.text.count("\n") + 1


def find(screen: Screen, profile: Profile) -> Box | None:
    """The agent's input box, or None if the screen shows none that takes keys."""
    if barred := _barred(screen, profile):
        return barred
    rules = [y for y, row in enumerate(screen.rows) if is_rule(row)]
    for top, bottom in reversed(list(pairwise(rules))):
        if sum(map(bool, screen.rows[bottom + 1 :])) > FOOTER_ROWS:
            break
        if caret := _caret(screen, range(top + 1, bottom)):
            return _framed(screen, profile, top, bottom, caret)
    box = _bare(screen, profile) if profile.prompt else None
    return box or _cut_off(screen, profile, rules)


def is_rule(row: str) -> bool:
    """Whether the row is a horizontal line, such as the top of a frame."""
    return len(row) >= 20 and bool(re.match(_RULE, row))


def highlighted_commands(screen: Screen, box: Box) -> list[str]:
    """The slash commands that Enter may pick from the popup beside the box.

    A popup marks its row with a pointer, or with a background that no other row has.
    """
    above = range(box.top - 1, max(-1, box.top - FOOTER_ROWS - 1), -1)
    below = range(box.bottom + 1 + (not box.framed), len(screen.rows))
    near = [y for side in (above, below) for y in takewhile(screen.rows.__getitem__, side)]
    popup = {y: found for y in near if (found := re.match(_POPUP_ROW, screen.rows[y]))}
    if pointed := [found[2] for found in popup.values() if found[1]]:
        return pointed[:1]
    colours = {y: screen.styles[y][found.start(2)].background for y, found in popup.items()}
    plain = screen.styles[screen.cursor_y][: screen.cursor_index][-1:]
    uses = Counter([*colours.values(), *(style.background for style in plain)])
    return [popup[y][2] for y, colour in colours.items() if colour and uses[colour] == 1]


def has_current_popup(screen: Screen, box: Box) -> bool:
    """Whether the marked row completes the box's text. Any other may be for an earlier text.

    Gemini CLI first lists every command, and only then searches for what was typed.
    """
    marked = highlighted_commands(screen, box)
    return any(name.lower().startswith(box.text[1:].lower()) for name in marked)


def _caret(screen: Screen, rows: range) -> tuple[int, int] | None:
    """The row and character of the cursor, if it is in these rows. Some agents draw their own."""
    if screen.cursor_y in rows:
        return screen.cursor_y, screen.cursor_index
    if screen.modes.cursor_visible or _is_drawn(screen, (screen.cursor_y, screen.cursor_index)):
        return None  # Another reversed cell, as in a tool's output, is no cursor then.
    drawn = [(y, x) for y in rows for x, style in enumerate(screen.styles[y]) if style.reverse]
    return drawn[0] if len(drawn) == 1 else None


def _framed(
    screen: Screen, profile: Profile, top: int, bottom: int, caret: tuple[int, int]
) -> Box | None:
    """The box between two horizontal lines, unless they hold a menu or a panel."""
    spans = {y: _inside(screen.rows[y]) for y in range(top + 1, bottom)}
    first, (start, end) = top + 1, spans[top + 1]
    opening = screen.rows[first][start:end]
    prompt = re.match(profile.prompt, opening)
    scrolled = re.search(_SCROLLED, screen.rows[top])
    shell_mode = opening.lstrip().startswith("!")  # It replaces the prompt, and counts as a draft.
    if prompt:
        spans[first] = (start + prompt.end(), end)
    elif not (profile.is_generic or scrolled or shell_mode):
        return None
    if caret < (first, spans[first][0]) or (not opening.strip() and caret[0] > first):
        return None  # The cursor is on a menu's pointer, or this is a panel with a field in it.
    box = Box("", top, bottom, prompted=bool(prompt and prompt[0]) or shell_mode)
    return _filled(box, screen, profile, spans, caret)


def _barred(screen: Screen, profile: Profile) -> Box | None:
    """A box with a bar down the left, a caption as its last row, and a foot as wide as itself."""
    rows, y = screen.rows, screen.cursor_y
    bar = re.match(r"\s*┃", rows[y])
    if not (bar and screen.modes.cursor_visible):
        return None
    bottom = next((n for n in range(y, len(rows)) if not rows[n].startswith(bar[0])), y)
    if not (foot := re.match(_FOOT, rows[bottom])) or y >= bottom - 1:
        return None
    top = y
    # A popup stands on the box, with a bar on both sides.
    while top and rows[top - 1].startswith(bar[0]) and rows[top - 1][: foot.end()].count("┃") == 1:
        top -= 1
    spans = {n: (bar.end(), index_at(rows[n], foot.end())) for n in range(top, bottom - 1)}
    box = Box("", top, bottom, framed=False, prompted=False, footed=True)
    return _filled(box, screen, profile, spans, (y, screen.cursor_index))


def _bare(screen: Screen, profile: Profile) -> Box | None:
    """A box with no frame: a prompt, or a bar down the left, on or above the cursor's row."""
    caret = _caret(screen, range(len(screen.rows)))
    if caret is None or not (screen.modes.cursor_visible or _is_drawn(screen, caret)):
        return None
    spans: dict[int, tuple[int, int]] = {}
    for y in range(caret[0], -1, -1):
        row = screen.rows[y].ljust(caret[1] if y == caret[0] else 0)
        bar = re.match(_BAR, row) if profile.is_generic else None
        prompt = re.match(profile.prompt, row)
        # An Enter that was taken for a line break leaves an indented cursor on a blank row.
        is_new_row = not profile.is_generic and caret[1] > 0 and caret[0] - y < NEW_ROWS
        if not (row.strip() or prompt or is_new_row) or is_rule(row):
            return None
        gutter = bar or prompt
        spans = {y: (gutter.end() if gutter else 0, len(row)), **spans}
        above = screen.rows[y - 1] if y else ""
        if bar and re.match(_BAR + r"\S", above) and len(above) > bar.end():
            continue
        # A line editor may repeat its prompt on each row of a text, wrapped or not.
        repeats = prompt and profile.is_generic and above.startswith(prompt[0].rstrip())
        goes_on = (repeats or cells(above) >= screen.width - 1) and re.match(profile.prompt, above)
        if gutter and not goes_on:
            if caret < (y, len(gutter[0].rstrip())) or re.match(_NUMBERED_CHOICE, row):
                return None
            below = range(caret[0] + 1, len(screen.rows))
            for n in takewhile(lambda n: _goes_on(screen.rows[n], gutter), below):  # noqa: B023
                spans[n] = (gutter.end(), len(screen.rows[n]))
            box = Box("", y, max(spans), framed=False, prompted=bool(prompt))
            return _filled(box, screen, profile, spans, caret)
    return None


def _cut_off(screen: Screen, profile: Profile, rules: list[int]) -> Box | None:
    """A box with so much text that its top or its bottom lies beyond a small pane's edge."""
    rows, caret = screen.rows, (screen.cursor_y, screen.cursor_index)
    if profile.is_generic or len(rows) > SMALL_PANE or not _is_drawn(screen, caret):
        return None
    top = max((y + 1 for y in rules if y < caret[0]), default=0)
    is_at_edge = top == 0 or (caret[0] == len(rows) - 1 and re.search(_SCROLLED, rows[top - 1]))
    spans = {y: (0, len(rows[y])) for y in range(top, caret[0] + 1)}
    if not is_at_edge or not all(rows[y].startswith("  ") for y in spans):
        return None
    box = _filled(Box("", top, caret[0], False, False), screen, profile, spans, caret)
    return box if box.text else None


def _is_drawn(screen: Screen, caret: tuple[int, int]) -> bool:
    """Whether the agent draws a cursor of its own where it has put the hidden one."""
    row = screen.styles[caret[0]]
    return row[min(caret[1], len(row) - 1)].reverse


def _goes_on(row: str, gutter: re.Match[str]) -> bool:
    """Whether a row under the cursor is more of the text, since it is indented just as far."""
    return len(row) - len(row.lstrip()) == gutter.end() < len(row)


def _inside(row: str) -> tuple[int, int]:
    """The part of a row between a frame's sides."""
    side = re.match(_SIDE, row)
    if side and row.endswith(("│", "┃")) and len(row) > side.end():
        return side.end(), len(row) - 1
    return 0, len(row)


def _filled(
    box: Box,
    screen: Screen,
    profile: Profile,
    spans: dict[int, tuple[int, int]],
    caret: tuple[int, int],
) -> Box:
    """The box with the text in these spans of rows, less any hint after the cursor."""
    before: list[Style] = []
    after: list[Style] = []
    for y, (start, end) in spans.items():
        for x, character in enumerate(screen.rows[y][start:end], start):
            if not character.isspace():
                (before if (y, x) < caret else after).append(screen.styles[y][x])
    rows = {y: screen.rows[y][start:end] for y, (start, end) in spans.items()}
    whole = "\n".join(rows.values()).strip()
    head = [text for y, text in rows.items() if y < caret[0]]
    head.append(rows[caret[0]][: max(0, caret[1] - spans[caret[0]][0])])
    if not before and re.fullmatch(profile.placeholder, whole):
        return box
    rest = [style for style in after if not style.reverse]
    first, (start, _) = next(iter(spans.items()))
    sign = screen.styles[first][: len(screen.rows[first][:start].rstrip())][-1:]
    # A line editor may draw what is typed in the colour of its prompt.
    typed = before[-1:] or [style for style in sign if style.is_colourful]
    tail = "\n".join(rows.values())[len("\n".join(head)) :].strip()
    is_faint = all(style.faint and style not in typed for style in rest)
    is_ours = tail.startswith(OPENING) or re.search(profile.paste_chip, tail)
    if not rest or is_ours or tail.count("\n") >= HINT_ROWS:
        return box._replace(text=whole)
    if before or profile.is_generic or all(style.dim for style in rest):
        return box._replace(text="\n".join(head).strip() if is_faint else whole)
    # A theme may draw a draft in a faint colour, and under NO_COLOR a suggestion has none.
    may_be_hint = is_faint or (profile.suggests and _is_colourless(screen))
    can_be_tried = len(rows[caret[0]].strip()) > 1  # In a draft, the cursor then has room to move.
    is_unsure = may_be_hint and can_be_tried
    return box._replace(is_unsure=True) if is_unsure else box._replace(text=whole)


def _is_colourless(screen: Screen) -> bool:
    return not any(style.colour or style.dim for row in screen.styles for style in row)
