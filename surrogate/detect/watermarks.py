"""What has appeared in a session since surrogate's last input, with that input's echo left out.

A watermark is the screen's position at that input. Scrollback is bounded, so a row count alone
cannot find the position again. A watermark also keeps digests of the last rows of scrollback, which
never change, and of the screen, which can.

The journal's cursor marks the same place, but is not enough: its recorder can die, and a
full-screen program shows only on the screen.
"""

import re
from collections import Counter
from typing import NamedTuple

from surrogate import hosts
from surrogate.audit.redact import MASK, redact
from surrogate.detect.observation import Observation
from surrogate.model import text
from surrogate.model.screen import ANCHOR_ROWS, Screen, unwrapped
from surrogate.model.states import Status
from surrogate.store.session_state import Watermark

ECHO_CHARS = 100  # The echo of typed text is found by this many of its first characters.
ECHO_START = 20  # A row that wraps still shows this many of them.


class Redraw(NamedTuple):
    """How a shell drew its prompt anew when the line was entered."""

    watermark: Watermark  # This finds the echo after the new prompt.
    skipped: int = 0  # So many changed lines stand above the echo, and are the prompt's.
    shrunk: int = 0  # The prompt lost so many lines.


def redraw(changed: list[str], watermark: Watermark) -> Redraw:
    """Find the echo after a prompt that was drawn anew. A transient prompt shrinks, and moves it.

    `changed` goes from the first line that has changed down to the one that had the cursor.
    """
    echo = watermark["echo"]
    for n, line in enumerate(changed if echo and len(changed) > 1 else ()):
        for space in re.finditer(r"^|\s+", line[:200]):
            place = len(text.squeezed(line[: space.end()]))
            shown = text.squeezed(line[space.end() :])[: len(echo)]
            if echo.startswith(shown) and len(shown) >= min(len(echo), ECHO_START):
                return Redraw({**watermark, "prompt_chars": place}, n, len(changed) - 1 - n)
    return Redraw(watermark)


def make(screen: Screen, typed: str, previous: Watermark | None) -> Watermark:
    """The watermark for a screen at which `typed` is about to go in."""
    watermark = Watermark(
        top=screen.top,
        anchor=_digests(screen.scrollback),
        rows=_digests(screen.rows),
        alternate_rows=[],
        cursor_row=screen.top + screen.cursor_y,
        prompt_chars=len(text.squeezed(screen.before_cursor)),
        echo=text.squeezed(redact(typed).partition(MASK)[0])[:ECHO_CHARS],
        echo_chars=len(text.squeezed(typed)),
    )
    if screen.modes.alternate:
        # The main screen is hidden, so it is still as the previous watermark saw it.
        watermark["alternate_rows"], watermark["rows"] = watermark["rows"], []
        if previous:
            watermark["top"], watermark["anchor"] = previous["top"], previous["anchor"]
            watermark["rows"] = previous["rows"]
    return watermark


def moved(screen: Screen, watermark: Watermark) -> bool:
    """Whether the screen has changed since the watermark."""
    if screen.modes.alternate:
        return _digests(screen.rows) != watermark["alternate_rows"]
    return _digests(screen.rows) != watermark["rows"] or screen.top != watermark["top"]


def prompts_again(seen: Observation, watermark: Watermark) -> bool:
    """Whether a new prompt shows, and not still the one that the input was typed at."""
    screen = seen.screen
    if seen.status != Status.IDLE or not screen.cursor_x or not moved(screen, watermark):
        return False
    line = unwrapped([*screen.rows[: screen.cursor_y], screen.before_cursor], screen.width)[-1]
    same_row = screen.top + screen.cursor_y == watermark["cursor_row"]
    return _echo_at(line, watermark, same_row) is None


def new_on_screen(screen: Screen, watermark: Watermark) -> list[str]:
    """The new lines among those in sight. It costs no call to the host."""
    start = max(0, min(watermark["cursor_row"] - screen.top, screen.cursor_y))
    before = watermark["rows"][max(0, screen.top - watermark["top"]) :]
    pairs = enumerate(zip(_digests(screen.rows[:start]), before, strict=False))
    first = next((y for y, (now, old) in pairs if now != old), start)
    anew = redraw(screen.rows[first : start + 1], watermark)
    return unwrapped(without_echo(screen.rows[start - anew.shrunk :], anew.watermark), screen.width)


def new_lines(seen: Observation, watermark: Watermark) -> list[str]:
    """The lines since the watermark, without the echo. It may ask the host for its scrollback."""
    screen = seen.screen
    if seen.box:
        return _after_message(seen, watermark)
    if screen.modes.alternate:
        rows = _unseen(screen.rows, watermark["alternate_rows"])
        return _without_bookended(rows) if seen.profile else without_echo(rows, watermark)
    rows, anew = new_rows(seen, watermark)
    if seen.profile:
        return _without_bookended(unwrapped(rows, screen.width))
    # The echo goes first, since a right-hand prompt makes its row look as if it had wrapped.
    return unwrapped(without_echo(rows, anew.watermark), screen.width)


def as_reply(rows: list[str]) -> str:
    """An agent's new rows as one text, without the bullet that it draws before a reply."""
    return re.sub(r"^[●•✦⏺] ", "", "\n".join(rows).strip())


def redrawn(screen: Screen, watermark: Watermark) -> list[str]:
    """The rows that an agent's screen did not have at the last input, wherever they are."""
    before = watermark["alternate_rows"] if screen.modes.alternate else watermark["rows"]
    return _unseen(screen.rows, before)


def _digests(rows: list[str]) -> list[int]:
    return [text.digest(row.rstrip()) & 0xFFFF_FFFF for row in rows]


def _unseen(rows: list[str], digests: list[int]) -> list[str]:
    """The rows that the screen did not have before. This suits one that is redrawn in place."""
    had, fresh = Counter(digests), list[str]()
    for row, digest in zip(rows, _digests(rows), strict=True):
        had[digest] -= 1
        if had[digest] < 0 or (fresh and not row):
            fresh.append(row)
    return fresh


def new_rows(seen: Observation, watermark: Watermark) -> tuple[list[str], Redraw]:
    """The new rows of the main screen and its scrollback, with the echo."""
    host, anchor = hosts.of(seen.session), watermark["anchor"]
    rows = host.rows(seen.session)
    # Old rows only ever drop off the top, so the watermark is where it was or above.
    digests = _digests(rows[: watermark["top"] + len(watermark["rows"])])
    for top in range(min(watermark["top"], len(rows)), -1, -1):
        kept = min(top, len(anchor), ANCHOR_ROWS)
        if digests[top - kept : top] == anchor[len(anchor) - kept :]:
            break
    if top == 0 and watermark["top"]:
        # The place has scrolled out, been cleared, or been wrapped at another width.
        return _from_last_echo(rows, watermark), Redraw(watermark)
    old = watermark["rows"]
    changed = [n >= len(old) or digest != old[n] for n, digest in enumerate(_digests(rows[top:]))]
    first = changed.index(True) if True in changed else len(changed)
    was_at = top + watermark["cursor_row"] - watermark["top"]
    anew = redraw([*rows, *[""] * len(old)][top + first : was_at + 1], watermark)
    if anew.shrunk or anew.skipped:
        return rows[top + first + anew.skipped :], anew
    if was_at < seen.screen.top and _was_scrolled_away(seen.screen, rows[top:], watermark):
        anew = anew._replace(shrunk=was_at - top)
    pairs = zip(rows[top + first :], changed[first:], strict=True)
    return [row for row, is_new in pairs if is_new or not row], anew


def _was_scrolled_away(screen: Screen, rows: list[str], watermark: Watermark) -> bool:
    """Whether a prompt shrank at the top of the screen. `rows` begin with that screen.

    tmux moves a screen that is erased from its top into the scrollback. So the whole prompt stays,
    the shorter one follows it, and the next prompt has the same shape as the first.
    """
    height = watermark["cursor_row"] - watermark["top"]
    typed_rows = rows[height : height + 3 + watermark["echo_chars"] * 2 // screen.width]
    starts = [_echo_at(row, watermark, n == 0) is not None for n, row in enumerate(typed_rows)]
    next_prompt = screen.rows[: screen.cursor_y][-height:]
    is_alike = [row[:1] for row in rows[:height]] == [row[:1] for row in next_prompt]
    return is_alike and starts[:1] == [True] and any(starts[1:])


def _from_last_echo(rows: list[str], watermark: Watermark) -> list[str]:
    upward = reversed(range(len(rows)))
    found = (n for n in upward if _echo_at(rows[n], watermark, False) is not None)
    return rows[next(found, 0) :]


def _echo_at(line: str, watermark: Watermark, first: bool) -> int | None:
    """Where on this line the echo begins: where the cursor stood, or after a later prompt."""
    if not watermark["echo"]:
        return None
    places = [watermark["prompt_chars"]] if first else []
    places += [
        len(text.squeezed(line[: sign.end()])) for sign in re.finditer(r"[$#%>❯➜»λ›] ", line[:200])
    ]
    squeezed = text.squeezed(line) if places else ""
    for place in places:
        shown = squeezed[place : place + len(watermark["echo"])]
        if shown and watermark["echo"].startswith(shown):
            return place
    return None


def without_echo(lines: list[str], watermark: Watermark, is_first: bool = True) -> list[str]:
    flags = echoes(lines, watermark, is_first)
    return [line for line, is_echo in zip(lines, flags, strict=True) if not is_echo]


def echoes(lines: list[str], watermark: Watermark, is_first: bool = True) -> list[bool]:
    """Whether each line is part of the echo. `is_first` says that none has come yet.

    Text typed ahead of a busy shell is echoed twice: by the terminal, and then at the prompt.
    """
    flags, left = [], 0
    for line in lines:
        if left <= 0 and (place := _echo_at(line, watermark, is_first)) is not None:
            left, is_first = place + watermark["echo_chars"], False
        flags.append(left > 0)
        left -= len(text.squeezed(line)) if left > 0 else 0
    return flags


def _after_message(seen: Observation, watermark: Watermark) -> list[str]:
    """What an agent has shown above its box since the message."""
    assert seen.box
    rows = seen.screen.rows[: seen.box.top]
    record_id = re.match(rf"\[SURROGATEfrom={text.SENDER}?id=([0-9a-f]{{12}})", watermark["echo"])
    for n in range(len(rows) - 1, -1, -1):
        if record_id and text.carries("".join(rows[n : n + 2]), record_id[1]):
            return _without_bookended(rows[n:])
    before = watermark["alternate_rows"] if seen.screen.modes.alternate else watermark["rows"]
    return _without_bookended(_unseen(rows, before))


def _without_bookended(rows: list[str]) -> list[str]:
    """The rows without surrogate's messages, even a message whose start has scrolled away."""
    kept: list[str] = []
    inside = opened = False
    for row in rows:
        if "[SURROGATE" in row:
            inside = opened = True
        if not inside:
            kept.append(row)
        if row.rstrip(" │┃'").endswith("GATE]"):
            kept, inside, opened = kept if opened else [], False, True
    return kept
