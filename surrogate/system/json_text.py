"""One small JSON value as bytes. orjson takes 13 ms to import, which pays only for many lines."""

import json
from typing import Any


def encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def object_in(data: bytes) -> dict[str, Any] | None:
    """None if the data is torn, or holds something else."""
    try:
        value = json.loads(data.decode(), parse_constant=int)  # `int` refuses NaN and Infinity.
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
