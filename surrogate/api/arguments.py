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


def choice(given: int | str | Sequence[int] | None) -> int | str | None:
    """A choice as the verb takes it, with several numbers as "1,3"."""
    if given is None or isinstance(given, int | str):
        return given
    if not (isinstance(given, list | tuple | range) and all(type(n) is int for n in given)):
        raise BadInput("several choices must be a list of their numbers")
    return ",".join(map(str, given)) or None


def check_one_place(session: str | None, machine: Machines) -> None:
    if session is not None and machines(machine):
        raise BadInput("give a session or --machine, but not both; S@MACHINE names one there")


def count(given: Count, name: str, least: int = 1) -> Count:
    if given is not None and not (isinstance(given, int) and given >= least):
        raise BadInput(f"{name} must be a whole number, {least} or more")
    return given
