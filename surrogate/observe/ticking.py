"""Rows without what changes by itself: spinners, blinking bullets and clocks.

One look cannot tell `5s` on a clock from `5s` in a command. So a time counts as a clock only by the
words and signs around it, and any doubt leaves it in.
"""

import re

_PART = r"\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?|m|mins?|minutes?|h)(?![a-z])"
_TIME = rf"(?<![\w.:])(?:(?:{_PART} ?){{1,3}}|\d+:\d\d(?::\d\d)?)(?![\w:])"
# The lines of a frame stand still, so they are no marks.
_MARK = r"^\s*(?:[^\x00-\x7f\w─-╿]+|\*(?= |$)|[|/\\-](?= +[A-Z]\w+ing\b))|[⠀-⣿]"
_ACTIVITY = r"[A-Z][a-z]+ing\b"
_BEFORE_CLOCK = (
    r"(?:^|\s)[(\[]|[·•…|] ?|\.\.\. |(?:cancel|interrupt), |^"
    r"|(?<![\w-])(?i:elapsed|time|(?:wait|work|think|runn)(?:ed|ing)(?: for)?):? "
)
_AFTER_CLOCK = r" ?(?:elapsed|left|remaining)\b"
_AS_ARGUMENT = r"(?:\b(?:sleep|timeout|shutdown|at)|\s-[\w-]+)[ =]['\"]?$"


def steady(row: str) -> str:
    """For a row that may be part of what a dialog asks."""
    row = re.sub(_MARK, "", row).strip()
    if re.match(_ACTIVITY, row):
        row = row if re.match("Running|Executing", row) else re.sub(rf"{_TIME}$", "", row)
        row = re.sub(r"(?<=[a-z])\.{1,3}$|(?<=ing) [|/\\-]$", "", row)
    if row.startswith("$ ") or not re.search(r"\d", row):
        return row.rstrip()
    return re.sub(rf"({_BEFORE_CLOCK}){_TIME}|{_TIME}(?={_AFTER_CLOCK})", r"\1", row).rstrip()


def steady_above(row: str) -> str:
    """For a row above a dialog. A status there may also count tokens, or change its words."""
    clock = re.search(_TIME, row)
    if not clock or re.search(_AS_ARGUMENT, row[: clock.start()]) or row.lstrip().startswith("$ "):
        return steady(row)
    return "" if re.search(r"(?i)\besc\b", row) else steady(row[: clock.start()])


def is_restless(row: str) -> bool:
    """Whether it has a spinner or a clock, and so may not stand still from a look to a write."""
    return bool(re.search("[⠀-⣿]", row)) or steady(row) != re.sub(_MARK, "", row).strip()
