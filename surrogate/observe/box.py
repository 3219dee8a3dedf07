"""An agent's input box, found by shape: rows that hold the cursor, in a frame or after a prompt."""

import re
from itertools import pairwise

from surrogate.agents.profile import Profile
from surrogate.model.screen import Screen, Style, cells
from surrogate.model.struct import Struct

FOOTER_ROWS = 16  # A live box has at most this many rows below it, even with a popup.
HINT_ROWS = 2

_RULE = re.compile(r" ?(?:[╭╰┌└]─|[─━]{2}|[▀▄]{2}).*[─━▀▄╮╯┐┘]$")
_SCROLLED = r"[↑↓] \d+ more"
_SIDE = r"\s?[│┃]"
_BAR = r"\s*[┃▌]\s*"
_NUMBERED_CHOICE = r"\W{0,4}\d{1,2}[.)]\s"


class Box(Struct):
    text: str  # The prompt and any placeholder are left out.
    top: int  # `top` and `bottom` are row numbers, and include the frame.
    bottom: int
    framed: bool = True
    prompted: bool = True  # The box starts with a prompt sign.

    @property
    def height(self) -> int:
        return self.text.count("\n") + 1


def find(screen: Screen, profile: Profile) -> Box | None:
    rules = [y for y, row in enumerate(screen.rows) if is_rule(row)]
    for top, bottom in reversed(list(pairwise(rules))):
        if sum(map(bool, screen.rows[bottom + 1 :])) > FOOTER_ROWS:
            break
        if caret := _caret(screen, range(top + 1, bottom)):
            return _framed(screen, profile, top, bottom, caret)
    return _bare(screen, profile) if profile.prompt else None


def is_rule(row: str) -> bool:
    return len(row) >= 20 and bool(_RULE.match(row))


def highlighted_command(screen: Screen, box: Box) -> str | None:
    """The slash command that Enter would pick from the popup beside the box."""
    above = screen.rows[max(0, box.top - FOOTER_ROWS) : box.top][::-1]
    for rows in (above, screen.rows[box.bottom + 1 :]):
        for row in rows:
            if not row:
                break
            if found := re.match(r"\s*[❯›→]\s/?([\w:-]+)(?: \(.*\))?\s{2,}\S", row):
                return found[1]
    return None


def _caret(screen: Screen, rows: range) -> tuple[int, int] | None:
    """The row and character of the cursor, if it is in these rows. Some agents draw their own."""
    if screen.cursor_y in rows:
        return screen.cursor_y, screen.cursor_index
    if screen.modes.cursor_visible:
        return None
    drawn = [(y, x) for y in rows for x, style in enumerate(screen.styles[y]) if style.reverse]
    return drawn[0] if len(drawn) == 1 else None


def _framed(
    screen: Screen, profile: Profile, top: int, bottom: int, caret: tuple[int, int]
) -> Box | None:
    spans = {y: _inside(screen.rows[y]) for y in range(top + 1, bottom)}
    first, (start, end) = top + 1, spans[top + 1]
    opening = screen.rows[first][start:end]
    prompt = re.match(profile.prompt, opening)
    scrolled = re.search(_SCROLLED, screen.rows[top])
    shell_mode = opening.startswith("!")  # The `!` replaces the prompt, and counts as a draft.
    if prompt:
        spans[first] = (start + prompt.end(), end)
    elif not (profile.is_generic or scrolled or shell_mode):
        return None
    if caret < (first, spans[first][0]) or (not opening.strip() and caret[0] > first):
        return None  # The cursor is on a menu's pointer, or this is a panel with a field in it.
    text = _typed(screen, profile, spans, caret)
    return Box(text, top, bottom, prompted=bool(prompt and prompt[0]) or shell_mode)


def _bare(screen: Screen, profile: Profile) -> Box | None:
    """A box with no frame: a prompt, or a bar down the left, on or above the cursor's row."""
    caret = _caret(screen, range(len(screen.rows)))
    if caret is None or not screen.modes.cursor_visible:
        return None
    spans: dict[int, tuple[int, int]] = {}
    for y in range(caret[0], -1, -1):
        row = screen.rows[y].ljust(caret[1] if y == caret[0] else 0)
        bar = re.match(_BAR, row) if profile.is_generic else None
        prompt = re.match(profile.prompt, row)
        if not (row.strip() or prompt) or is_rule(row):
            return None
        gutter = bar or prompt
        spans = {y: (gutter.end() if gutter else 0, len(row)), **spans}
        above = screen.rows[y - 1] if y else ""
        if bar and re.match(_BAR + r"\S", above) and len(above) > bar.end():
            continue
        wrapped = cells(above) >= screen.width - 1 and re.match(profile.prompt, above)
        if gutter and not wrapped:
            if caret < (y, len(gutter[0].rstrip())) or re.match(_NUMBERED_CHOICE, row):
                return None
            return Box(_typed(screen, profile, spans, caret), y, caret[0], False, bool(prompt))
    return None


def _inside(row: str) -> tuple[int, int]:
    """The part of a row between a frame's sides."""
    side = re.match(_SIDE, row)
    if side and row.endswith(("│", "┃")) and len(row) > side.end():
        return side.end(), len(row) - 1
    return 0, len(row)


def _typed(
    screen: Screen, profile: Profile, spans: dict[int, tuple[int, int]], caret: tuple[int, int]
) -> str:
    """The text in these spans of rows, without a placeholder or suggestion after the cursor."""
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
        return ""
    rest = [style for style in after if not style.reverse]
    tail = "\n".join(rows.values())[len("\n".join(head)) :].strip()
    is_hint = (
        rest
        and all(style.faint and style not in before[-1:] for style in rest)
        and tail.count("\n") < HINT_ROWS
        and not re.search(profile.paste_chip, tail)
    )
    return "\n".join(head).strip() if is_hint else whole
