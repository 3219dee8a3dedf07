"""Parsers for what zmx prints."""

import re

from surrogate.model.screen import ANCHOR_ROWS, Modes, Screen
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.text import digest, plain
from surrogate.model.widths import cells

_REVERSE = "\x1b[7m"
_PREAMBLE_BYTES = 1024  # zmx prints the modes first, and the cursor close to the end.


def parse_version(text: str) -> tuple[tuple[int, ...], str]:
    """The version and the socket folder."""
    number = re.search(r"(?m)^zmx\s+v?(\d+)\.(\d+)\.(\d+)", text)
    folder = re.search(r"(?m)^socket_dir\s+(.+)", text)
    return tuple(map(int, number.groups())) if number else (0, 0, 0), folder[1] if folder else ""


def parse_list(settings: Settings, text: str) -> list[Session]:
    """Read the output of `zmx list`, in any of the three forms that its releases print."""
    found: dict[str, Session] = {}
    for line in text.split("\n"):
        pairs = [field.partition("=") for field in line.removeprefix("→").lstrip(" ").split("\t")]
        if pairs[0][0] not in ("name", "session_name") or not (name := pairs[0][2]):
            continue  # This is a notice, or the rest of a command that holds a line break.
        # A session's labels follow zmx's own fields, and may reuse their keys.
        fields = {key: value for key, _, value in reversed(pairs)}
        session = Session(
            settings, "zmx", name, handle=name, key=f"zmx-hung-{digest(name):x}", seed=name
        )
        state = pairs[1][0] if len(pairs) > 1 else ""
        numbers = [fields.get(key, "") for key in ("pid", "clients")]
        numbers.append(fields.get("created_at" if "session_name" in pairs[0] else "created", ""))
        if state == "pid" and all(re.fullmatch(r"[0-9]{1,19}", number) for number in numbers):
            pid, clients, created = map(int, numbers)
            key = f"zmx-{created}-{pid}"
            session = session._replace(key=key, pid=pid, clients=clients, created=_seconds(created))
            found.setdefault(name, session)
        elif state in ("err", "status") and "ConnectionRefused" not in line:
            found.setdefault(name, session._replace(responsive=False))
    return list(found.values())


def _seconds(created: int) -> float:
    """Old daemons give the time in nanoseconds."""
    return created / 1e9 if created > 10**14 else float(created)


def parse_screen(text: str, width: int, height: int, scrollback: int = ANCHOR_ROWS) -> Screen:
    """The screen at the end of `zmx history --vt`."""
    preamble = text[:_PREAMBLE_BYTES]
    modes = Modes(
        alternate=bool(re.search(r"\x1b\[\?(1049|1047|47)h", preamble)),
        cursor_visible="\x1b[?25l" not in preamble,
        application_cursor="\x1b[?1h" in preamble,
        bracketed_paste="\x1b[?2004h" in preamble,
    )
    cursors = re.findall(r"\x1b\[([0-9]{1,4});([0-9]{1,4})H", text[-_PREAMBLE_BYTES * 8 :])
    y, x = (max(0, int(number) - 1) for number in (cursors[-1] if cursors else ("1", "1")))
    kept = min(height + scrollback, len(text) + 1)
    tail = text.rsplit("\r\n", kept)[-kept:]
    skipped = text.count("\r\n") + 1 - len(tail)
    start = 0 if modes.alternate else _top_row(tail, x, y, height)
    above = tail[max(0, start - scrollback) : start]
    return Screen(tail[start:], (x, y), width, modes, "", above, skipped + start)


def _top_row(rows: list[str], x: int, y: int, height: int) -> int:
    """Where the screen starts.

    zmx prints no divider after the scrollback and drops blank rows at the end, so the top is
    found from the cursor: its row is the lowest whose content fits its column.
    """
    earliest = max(0, len(rows) - height)
    starts: list[int] = [*range(len(rows) - 1 - y, earliest - 1, -1)]
    if earliest == 0:
        starts.insert(0, 0)  # All rows fit on the screen, so perhaps nothing has scrolled.
    candidates = [(start, rows[start + y] if start + y < len(rows) else "") for start in starts]
    # A cursor that the program draws at that very column outranks a footer that ends there.
    for start, row in candidates:
        if x and _REVERSE in row and cells(plain(row.partition(_REVERSE)[0])) == x:
            return start
    for start, row in candidates:
        # A menu may keep the cursor on its pointer.
        is_marked = _REVERSE in row or (x and re.match(rf" {{{x}}}[❯›] \S", plain(row)))
        if is_marked or (_ends_near(row, x) if x else start + y >= len(rows)):
            return int(start)
    return max(earliest, len(rows) - y - (1 if x else 0))


def _ends_near(row: str, x: int) -> bool:
    """Whether the row's text, or its text before a change of style, ends at column x."""
    pieces = row.split("\x1b[0m")
    ends = (cells(plain("".join(pieces[: n + 1])).rstrip()) for n in range(len(pieces)))
    return any(end and x - 2 <= end <= x for end in ends)
