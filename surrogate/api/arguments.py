"""Checks on a Python caller's arguments, for the slips that no type checker catches."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeVar

from surrogate.model.errors import BadInput

Machines = str | Sequence[str] | None
Count = TypeVar("Count", int, int | None)


def words(given: str | Sequence[str]) -> list[str]:
    """One word or several, as a list. `send(session, "Enter")` must not type five letters."""
    found = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(word, str | os.PathLike) for word in found):
        raise BadInput("each word in a list must be a str")
    return [os.fspath(word) for word in found]


def machines(given: Machines) -> list[str]:
    """The machines' names. An empty one, as from an unset variable, must not mean this machine."""
    return [] if given is None else words(given)


def check_one_place(session: str | None, machine: Machines) -> None:
    if session is not None and machines(machine):
        raise BadInput("give a session or --machine, but not both; S@MACHINE names one there")


def count(given: Count, name: str, least: int = 1) -> Count:
    if given is not None and not (isinstance(given, int) and given >= least):
        raise BadInput(f"{name} must be a whole number, {least} or more")
    return given
