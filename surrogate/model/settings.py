"""The SURROGATE_* variables that shape delivery. They are read before anything is typed."""

import os
from typing import NamedTuple

from surrogate.model import durations
from surrogate.model.errors import BadInput, Error, Failed

LONGEST_ENTER_DELAY = 60.0
LONGEST_POSTCHECK = 0.15


class Settings(NamedTuple):
    enter_delay: float | None  # None: adaptive
    probe: bool
    postcheck: float
    always_bridge: bool
    work_id_in_label: bool
    warnings: tuple[str, ...]


def load() -> Settings:
    delay = _value("SURROGATE_TYPE_ENTER_DELAY_SECS", "adaptive")
    postcheck = _value("SURROGATE_TYPE_POSTCHECK_SECS", str(LONGEST_POSTCHECK))
    label = _choice("SURROGATE_LABEL", "on", "verbose", "off")
    ignored = "SURROGATE_LABEL=off is ignored: a message to an agent always names its sender"
    return Settings(
        enter_delay=None
        if delay == "adaptive"
        else _seconds("SURROGATE_TYPE_ENTER_DELAY_SECS", delay, "adaptive or "),
        probe=_choice("SURROGATE_TYPE_ENTER_PROBE", "on", "off") == "on",
        postcheck=_seconds("SURROGATE_TYPE_POSTCHECK_SECS", postcheck),
        always_bridge=_choice("SURROGATE_ZMX_ROUTE", "auto", "bridge") == "bridge",
        work_id_in_label=label == "verbose",
        warnings=(ignored,) if label == "off" else (),
    )


def _value(name: str, default: str) -> str:
    return os.environ.get(name, "").strip().lower() or default


def _choice(name: str, default: str, *others: str) -> str:
    value = _value(name, default)
    if value not in (default, *others):
        raise _bad(name, " or ".join((default, *others)))
    return value


def _seconds(name: str, value: str, alternative: str = "") -> float:
    error = _bad(name, f"{alternative}a number of seconds up to {LONGEST_ENTER_DELAY:g}")
    try:
        seconds = durations.parse(value)
    except BadInput:
        raise error from None
    if seconds > LONGEST_ENTER_DELAY:
        raise error
    return seconds


def _bad(name: str, expected: str) -> Error:
    return Failed("bad-variable", f"{name} is {os.environ.get(name)!r}; it must be {expected}")
