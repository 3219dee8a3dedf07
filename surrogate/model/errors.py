"""The one tree of errors. Each exit code has a class.

Error
  Failed            1
    NotSent             no byte of a write left
      Changed           because the screen was no longer what the last look saw
    Interrupted     130
  BadInput          2
  TimedOut          3
  Refused           4
    Undecided           a guard could not judge
      LaterFormat
    Cancelled
  Unconfirmed       5
  Ended             6
  Waiting           7
  TurnFailed        8
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self, TypeVar

from surrogate.model.results import Exit, Result
from surrogate.model.results.session import Attempt, Receipt
from surrogate.model.states import Delivery

R = TypeVar("R", bound=Result)


class Error(Exception):
    """An expected failure.

    Attributes:
        code: The cause, for programs.
        message: The cause, for people.
        next: What to do next, as shell commands that run as they stand.
    """

    exit: ClassVar[int] = Exit.ERROR

    def __init__(self, code: str, message: str, next: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.code, self.message = code, message
        self.next: Sequence[str] = tuple(next)
        self._known: Result = Attempt()

    @property
    def id(self) -> str | None:
        """The action's record in the audit log, or None if none was written."""
        return getattr(self._known, "id", None)

    @property
    def delivery(self) -> Delivery:
        """How much was typed. A call that types is safe to repeat only if this is `none`."""
        return Delivery(getattr(self._known, "delivery", Delivery.NONE))

    @property
    def result(self) -> Result:
        """All that is known, such as the output that a command gave before a timeout."""
        told = vars(self._known.error) if self._known.error else {}
        retry = {key: value for key, value in told.items() if key in ("retryable", "retry_at")}
        return self._known._failed(self.exit, self.code, self.message, *self.next, **retry)

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the command line prints with --json."""
        return self.result.to_dict()

    @property
    def _stop(self) -> KeyboardInterrupt | SystemExit | None:
        """The Ctrl-C or exit that caused this error, if one did."""
        cause = self.__cause__
        return cause if isinstance(cause, KeyboardInterrupt | SystemExit) else None

    def _state_delivery(self) -> None:
        """Put `id` and `delivery` into the JSON, even if they are still null and `none`."""
        if isinstance(self._known, Attempt):
            self._known = self._known._replace(id=self.id, delivery=self.delivery)

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        """Let pickle skip the constructor, whose arguments differ between subclasses."""
        return type(self)._blank, (), vars(self)

    @classmethod
    def _blank(cls) -> Self:
        return cls.__new__(cls)


class Failed(Error):
    """Exit 1: anything that has no class of its own, such as an unknown session."""


class BadInput(Error):
    """Exit 2: the arguments or the text cannot be used."""

    exit = Exit.USAGE

    def __init__(self, message: str, code: str = "usage") -> None:
        super().__init__(code, message)


class TimedOut(Error):
    """Exit 3: a wait ran out of time. Whatever it waited for goes on."""

    exit = Exit.TIMEOUT


class Refused(Error):
    """Exit 4: a guard said no, and nothing was typed."""

    exit = Exit.REFUSED

    def __init__(self, code: str, message: str, *next: str) -> None:
        super().__init__(code, message, next)


class Unconfirmed(Error):
    """Exit 5: the text was typed, but not seen to be submitted. Do not type it again."""

    exit = Exit.UNCONFIRMED


class Ended(Error):
    """Exit 6: the session, or the agent in it, has ended."""

    exit = Exit.ENDED

    def __init__(self, name: str) -> None:
        super().__init__("ended", f"{name} has ended", [command("list")])


class Waiting(Error):
    """Exit 7: a wait met something that needs an answer. A caller gets this as a result."""

    exit = Exit.WAITING


class TurnFailed(Error):
    """Exit 8: the agent's turn ended in an error, or it rejected the message. It says why."""

    exit = Exit.TURN_FAILED

    @property
    def retryable(self) -> bool:
        """Whether the cause passes by itself, as a usage limit or an outage does."""
        return bool(self._known.error and self._known.error.retryable)

    @property
    def retry_at(self) -> str | None:
        """When the limit is reset, in ISO 8601, if the agent has named that time."""
        return self._known.error.retry_at if self._known.error else None


class NotSent(Failed):
    """A write failed before any byte of it left."""


class Changed(NotSent):
    """The session no longer showed what the last look saw, so the host wrote nothing."""

    CODE = "changed"

    def __init__(self) -> None:
        super().__init__(self.CODE, "the session changed between the look and the write")


class Undecided(Refused):
    """A guard could not judge, as with a broken policy. That refuses, until it is mended."""


class LaterFormat(Undecided):
    """A file is from a later release, so it is neither understood nor changed."""

    def __init__(self, file: object, version: int) -> None:
        message = (
            f"{file} has format {version}, from a later release of surrogate, and is left as it "
            "is; upgrade surrogate, or move the file away"
        )
        super().__init__("later-format", message, command("--version"))
        self.version = version


class Cancelled(Refused):
    CODE = "cancelled"

    def __init__(self) -> None:
        super().__init__(self.CODE, "the caller cancelled this call")


class Interrupted(Failed):
    """Ctrl-C, or a signal handler's exit. It has the exit code that a shell gives after SIGINT."""

    exit = 130

    def __init__(self) -> None:
        super().__init__("interrupted", "surrogate was interrupted")

    @classmethod
    def after(cls, receipt: Receipt) -> Self:
        """The error for a Ctrl-C that came when the verb had already returned this receipt."""
        error = cls()
        error._known = Attempt(**Attempt._shared_by(receipt._replace(warnings=())))
        error.message += f" after it had acted, so do not repeat the call (id={error.id})"
        return error


@contextmanager
def after_first_byte() -> Iterator[None]:
    """Keep a host's failures in this block from claiming that nothing was sent."""
    try:
        yield
    except (NotSent, Ended) as error:
        raise Failed(error.code, error.message, error.next) from None


def checked(result: R) -> R:
    """Return the result, or raise the error that it holds. A wait that met a question is none."""
    kinds = (Failed, BadInput, TimedOut, Refused, Unconfirmed, Ended, TurnFailed)
    classes = {kind.exit: kind for kind in kinds}
    if result.error is None or result._exit == Exit.WAITING:
        return result
    error = classes.get(result._exit, Failed)._blank()
    Error.__init__(error, result.error.code, result.error.message, result.next)
    error._known = result
    raise error


def command(*words: str) -> str:
    """A surrogate command for `next`, quoted for a shell."""
    return shlex.join(("surrogate", *words))
