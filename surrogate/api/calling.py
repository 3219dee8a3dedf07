"""How the Client calls a verb: with a Context, and with every failure raised as an Error."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Concatenate, ParamSpec, Self, TypeVar

from surrogate.api import this_process
from surrogate.journal import pending
from surrogate.model import errors
from surrogate.model.caller import Context, Via
from surrogate.model.errors import Error
from surrogate.model.results import Result
from surrogate.model.results.session import Receipt
from surrogate.model.settings import Settings
from surrogate.system import diagnostics, polling

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=Result)


class Calling:
    def __init__(self) -> None:
        # The variables are read once. The caller is made anew for each call, since a Python
        # program can fork or change its folder.
        self._context: Callable[[], Context]
        self._context = partial(this_process.context, Via.API, this_process.settings())

    @classmethod
    def _for(cls, context: Context) -> Self:
        """For surrogate's own front ends. No public argument sets who the caller is."""
        client = cls.__new__(cls)
        client._context = lambda: context
        return client

    def _call(
        self, verb: Callable[Concatenate[Context, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        context = self._context()
        with failing_as_error(context) as warnings:
            result = verb(context, *args, **kwargs)
        return errors.checked(result._warned(warnings))

    def _act(
        self, verb: Callable[Concatenate[Context, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """For a verb that must not be repeated. Even after a Ctrl-C it says whether it acted."""
        context, result = self._context(), None
        try:
            with failing_as_error(context) as warnings:
                result = verb(context, *args, **kwargs)
            return errors.checked(result._warned(warnings))
        except (KeyboardInterrupt, SystemExit) as stop:
            if isinstance(result, Receipt) and result.id and not isinstance(stop.__cause__, Error):
                raise type(stop)(*stop.args) from errors.Interrupted.after(result)
            raise

    def _press(
        self, verb: Callable[Concatenate[Context, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """For a verb that presses keys. Even its earliest error says that nothing was typed."""
        try:
            return self._act(verb, *args, **kwargs)
        except Error as error:
            error._state_delivery()
            raise


def each_of(context: Context, stream: Iterator[T]) -> Iterator[T]:
    """What its reader raises is no failure of surrogate's."""
    while True:
        with failing_as_error(context):
            if (item := next(stream, None)) is None:
                return
        yield item


def _close_state_folder(settings: Settings) -> None:
    """Make the state folder private. Earlier releases could leave its mode to the umask."""
    with suppress(OSError):
        if (mode := settings.state_dir.stat().st_mode) & 0o077:
            settings.state_dir.chmod(mode & 0o700)


def _revive_couriers(settings: Settings) -> None:
    """A call of any kind does this. With no queue, it costs one system call."""
    with suppress(OSError):
        if os.listdir(settings.queue_dir):
            from surrogate.queue import supervisor

            supervisor.revive(settings)


@contextmanager
def failing_as_error(context: Context) -> Iterator[list[str]]:
    """It gives the list in which the call's warnings are collected."""
    with (
        diagnostics.collected_warnings() as warnings,
        polling.cancelled_by(context.caller.check_cancelled),
    ):
        try:
            _close_state_folder(context.settings)
            _revive_couriers(context.settings)
            pending.redact_ended(context.settings)
            yield warnings
        except Exception as cause:
            from surrogate.system import failures

            error = failures.of(context.settings, cause)
            error._known = error._known._warned(warnings)
            # `except surrogate.Error` must not swallow a Ctrl-C or an exit. Each keeps the receipt.
            if stop := error._stop:
                raise type(stop)(*stop.args) from error
            if error is cause:
                raise
            raise error from cause
