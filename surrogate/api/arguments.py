"""Checks on a Python caller's arguments, for the slips that no type checker catches."""

from collections.abc import Sequence
from typing import TypeVar

from surrogate.model.errors import BadInput

Count = TypeVar("Count", int, int | None)


def words(given: str | Sequence[str]) -> list[str]:
    """A str is a sequence too, but `send(session, "Enter")` must not type five letters."""
    return [given] if isinstance(given, str) else list(given)


def count(given: Count, name: str, least: int = 1) -> Count:
    if given is not None and not (isinstance(given, int) and given >= least):
        raise BadInput(f"{name} must be a whole number, {least} or more")
    return given
