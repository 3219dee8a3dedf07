"""What the commands share: the Client that they call, and the form of what they give back."""

import os
import signal
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from surrogate.api import this_process
from surrogate.api.client import Client
from surrogate.model.caller import Via
from surrogate.model.errors import Error
from surrogate.model.results import Exit, Result

R = TypeVar("R", bound=Result)

_json = False


class Shown(NamedTuple):
    """A result, with the text that was made from it."""

    result: Result | None = None  # With none, nothing is printed.
    text: str = ""  # This goes to stdout.
    notes: Sequence[str] = ()  # These go to stderr. JSON leaves them out.
    exit: int | None = None  # This outranks the result's own exit code.

    def warned(self, warning: str) -> "Shown":
        return self._replace(result=self.result and self.result._warned([warning]))


def client() -> Client:
    return Client._for(this_process.context(Via.CLI, this_process.settings()))


def outcome_of(verb: Callable[..., Shown | None], values: dict[str, Any]) -> Shown | None:
    """After a Ctrl-C, the receipt must still be shown."""
    try:
        return verb(**values)
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt.__cause__, Error):
            return Shown(interrupt.__cause__.result)
        return Shown(exit=128 + signal.SIGINT)
    except BrokenPipeError:  # The reader of a stream has gone.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The last flush would fail again.
        return Shown(exit=Exit.ERROR)


def kept(kind: type[R], call: Callable[[], R]) -> R:
    """The call's result, also if it failed with one of this kind. That has something to show."""
    try:
        return call()
    except Error as error:
        if isinstance(result := error.result, kind):
            return result
        raise


def wants_json() -> bool:
    return _json


def choose_json(chosen: bool) -> None:
    global _json
    _json = chosen
