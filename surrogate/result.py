"""What a command gives back, well or badly. The command line and MCP render the same thing."""

import shlex
from collections.abc import Mapping, Sequence
from enum import IntEnum
from types import MappingProxyType
from typing import Any, NamedTuple

SCHEMA = "surrogate.v1"


class Exit(IntEnum):
    DONE = 0
    ERROR = 1
    USAGE = 2
    TIMEOUT = 3
    REFUSED = 4
    UNCONFIRMED = 5
    ENDED = 6
    WAITING = 7
    RUN_UNFINISHED = 124
    RUN_FAILED = 125


class Problem(NamedTuple):
    code: str
    message: str


class Result(NamedTuple):
    text: str = ""  # for stdout
    fields: Mapping[str, Any] = MappingProxyType({})  # the same, for JSON
    exit: int = Exit.DONE
    error: Problem | None = None
    next: Sequence[str] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()  # for stderr; JSON has their content in `fields`

    def adding(self, **fields: Any) -> "Result":
        """This result, with those of the fields that it lacks."""
        return self._replace(fields={**fields, **self.fields})

    def warning(self, warnings: Sequence[str]) -> "Result":
        """This result, with these warnings before its own."""
        return self._replace(warnings=[*warnings, *self.warnings]) if warnings else self

    def as_json(self) -> dict[str, Any]:
        body = {"schema": SCHEMA, "ok": self.exit == Exit.DONE, **self.fields}
        if self.error:
            body["error"] = self.error._asdict()
        if self.warnings:
            body["warnings"] = list(self.warnings)
        return {**body, "next": list(self.next)}


class Failure(Exception):
    """An expected failure: a cause for people, a code for programs, and a way forward."""

    def __init__(
        self, code: str, message: str, exit: int = Exit.ERROR, next: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.exit, self.next = code, message, exit, next
        self.fields: dict[str, Any] = {}

    def result(self) -> Result:
        return Result("", self.fields, self.exit, Problem(self.code, self.message), self.next)


class BadInput(Failure):
    def __init__(self, message: str, code: str = "usage") -> None:
        super().__init__(code, message, Exit.USAGE)


class Refusal(Failure):
    """A guard said no."""

    def __init__(self, code: str, message: str, *next: str) -> None:
        super().__init__(code, message, Exit.REFUSED, next)


class NotSent(Failure):
    """A write failed before any byte of it left."""


class Changed(NotSent):
    """The session no longer showed what the last look saw, so the host wrote nothing."""

    CODE = "changed"

    def __init__(self) -> None:
        super().__init__(self.CODE, "the session changed between the look and the write")


class Cancelled(Refusal):
    def __init__(self) -> None:
        super().__init__("cancelled", "the caller cancelled this call")


class Ended(NotSent):
    def __init__(self, name: str) -> None:
        super().__init__("ended", f"{name} has ended", Exit.ENDED, [command("list")])


def command(*words: str) -> str:
    """A surrogate command for `next`, quoted for a shell."""
    return shlex.join(("surrogate", *words))
