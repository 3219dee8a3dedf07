"""The debug log, which goes to the `surrogate` logger. Never give it typed text or a screen."""

import sys


def log(message: str, *arguments: object) -> None:
    """If nothing has imported `logging`, nobody is listening, and the import is saved."""
    if "logging" in sys.modules:
        import logging

        logging.getLogger("surrogate").debug(message, *arguments)


def log_traceback(error: BaseException) -> None:
    """The error's own message is left out, since it can quote typed text."""
    if "logging" in sys.modules:
        import traceback

        frames = "".join(traceback.format_tb(error.__traceback__))
        log("Traceback (most recent call last):\n%s%s", frames, type(error).__name__)
