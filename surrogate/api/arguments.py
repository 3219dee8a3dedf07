"""Checks on a Python caller's arguments, for the slips that no type checker catches."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from surrogate.model.errors import BadInput

Machines = str | Sequence[str] | None
T = TypeVar("T")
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


def is_by_tags(session: object, tags: Mapping[str, str] | None) -> bool:
    """Whether a call goes by `tags`. With no session, empty ones must not come to mean all."""
    if tags is None or (session and not tags):
        return False
    if not isinstance(tags, Mapping) or not all(
        isinstance(x, str) for x in (*tags, *tags.values())
    ):
        raise BadInput("tags are a mapping from str to str")
    if session or not tags:
        raise BadInput("name a session or give --tag K=V, but not both" if tags else "give a tag")
    return True


def named(session: T | None, machine: Machines) -> T:
    """The session of a call that has no tags."""
    if session is None:
        raise BadInput("name a session, or give --tag K=V")
    if machines(machine):
        raise BadInput("--machine goes with --tag; S@MACHINE names one session there")
    return session


def count(given: Count, name: str, least: int = 1) -> Count:
    if given is not None and not (isinstance(given, int) and given >= least):
        raise BadInput(f"{name} must be a whole number, {least} or more")
    return given
