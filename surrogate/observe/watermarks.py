"""What has appeared in a session since surrogate's last input, with that input's echo left out.

Scrollback is bounded, so a row count alone is no watermark. A mark also keeps digests of the last
rows of scrollback, which never change, and of the screen, which can.
"""

import re
from collections import Counter

from surrogate import hosts
from surrogate.audit.redact import MASK, redact
from surrogate.model import text
from surrogate.model.screen import ANCHOR_ROWS, Screen, unwrapped
from surrogate.model.states import Status
from surrogate.observe.observation import Observation
from surrogate.store.memory import Watermark

ECHO_CHARS = 100  # of the typed text's start, by which its echo is found


def make(screen: Screen, typed: str, previous: Watermark | None) -> Watermark:
    mark = Watermark(
        top=screen.top,
        anchor=_digests(screen.scrollback),
        rows=_digests(screen.rows),
        alternate_rows=[],
        cursor_row=screen.top + screen.cursor_y,
        prompt_chars=len(text.squeezed(screen.before_cursor)),
        echo=text.squeezed(redact(typed).partition(MASK)[0])[:ECHO_CHARS],
        echo_chars=len(text.squeezed(typed)),
    )
    if screen.modes.alternate:  # the main screen is hidden, and stands as it last did
        mark["alternate_rows"], mark["rows"] = mark["rows"], []
        if previous:
            mark["top"], mark["anchor"] = previous["top"], previous["anchor"]
            mark["rows"] = previous["rows"]
    return mark


def moved(screen: Screen, mark: Watermark) -> bool:
    if screen.modes.alternate:
        return _digests(screen.rows) != mark["alternate_rows"]
    return _digests(screen.rows) != mark["rows"] or screen.top != mark["top"]


def prompts_again(seen: Observation, mark: Watermark) -> bool:
    """Whether a new prompt shows, and not still the one that the input was typed at."""
    screen = seen.screen
    if seen.status != Status.IDLE or not screen.cursor_x or not moved(screen, mark):
        return False
    line = unwrapped([*screen.rows[: screen.cursor_y], screen.before_cursor], screen.width)[-1]
    same_row = screen.top + screen.cursor_y == mark["cursor_row"]
    return _echo_at(line, mark, same_row) is None


def new_on_screen(screen: Screen, mark: Watermark) -> list[str]:
    """The new lines among those in sight. It costs no call to the host."""
    start = max(0, min(mark["cursor_row"] - screen.top, screen.cursor_y))
    return _without_echo(unwrapped(screen.rows[start:], screen.width), mark)


def new_lines(seen: Observation, mark: Watermark) -> list[str]:
    screen = seen.screen
    if seen.box:
        return _after_message(seen, mark)
    if screen.modes.alternate:
        rows = _unseen(screen.rows, mark["alternate_rows"])
    else:
        rows = unwrapped(_new_rows(seen, mark), screen.width)
    return _without_bookended(rows) if seen.profile else _without_echo(rows, mark)


def _digests(rows: list[str]) -> list[int]:
    return [text.digest(row.rstrip()) & 0xFFFF_FFFF for row in rows]


def _unseen(rows: list[str], digests: list[int]) -> list[str]:
    """For a screen that is redrawn rather than scrolled: the rows that it did not have."""
    had, fresh = Counter(digests), list[str]()
    for row, digest in zip(rows, _digests(rows), strict=True):
        had[digest] -= 1
        if had[digest] < 0 or (fresh and not row):
            fresh.append(row)
    return fresh


def _new_rows(seen: Observation, mark: Watermark) -> list[str]:
    host, anchor = hosts.of(seen.session), mark["anchor"]
    rows = host.rows(seen.session)
    # Old rows only ever drop off the top, so the marked place is where it was or above.
    digests = _digests(rows[: mark["top"] + len(mark["rows"])])
    for top in range(min(mark["top"], len(rows)), -1, -1):
        kept = min(top, len(anchor), ANCHOR_ROWS)
        if digests[top - kept : top] == anchor[len(anchor) - kept :]:
            break
    if top == 0 and mark["top"]:  # scrolled out, cleared, or wrapped anew at another width
        return _from_last_echo(rows, mark)
    old = mark["rows"]
    changed = [n >= len(old) or digest != old[n] for n, digest in enumerate(_digests(rows[top:]))]
    first = changed.index(True) if True in changed else len(changed)
    pairs = zip(rows[top + first :], changed[first:], strict=True)
    return [row for row, is_new in pairs if is_new or not row]


def _from_last_echo(rows: list[str], mark: Watermark) -> list[str]:
    found = (n for n in range(len(rows) - 1, -1, -1) if _echo_at(rows[n], mark, False) is not None)
    return rows[next(found, 0) :]


def _echo_at(line: str, mark: Watermark, first: bool) -> int | None:
    """Where on this line the echo begins: where the cursor stood, or after a later prompt."""
    if not mark["echo"]:
        return None
    places = [mark["prompt_chars"]] if first else []
    places += [
        len(text.squeezed(line[: sign.end()])) for sign in re.finditer(r"[$#%>❯] ", line[:200])
    ]
    squeezed = text.squeezed(line) if places else ""
    for place in places:
        shown = squeezed[place : place + len(mark["echo"])]
        if shown and mark["echo"].startswith(shown):
            return place
    return None


def _without_echo(lines: list[str], mark: Watermark) -> list[str]:
    """Text typed ahead of a busy shell is echoed twice: by the terminal, and then at the prompt."""
    kept, left, first = [], 0, True
    for line in lines:
        if left <= 0 and (place := _echo_at(line, mark, first)) is not None:
            left, first = place + mark["echo_chars"], False
        if left > 0:
            left -= len(text.squeezed(line))
        else:
            kept.append(line)
    return kept


def _after_message(seen: Observation, mark: Watermark) -> list[str]:
    """What an agent has shown above its box since the message."""
    assert seen.box
    rows = seen.screen.rows[: seen.box.top]
    record_id = re.match(r"\[SURROGATEfrom=[\w-]*?id=([0-9a-f]{12})", mark["echo"])
    for n in range(len(rows) - 1, -1, -1):
        if record_id and text.carries("".join(rows[n : n + 2]), record_id[1]):
            return _without_bookended(rows[n:])
    before = mark["alternate_rows"] if seen.screen.modes.alternate else mark["rows"]
    return _without_bookended(_unseen(rows, before))


def _without_bookended(rows: list[str]) -> list[str]:
    """Without messages from surrogate, also one whose start has scrolled away."""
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
