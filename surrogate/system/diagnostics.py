"""Warnings that arise deep inside a call, and that the Client adds to the result.

The debug log, which goes to the `surrogate` logger. Never give it typed text or a screen.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def debug(message: str, *arguments: object) -> None:
    """If nothing has imported `logging`, nobody is listening, and the import is saved."""
    if "logging" in sys.modules:
        import logging

        logging.getLogger("surrogate").debug(message, *arguments)


def debug_traceback(error: BaseException) -> None:
    """The error's own message is left out, since it can quote typed text."""
    if "logging" in sys.modules:
        import traceback

        frames = "".join(traceback.format_tb(error.__traceback__))
        debug("Traceback (most recent call last):\n%s%s", frames, type(error).__name__)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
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
