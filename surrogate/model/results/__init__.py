"""What the verbs give back, and what all results share. Text and JSON are both made from these.

Results are no dataclasses. The JSON must tell a key that is null from one that does not apply, and
a frozen dataclass takes long enough to build that some eighty would slow every command.
"""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, dataclass_transform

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
    TURN_FAILED = 8


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Frozen:
    """A frozen record whose attributes are the keys of its JSON.

    It knows which attributes were set, and the JSON leaves out the rest. An attribute that starts
    with an underscore is for surrogate's own front ends, and is no part of the JSON.
    """

    _attributes: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        inherited = (base._attributes for base in cls.__bases__ if issubclass(base, Frozen))
        cls._attributes = frozenset(cls.__annotations__).union(*inherited)

    def __init__(self, /, **values: Any) -> None:
        if unknown := values.keys() - self._attributes:
            raise TypeError(f"{type(self).__name__} has no attribute {min(unknown)!r}")
        vars(self).update({key: tuple(v) if type(v) is list else v for key, v in values.items()})

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the command line prints with --json."""
        return {key: _plain(value) for key, value in vars(self).items() if key[0] != "_"}

    @classmethod
    def _of(cls, other: "Frozen", /, **changes: Any) -> Self:
        """A record of this class, with the values of another."""
        return cls(**{**vars(other), **changes})

    @classmethod
    def _shared_by(cls, other: "Frozen") -> dict[str, Any]:
        """Those values of another record that this class has too."""
        return {key: value for key, value in vars(other).items() if key in cls._attributes}

    def _replace(self, /, **changes: Any) -> Self:
        return self._of(self, **changes)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        """Hash only the texts, since values such as tags cannot be hashed."""
        return hash(frozenset(value for value in vars(self).values() if isinstance(value, str)))

    def __repr__(self) -> str:
        shown = (f"{key}={value!r}" for key, value in vars(self).items() if key[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _refuse_change(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a result is frozen, so {name!r} cannot be changed")

    if not TYPE_CHECKING:  # A type checker would take `__setattr__` as leave to set any name.
        __setattr__ = __delattr__ = _refuse_change


class Problem(Frozen):
    code: str
    message: str
    # Only `turn-failed` has these: whether its cause passes, and the reset that the agent named.
    retryable: bool = False
    retry_at: str | None = None
    _exit: int = Exit.ERROR


class Result(Frozen):
    """What every verb gives back. `next` holds shell commands that run as they stand."""

    schema: str = SCHEMA
    ok: bool = True
    error: Problem | None = None
    warnings: Sequence[str] = ()
    next: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        body = {"schema": self.schema, "ok": self.ok, **super().to_dict()}
        if not self.warnings:
            body.pop("warnings", None)
        return {**body, "next": list(self.next)}

    @property
    def _exit(self) -> int:
        return self.error._exit if self.error else Exit.DONE

    def _failed(self, exit: int, code: str, message: str, *next: str, **more: object) -> Self:
        """A copy with this error. `more` are other attributes of its Problem."""
        more = {"retryable": False, **more} if exit == Exit.TURN_FAILED else more
        error = Problem._of(Problem(code=code, message=message, _exit=exit), **more)
        return self._replace(ok=False, error=error, next=next)

    def _warned(self, warnings: Sequence[str]) -> Self:
        """A copy with these warnings before its own."""
        return self._replace(warnings=[*warnings, *self.warnings]) if warnings else self


def _plain(value: Any) -> Any:
    if isinstance(value, Frozen):
        return value.to_dict()
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.value if isinstance(value, StrEnum) else value
