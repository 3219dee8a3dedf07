"""Reporting from deep inside a call: warnings for its result, and the debug log.

The debug log goes to the `surrogate` logger. Never give it typed text or a screen.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def debug(message: str, *arguments: object) -> None:
    """Write to the debug log. If nothing has imported `logging`, nobody can be listening."""
    if "logging" in sys.modules:
        import logging

        logging.getLogger("surrogate").debug(message, *arguments)


def debug_traceback(error: BaseException) -> None:
    """Log where an error came from, but not its message, which can quote typed text."""
    if "logging" in sys.modules:
        import traceback

        frames = "".join(traceback.format_tb(error.__traceback__))
        debug("Traceback (most recent call last):\n%s%s", frames, type(error).__name__)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield the list to which `warn` adds during this block."""
    warnings: list[str] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    """Add a warning to the result of the current call, once. Outside a call it is dropped."""
    warnings = _collected.get()
    if warnings is not None and message not in warnings:
        warnings.append(message)
