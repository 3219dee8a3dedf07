"""`Struct` is `typing.NamedTuple`, but quicker to define.

NamedTuple compiles a constructor for each class. A command defines some 25, which would take a
twentieth of its time.
"""

from collections.abc import Iterable
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Self

__all__ = ["Struct"]

if TYPE_CHECKING:
    from typing import NamedTuple as Struct
else:

    class Struct(tuple):
        def __init_subclass__(cls) -> None:
            if Struct not in cls.__bases__:  # A further subclass keeps its parent's fields.
                return
            cls._fields = cls.__match_args__ = tuple(cls.__annotations__)
            cls._defaults = {name: vars(cls)[name] for name in cls._fields if name in vars(cls)}
            cls._places = {name: index for index, name in enumerate(cls._fields)}
            for name, index in cls._places.items():
                setattr(cls, name, property(itemgetter(index)))

        def __new__(cls, /, *values: Any, **named: Any) -> Self:
            if not named and len(values) == len(cls._fields):
                return tuple.__new__(cls, values)
            try:
                rest = [
                    named.pop(name) if name in named else cls._defaults[name]
                    for name in cls._fields[len(values) :]
                ]
            except KeyError as missing:
                raise TypeError(f"{cls.__name__} needs a value for {missing}") from None
            if named or len(values) > len(cls._fields):
                raise TypeError(f"{cls.__name__} has no place for {min(named, default='a value')}")
            return tuple.__new__(cls, (*values, *rest))

        @classmethod
        def _make(cls, values: Iterable[Any]) -> Self:
            return cls(*values)

        def _asdict(self) -> dict[str, Any]:
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, /, **changes: Any) -> Self:
            values = list(self)
            try:
                for name, value in changes.items():
                    values[self._places[name]] = value
            except KeyError as name:
                raise TypeError(f"{type(self).__name__} has no place for {name}") from None
            return tuple.__new__(type(self), values)

        def __getnewargs__(self) -> tuple[Any, ...]:
            """For pickle and copy, which would pass all the values as one."""
            return tuple(self)

        def __repr__(self) -> str:
            shown = (f"{name}={value!r}" for name, value in self._asdict().items())
            return f"{type(self).__name__}({', '.join(shown)})"
