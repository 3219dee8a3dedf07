"""Turns any exception into an Error, so that a receipt can go with it."""

from typing import NoReturn

from surrogate.model.errors import BadInput, Error, Failed, Interrupted
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, sandbox


def of(settings: Settings, error: BaseException) -> Error:
    if isinstance(error, Error):
        return error
    diagnostics.debug_traceback(error)
    if isinstance(error, OSError):
        return sandbox.explained(settings, error)
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return Interrupted()
    # No path or record can hold these two, and only a caller's JSON or Python can bring them.
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        return BadInput("an argument holds half of a UTF-16 pair, which is not text")
    if isinstance(error, ValueError) and "embedded null" in str(error):
        return BadInput("an argument holds a NUL character")
    cause = f"{type(error).__name__}: {error}"
    return Failed("internal", f"a bug in surrogate ({cause}); please report it")


def raise_from(failure: Error, error: BaseException) -> NoReturn:
    """Raise the Error that stands for `error`. Its cause lets the Client tell a Ctrl-C."""
    raise failure from (error.__cause__ if failure is error else error)
