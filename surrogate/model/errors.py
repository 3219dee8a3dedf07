"""The one tree of errors. Each exit code has a class."""

import shlex
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from surrogate.model.result import Exit, Problem, Result


class Error(Exception):
    """An expected failure: a cause for people, a code for programs, and a way forward."""

    exit: ClassVar[int] = Exit.ERROR

    def __init__(self, code: str, message: str, next: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.code, self.message, self.next = code, message, next
        self.fields: dict[str, Any] = {}
        self.status = self.exit

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        """For pickle, which would call a subclass's constructor with the wrong arguments."""
        return type(self)._blank, (), vars(self)

    @classmethod
    def _blank(cls) -> Self:
        return cls.__new__(cls)

    def result(self) -> Result:
        return Result("", self.fields, self.status, Problem(self.code, self.message), self.next)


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


class NotSent(Failed):
    """A write failed before any byte of it left."""


class Changed(NotSent):
    """The session no longer showed what the last look saw, so the host wrote nothing."""

    CODE = "changed"

    def __init__(self) -> None:
        super().__init__(self.CODE, "the session changed between the look and the write")


class Cancelled(Refused):
    def __init__(self) -> None:
        super().__init__("cancelled", "the caller cancelled this call")


class Interrupted(Failed):
    """Ctrl-C. It has the exit code that a shell gives after SIGINT."""

    exit = 130

    def __init__(self) -> None:
        super().__init__("interrupted", "surrogate was interrupted")


def command(*words: str) -> str:
    """A surrogate command for `next`, quoted for a shell."""
    return shlex.join(("surrogate", *words))
