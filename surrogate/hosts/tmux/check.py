"""A condition in tmux's format language: true while a pane shows what the last look saw."""

import re

from surrogate import system
from surrogate.model.session import Expected
from surrogate.model.text import plain

# This is the name of the pane's program, less the characters that mean something in a format.
NOT_PLAIN = "[^A-Za-z0-9]"
COMMAND = f"s/{NOT_PLAIN}//:pane_current_command"
LONGEST = 12_000  # The rows may take this many bytes. A tmux command line holds about 16 KB.


def facts(expected: Expected) -> dict[str, str]:
    """The tmux formats to check, each with the value that it must have."""
    screen = expected.screen
    wanted: dict[str, object] = {"?pane_in_mode,1,0": int(screen.modes.copy_mode)}
    if expected.same_program:
        wanted |= {"alternate_on": int(screen.modes.alternate), COMMAND: screen.command}
    if expected.rows:
        wanted |= {"cursor_x": screen.cursor_x, "cursor_y": screen.cursor_y}
    rows, room = [plain(row).rstrip(" \t") for row in screen.styled_rows], LONGEST
    for y in sorted(expected.rows, reverse=True):
        if not _can_be_sought(rows[y]):
            continue
        pattern = _pattern(rows[y])
        search = "C/r:" + re.sub("[#,}]", r"#\g<0>", pattern)
        if (room := room - len(search.encode()) - len("#{} 00 ")) < 0:
            break
        # tmux gives the first row that matches, counted from 1.
        matching = (_matches(pattern, row, rows[y]) for row in rows)
        wanted[search] = next(n for n, matches in enumerate(matching, 1) if matches)
    return {f"#{{{name}}}": str(value) for name, value in wanted.items()}


def _matches(pattern: str, row: str, source: str) -> bool:
    """Compiling a pattern is slow, and a row with other characters than its source cannot match."""
    return row == source or ({*row} == {*source} and bool(re.match(pattern, row)))


def _can_be_sought(row: str) -> bool:
    """tmux trims a row byte by byte, so on macOS it can cut the row's last character in half."""
    return bool(row) and not (system.HAS_HIGH_SPACE_BYTES and row.encode()[-1] in b"\x85\xa0")


def _pattern(row: str) -> str:
    """A regular expression that tmux and Python read alike. Long runs of one sign are shortened."""

    def piece(run: re.Match[str]) -> str:
        character = "\\" * (run[1] in r"\.[()*+?{|^$") + run[1]
        is_filler = len(run[0]) > 8 and not run[1].isalnum()
        return f"({character})+" if is_filler else character * len(run[0])

    return "^" + re.sub(r"(.)\1*", piece, row) + "$"
