"""Whether a value from JSON has the shape that a type annotation describes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

Check = Callable[[Any], bool]


def fits(value: Any, shape: Any) -> bool:
    """Keys that `shape` lacks are let through: a later release may have written them."""
    return _check_for(shape)(value)


@cache
def _check_for(shape: Any) -> Check:
    """Taking a type apart is slow, so it is done once, and only for the keys that a value has."""
    if is_typeddict(shape):
        return _for_fields(get_type_hints(shape), shape.__required_keys__)
    kind, inner = get_origin(shape) or shape, get_args(shape)
    if kind in (Union, UnionType):
        return lambda value: any(fits(value, option) for option in inner)
    if kind is Literal:
        return lambda value: value in inner
    if kind in (list, Sequence):
        return lambda value: isinstance(value, list) and all(map(_check_for(inner[0]), value))
    if kind in (dict, Mapping):
        each = _check_for(inner[1])
        return lambda value: isinstance(value, dict) and all(map(each, value.values()))
    if issubclass(kind, tuple):
        return _for_struct([*get_type_hints(kind).values()])
    return lambda value: isinstance(value, (int, float) if kind is float else kind)


def _for_fields(fields: dict[str, Any], required: frozenset[str]) -> Check:
    return lambda value: (
        isinstance(value, dict)
        and required <= value.keys()
        and all(fits(item, fields[key]) for key, item in value.items() if key in fields)
    )


def _for_struct(fields: list[Any]) -> Check:
    """JSON has a named tuple as the list of its fields."""
    return lambda value: (
        isinstance(value, list) and len(value) == len(fields) and all(map(fits, value, fields))
    )
