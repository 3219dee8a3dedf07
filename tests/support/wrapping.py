"""Screens with a command on them, laid out as the terminal and each real agent's dialog do it.

tests/agents/test_real_secrets.py holds these layouts to the real agents.
"""

import re

from surrogate.model.screen import Modes, Screen

SELECTED, PLAIN = "\x1b[7m", "\x1b[0m"


def _cut(line, room):
    return [line[n : n + room] for n in range(0, len(line), room)] or [""]


def _by_words(line, room, word=r"\S+ *", keeps_spaces=False):
    """A word that is longer than a row starts on a row of its own."""
    rows = [""]
    for each in re.findall(word, line):
        if rows[-1] and len(rows[-1] + (each if keeps_spaces else each.rstrip())) > room:
            rows.append("")
        *full, rest = _cut(rows.pop() + each.rstrip(), room)
        rows += [*full, rest + each[len(each.rstrip()) :]]
    return [row.rstrip() for row in rows]


def _as_claude(line, room):
    """It keeps the space at a break, and starts a long word at once unless that costs a row."""
    rows = [""]
    for word in re.findall(r" ?\S+", line):
        whole, alone = _cut(rows[-1] + word, room), _cut(word, room)
        is_long = len(word) > room and len(whole) <= len(alone)
        rows[-1:] = whole if len(whole) == 1 or is_long or not rows[-1] else [rows[-1], *alone]
    return rows


def command_rows(program, command, width):
    """The rows of the command alone, without their frame."""
    if program == "opencode":  # It also breaks after punctuation, and may have a side panel.
        room, word = width - 10 - 42 * (width > 120), r"[^\s/.-]*[/.-] *|[^\s/.-]+ *"
        return [row for line in f"$ {command}".split("\n") for row in _by_words(line, room, word)]
    wrap, room, text = {
        "terminal": (_cut, width, f"$ {command}"),
        "claude": (_as_claude, width - 4, command),
        "codex": (_by_words, width - 4, f"$ {command}"),
        "gemini": (_by_words, width - 10, command),
        "pi": (_by_words, width - 2, f"Run {command}?"),
    }[program]
    return [row for line in text.split("\n") for row in wrap(line, room)]


def screen(program, command, width, hidden_above=0, hidden_below=0):
    """So many rows of the command can be out of sight, in the way that this program hides them."""
    rows = command_rows(program, command, width)
    rows = rows[hidden_above : len(rows) - hidden_below]
    drawn = _FRAMES[program](rows, command.partition("\n")[0], width, hidden_above, hidden_below)
    modes = Modes(alternate=program not in ("terminal", "gemini"), cursor_visible=False)
    cursor = len(drawn[-1]), len(drawn) - 1
    return Screen(drawn, cursor, width, modes, top=hidden_above * (program == "terminal"))


def _terminal(rows, first_line, width, above, below):
    return rows


def _claude(rows, first_line, width, above, below):
    top = [] if above else ["─" * width, " Bash command", "╌" * width]
    end = ["╌" * width, " Do you want to proceed?", " ❯ 1. Yes", "   2. No", ""]
    return [*top, *(f" │ {row}" for row in rows), *end, " tab to amend · esc to cancel"]


def _codex(rows, first_line, width, above, below):
    top = [f"    ▸ Running {first_line}"[:width], "", "", "  Would you like to run it?", ""]
    rows = [*rows, *[f"[… {below} lines] ^a view all"] * bool(below)]
    label = _by_words(f"Yes, for commands that start with `{first_line}` (p)", width - 5)
    lasting = [f"  2. {label[0]}", *(f"     {row}" for row in label[1:])] * (not below)
    end = ["", "› 1. Yes, proceed (y)", *lasting, f"  {2 + bool(lasting)}. No (esc)", ""]
    return [*top, *(f"  {row}" for row in rows), *end, "  Press enter to confirm"]


def _gemini(rows, first_line, width, above, below):
    def framed(rows, width):
        inside = (f"│ {row.ljust(width - 4)} │" for row in rows)
        return [f"╭{'─' * (width - 2)}╮", *inside, f"╰{'─' * (width - 2)}╯"]

    rows = [*[f"... first {above} lines hidden"] * bool(above), *rows]
    title = f"? Shell {first_line}"
    title = title if len(title) < width - 4 else title[: width - 5] + "…"
    end = ["Allow execution of [Shell]?", "", "● 1. Allow once", "  2. No (esc)"]
    return framed([title, *framed(rows, width - 4), *end], width)


def _opencode(rows, first_line, width, above, below):
    rows = [
        "",
        "△ Permission required",
        "  # Shell command",
        "",
        *rows,
        *[""] * 9 * bool(below),
        "",
    ]
    drawn = [f"  ┃  {row}" for row in rows]
    if width > 120:
        drawn = [f"{row.ljust(width - 40)}a side panel" for row in drawn]
    return [*drawn, f"  ┃  {SELECTED} Allow once {PLAIN}  Reject", "  ┃"]


def _pi(rows, first_line, width, above, below):
    end = ["", " → Yes", "   No", "", " ↑↓ navigate  enter select", "", "─" * width]
    return [*["─" * width, ""] * (not above), *(f" {row}" for row in rows), *end]


_FRAMES = {
    "terminal": _terminal,
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "pi": _pi,
}
PROGRAMS = tuple(_FRAMES)
