"""Warnings that arise deep inside a call, and that the Client adds to the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


@contextmanager
def collected() -> Iterator[list[str]]:
    warnings: list[str] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    warnings = _collected.get()
    if warnings is not None and message not in warnings:
        warnings.append(message)
