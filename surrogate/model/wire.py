"""What two surrogates say over ssh: a greeting, one request, and its answers.

Each is one line of JSON. A login can print anything, so the far end's lines start with a marker.
The caller answers each of the far end's beats with an empty line.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any, TypedDict

from surrogate.model.results.base import Frozen
from surrogate.model.states import Delivery, Kind, Status
from surrogate.model.visit import BroughtPolicy, Visitor, Wait

PROTOCOL = 1
MARKER = b"surrogate-far-end "
LONGEST_REQUEST = 2 * 2**20  # JSON can spell a text in six times its bytes.
BEAT_GAP = 1.0  # The far end says this often, in seconds, that it still lives.
PATIENCE = 20.0  # Either end takes so many seconds of silence for a lost link.

_ENUMS = {"ui_hint": Kind, "status": Status, "delivery": Delivery}


class Hello(TypedDict):
    protocols: list[int]
    version: str
    program: str  # A person would run this there.
    restricted: bool  # The key gives only an agent's rights.


class Request(TypedDict):
    protocol: int
    verb: str  # This is a method of the Client.
    arguments: dict[str, object]
    id: str
    number: int  # The first request under an id has 1.
    age: float  # The first one left so many seconds ago.
    visitor: Visitor | None  # A call that only reads needs none.
    policy: BroughtPolicy | None
    waits: list[Wait]
    file: str
    work_id: str
    reason: str


def line(content: Mapping[str, object]) -> bytes:
    """orjson would refuse a name or a path that is not UTF-8."""
    return json.dumps(content, default=_plain, separators=(",", ":")).encode() + b"\n"


def parsed(data: bytes) -> dict[str, Any]:
    """It raises ValueError for anything but an object."""
    with suppress(RecursionError):
        if isinstance(content := json.loads(data), dict):
            return content
    raise ValueError("it is no JSON object")


def encoded(value: object) -> object:
    """Unlike the JSON of a result, this keeps its class and its private attributes."""
    if isinstance(value, Frozen):
        kind = f"{type(value).__module__.removeprefix('surrogate.model.')}.{type(value).__name__}"
        return {"class": kind, "of": {key: encoded(item) for key, item in vars(value).items()}}
    if isinstance(value, Mapping):
        return {"of": {key: encoded(item) for key, item in value.items()}}
    return [*map(encoded, value)] if isinstance(value, list | tuple) else value


def decoded(value: Any) -> Any:
    """Attributes that only a later release knows are left out."""
    if isinstance(value, list):
        return [*map(decoded, value)]
    if not isinstance(value, dict):
        return value
    if "class" not in value:
        return {key: decoded(item) for key, item in value["of"].items()}
    kind = _class_named(value["class"])
    values = {key: decoded(item) for key, item in value["of"].items() if key in kind._attributes}
    for key in values.keys() & _ENUMS.keys():
        with suppress(ValueError):
            values[key] = _ENUMS[key](values[key])
    return kind(**values)


def _class_named(name: str) -> type[Frozen]:
    if place := re.fullmatch(r"(page|results\.[a-z]+)\.(\w+)", name):
        found = getattr(import_module(f"surrogate.model.{place[1]}"), place[2], None)
        if isinstance(found, type) and issubclass(found, Frozen):
            return found
    raise ValueError(f"{name[:40]!r} is no kind of result")


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent to another machine")
