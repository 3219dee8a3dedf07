"""The JSON that the page gets."""

import json
from typing import Any

from starlette.responses import Response

from surrogate.model.text import legible


def encoded(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def with_encoded(values: dict[str, Any], ready: dict[str, bytes]) -> bytes:
    """One object of both. The values in `ready` are JSON already."""
    members = {name: encoded(value) for name, value in values.items()} | ready
    return b"{%s}" % b",".join(encoded(name) + b":" + value for name, value in members.items())


def visible(value: Any) -> Any:
    """With invisible characters spelled out, since a bidi mark could reorder a command."""
    if isinstance(value, dict):
        return {visible(key): visible(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [visible(item) for item in value]
    return legible(value) if isinstance(value, str) else value


def reply(value: object, status: int = 200) -> Response:
    return Response(encoded(visible(value)), status, media_type="application/json")


class Rejection(Exception):
    """A request that goes no further than the server."""

    def __init__(self, status: int, code: str, message: str) -> None:
        error = {"code": code, "message": message}
        self.response = reply({"ok": False, "error": error, "delivery": "none"}, status)
