"""What a command gives back, well or badly. The command line and MCP render the same thing."""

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
