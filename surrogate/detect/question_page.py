"""Reads a question of the model's, or a plan: its options, ticks, marker and free answer.

The screen gives the state of the page. The call behind it, where that is known, gives the exact
words, and the options that are out of sight. agents/questions.py has what differs between agents.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from surrogate.agents import questions
from surrogate.agents.interface import Question
from surrogate.agents.profiles import NEVER, Profile
from surrogate.agents.questions import Layout
from surrogate.detect import dialog as dialogs
from surrogate.detect.dialog import DONE, UNSEEN, Choice, Dialog, Page
from surrogate.model import sign_in_links
from surrogate.model.screen import Screen
from surrogate.model.states import Asks
from surrogate.model.text import plain, squeezed
from surrogate.model.widths import cells

SUBMIT = Choice(1, "Submit answers", selected=True)  # A review page with no list gets this.
MARGIN = 4  # A label wraps at most so many columns before the screen's edge.
WIDE = 120  # Only a wider screen can have a side panel.

_ROW = r"(?P<number>\d+)\. +(?:\[(?P<tick>[ x✓✔])\] )? *(?P<label>.*?)(?: [✓✔])?"
_BREAK = r"\s*(─+|[↑↓] \d+ more lines?.*)?"  # Such a row stands above the hint.


class _Sight(NamedTuple):
    """A screen that has the hint of a layout."""

    screen: Screen
    layout: Layout
    framed: list[str]  # These are the rows above the hint, as they are drawn.
    rows: list[str]  # These are the same with no frame.
    hint: str


def find(screen: Screen, profile: Profile, plain_menu: bool = False) -> Dialog | None:
    """The question or plan that the screen shows, as far as the screen tells."""
    drawn = screen.rows
    if screen.width > WIDE and any("┃" in row for row in drawn):
        from surrogate.detect import screen_redaction

        drawn = [row.rstrip() for row in screen_redaction.main_column(screen)[0]]
    whole = "\n".join(dialogs.unframed(drawn)).rstrip()
    for layout in questions.layouts(profile.name):
        foot = re.search(layout.foot, whole, re.MULTILINE)
        if not foot or layout.plain_menu != plain_menu:
            continue
        rows, hint = _split_at_hint(whole[: foot.start()])
        if re.fullmatch(layout.hint, hint) and _search(layout.sign, rows):
            dialog = _read(_Sight(screen, layout, drawn[: len(rows)], rows, hint))
            if dialog:
                return dialog
    return None


def with_request(screen: Screen, profile: Profile, dialog: Dialog) -> Dialog:
    """The dialog, with what its request tells of its page."""
    page, request = dialog.page, dialog.request
    if request and request.questions and not (page and page.asks == Asks.PLAN):
        shown = dialog if page else find(screen, profile, plain_menu=True)
        if shown and (part := _part(shown, request.questions)):
            return _as_asked(shown, part)._replace(request=request, calls=dialog.calls)
    if not page:
        return dialog
    if request and request.asks == Asks.PLAN:
        page = page._replace(asks=Asks.PLAN)
    if request and request.asks != page.asks:
        request = None  # The model can word a question like another call that is pending.
    return dialog._replace(page=page, request=request, is_own=page.asks == Asks.PLAN)


def _split_at_hint(shown: str) -> tuple[list[str], str]:
    """The rows above the last paragraph, and that paragraph on one line."""
    rows = shown.rstrip().split("\n")
    start = len(rows)
    while start and not re.fullmatch(_BREAK, rows[start - 1]):
        start -= 1
    return "\n".join(rows[:start]).rstrip().split("\n"), " ".join(" ".join(rows[start:]).split())


def _search(pattern: str, rows: Sequence[str]) -> re.Match[str] | None:
    return re.search(pattern, "\n".join(rows), re.MULTILINE)


def _read(sight: _Sight) -> Dialog | None:
    layout = sight.layout
    page = Page(layout, Asks(layout.asks), scrolls=bool(_search(layout.scrolls, sight.rows)))
    rows = ["" if re.fullmatch(layout.noise, row) else row for row in sight.rows]
    if layout.submits:
        return _dialog(sight, rows, page._replace(rows=(SUBMIT,), marked=SUBMIT.number))
    if field := _search(layout.field, rows):
        rows = field.string[: field.start()].rstrip().split("\n")
        y = field.string.count("\n", 0, field.start() + len(field[0].rstrip("─ \n")))
        shown = " ".join(field[1].split())
        is_faint = not layout.opens and _is_faint(sight, y)
        is_placeholder = is_faint or bool(re.fullmatch(layout.placeholder, shown))
        is_open = not layout.opens or sight.screen.modes.cursor_visible
        page = page._replace(field=shown, is_placeholder=is_placeholder, is_open=is_open)
    if layout.field != NEVER and not layout.opens:  # The field is all that there is.
        return _dialog(sight, rows, page._replace(free=1, marked=1)) if field else None
    if not layout.plain_menu:
        return _with_list(sight, rows, page)
    if not (menu := dialogs.lowest_menu(rows)) or menu.numbered or menu.last != len(rows) - 1:
        return None
    marked = next(choice.number for choice in menu.choices if choice.selected)
    return _dialog(sight, rows[: menu.first], page._replace(rows=menu.choices, marked=marked))


def _with_list(sight: _Sight, rows: list[str], page: Page) -> Dialog | None:
    layout = sight.layout
    rows = "\n".join(rows).rstrip().split("\n")
    button = rows.pop() if re.fullmatch(layout.done, rows[-1]) else ""
    starts = _numbered_rows(rows, layout.column)
    if not starts:  # A long text can push the whole list off the screen.
        if page.asks != Asks.OTHER:
            return None
        shown = " ".join(" ".join(rows).split())
        marked = DONE if "❯" in button else UNSEEN
        page = page._replace(field=shown, free=UNSEEN, marked=marked, multiple=bool(button))
        return _dialog(sight, [], page._replace(is_open=marked == UNSEEN))
    ends = [*[*starts][1:], len(rows)]
    drawn = tuple(
        _row(sight, y, found, rows[y + 1 : end])
        for (y, found), end in zip(starts.items(), ends, strict=True)
    )
    marks = [row.number for row in drawn if row.selected] + [DONE] * bool({*button} & {*"❯●"})
    page = page._replace(rows=drawn, marked=marks[0] if len(marks) == 1 else 0)
    # The model can begin a label with `[ ]`, but not that of the agent's own last row.
    page = page._replace(multiple=all(found["tick"] for found in starts.values()))
    if not page.multiple:
        page = page._replace(rows=tuple(map(_with_tick_as_text, drawn, starts.values())))
    last, first_y, last_y = drawn[-1], min(starts), max(starts)
    is_faint = _is_faint(sight, last_y) and not _is_faint(sight, first_y)
    is_free = bool(re.fullmatch(layout.free, last.label))
    if layout.free and not layout.opens:
        is_edited = last.selected and last.number > 1 and re.search(layout.editing, sight.hint)
        page = page._replace(is_placeholder=is_free or is_faint)
        is_free = bool(page.is_placeholder or button or is_edited or not page.scrolls)
    free = last.number if is_free else UNSEEN if page.scrolls else 0
    return _dialog(sight, rows[:first_y], _with_free_row(page, free))


def _numbered_rows(rows: list[str], column: int) -> dict[int, re.Match[str]]:
    """The first row of each entry of the lowest list. A description is indented further."""
    found: dict[int, re.Match[str]] = {}
    wanted = None
    for y in reversed(range(len(rows))):
        if not (row := re.fullmatch(rf"(?P<mark>[ ❯›●]{{{column}}}){_ROW}", rows[y])):
            if rows[y][: column + 1].strip():
                break
        elif wanted in (None, number := int(row["number"])):
            found[y], wanted = row, number - 1
        else:
            break
    return dict(reversed(found.items()))


def _row(sight: _Sight, y: int, found: re.Match[str], below: list[str]) -> Choice:
    screen, label, words = sight.screen, found["label"], []
    if sight.layout.side_by_side:
        label, _, beside = (part.strip() for part in label.partition("  "))
        words, column = [beside], found.string.rfind(beside) if beside else screen.width
        for row in below:
            left, _, right = ("", "", row) if not row[:column].strip() else _at_gap(row)
            label, words = f"{label} {left}", [*words, right]
    else:
        above = found.string
        for n, row in enumerate(below, y + 1):
            has_wrapped = cells(above + " " + "".join(row.split()[:1])) > screen.width - MARGIN
            if has_wrapped and not (words or _is_faint(sight, n)):
                label, above = f"{label} {row}", row
            else:
                words.append(row)
    styles, at = screen.styles[y], found.start("number")
    is_marked = bool(found["mark"].strip()) or styles[at].background != styles[at - 1].background
    label, description = " ".join(label.split()), " ".join(" ".join(words).split())
    is_checked = bool((found["tick"] or "").strip())
    return Choice(int(found["number"]), label, is_marked, description, is_checked)


def _at_gap(row: str) -> tuple[str, str, str]:
    return row.strip().partition("  ")


def _with_tick_as_text(row: Choice, found: re.Match[str]) -> Choice:
    tick = f"[{found['tick']}] " if found["tick"] else ""
    return row._replace(label=tick + row.label, checked=False)


def _is_faint(sight: _Sight, y: int) -> bool:
    """Whether this row ends in grey, as a description and a placeholder do."""
    styles = sight.screen.styles[y]
    style = styles[min(len(sight.rows[y]), len(styles)) - 1]
    return style.faint and not style.is_colourful


def _with_free_row(page: Page, free: int) -> Page:
    """The page, with this row as the one for a free answer."""
    if page.layout.opens or not page.layout.free:
        return page._replace(free=free)
    row = next((row for row in page.rows if row.number == free), None)
    field = f"{row.label} {row.description}".strip() if row else ""
    return page._replace(free=free, field=field, is_open=bool(row and row.selected))


def _dialog(sight: _Sight, above: list[str], page: Page) -> Dialog:
    """The dialog of a page. `above` are the rows above its list or its field."""
    framed = "".join(f"{row}\n" for row in sight.framed[: len(above)])
    *_, top = None, *re.finditer(sight.layout.top, framed, re.MULTILINE)
    start = framed.count("\n", 0, top.end()) if top else 0
    tab = top.groupdict().get("part") or "" if top else ""
    if top and top.groupdict().get("tabs"):
        tab = _marked_tab(sight, start - 1)
    said = "\n".join(filter(None, map(str.strip, above[start:])))
    # Two plans can look alike. But the rows above a field change as that grows.
    context = "" if page.free or page.asks == Asks.QUESTION else dialogs.context_of(above[:start])
    return Dialog(
        said,
        page.options,
        numbered=not sight.layout.plain_menu,
        context=context,
        rows=range(start, len(sight.rows)),
        starts_unseen=not top,
        page=page._replace(tab=tab, is_partial=page.scrolls),
    )


def _marked_tab(sight: _Sight, y: int) -> str:
    """The name of the tab that stands out, without the tick that an answer gives it."""
    row, styles = sight.rows[y], sight.screen.styles[y]
    usual = styles[len(row) - len(row.lstrip()) - 2].background
    marked = (
        character
        for character, style in zip(row, styles, strict=False)
        if style.reverse or style.is_colourful or style.background != usual
    )
    return "".join(filter(str.isalnum, marked))


def _part(dialog: Dialog, parts: Sequence[Question]) -> Question | None:
    """The one part of a request that the page shows."""
    page, said = dialog.page, _letters(dialog.text)
    assert page

    def fit(part: Question) -> tuple[bool, bool, bool]:
        asked = _letters(part.text)
        is_tab = page.tab in (_alnum(part.header), f"{parts.index(part) + 1}/{len(parts)}")
        return is_tab, asked == said, asked in said or said in asked

    possible = [part for part in parts if _has_rows(page, part)]
    best = [part for part in possible if fit(part) == max(map(fit, possible))]
    return best[0] if best and all(part == best[0] for part in best) else None


def _has_rows(page: Page, part: Question) -> bool:
    """Whether the rows in sight are this part's options, and the agent's own after them."""
    layout, count = page.layout, len(part.options)
    if not page.rows or layout.submits:
        return not count and layout.field != NEVER
    last = _free_number(page, part) if page.free else count
    ends_right = page.rows[-1].number in (count, last) or page.rows[-1].number < last * page.scrolls
    if part.multiple != page.multiple or not ends_right:
        return False
    for row in page.rows:
        asked = _letters(part.options[row.number - 1].label) if row.number <= count else ""
        shown = _letters(row.label + row.description)
        if not (shown.startswith(asked) or asked.startswith(_letters(row.label))):
            return False
    return True


def _free_number(page: Page, part: Question) -> int:
    ticks_all = part.multiple and len(part.options) > 1 and page.layout.tick_all != NEVER
    return len(part.options) + ticks_all + 1


def _as_asked(dialog: Dialog, part: Question) -> Dialog:
    page = dialog.page
    assert page
    page = page._replace(asks=Asks.QUESTION, is_partial=False)
    if page.free and page.rows:
        free = _free_number(page, part)
        page = _with_free_row(page, free if page.scrolls or page.rows[-1].number == free else 0)
    choices = tuple(
        Choice(n, _safe(label), n == page.marked, _safe(description), n in page.checked)
        for n, (label, description) in enumerate(part.options, 1)
    )
    said = plain(sign_in_links.masked(part.text)).strip()
    return dialog._replace(text=said, choices=choices, page=page, is_own=False, starts_unseen=False)


def _safe(said: str) -> str:
    return " ".join(plain(sign_in_links.masked(said)).split())


def _letters(said: str) -> str:
    """A text without the marks that Markdown takes out of it."""
    return _alnum(_safe(said)) or squeezed(said)


def _alnum(said: str) -> str:
    return "".join(filter(str.isalnum, said))
