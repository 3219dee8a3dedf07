"""Durations as people write them, and as listings show them."""

import math
import re

from surrogate.model.errors import BadInput

HOUR = 3600.0
_UNITS = {"ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": HOUR, "d": 24 * HOUR}


def parse(text: str, bare_unit: float = 1.0) -> float:
    """The duration in seconds. A number with no unit is multiplied by `bare_unit`."""
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+) ?([a-z]*)", text.strip().lower())
    if not match or (match[2] and match[2] not in _UNITS):
        raise BadInput(f"{text!r} is not a duration; write one like 90, 500ms, 30s, 30min, 2h, 7d")
    return float(match[1]) * _UNITS.get(match[2], bare_unit)


def seconds_of(duration: float | str) -> float:
    """The seconds in an argument of the API, which is a number or a text such as "30min"."""
    if isinstance(duration, str):
        return parse(duration)
    if not (isinstance(duration, int | float) and 0 <= duration < math.inf):
        raise BadInput(f"{duration!r} is not a duration; give 0 or more seconds")
    return duration


def exactly(seconds: float) -> str:
    """The duration in the largest unit that loses nothing, as `parse` reads it."""
    unit = next((unit for unit in ("d", "h", "min") if seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:.12g}{unit}"


def show(seconds: float) -> str:
    for unit in ("d", "h", "m"):
        if seconds >= _UNITS[unit]:
            return f"{int(seconds // _UNITS[unit])}{unit}"
    return f"{max(0, int(seconds))}s"
