"""Reading a small JSON file that a crash or an editor may have damaged."""

from collections.abc import Mapping
from pathlib import Path
from types import UnionType

from surrogate.system.jsonl import Record, parsed


def read(file: Path, shape: Mapping[str, type | UnionType]) -> Record | None:
    """These keys of the file's object, or None unless it can be read and has each with its type."""
    try:
        found = parsed(file.read_bytes()) or {}
    except OSError:
        return None
    whole = all(key in found and isinstance(found[key], kind) for key, kind in shape.items())
    return {key: found[key] for key in shape} if whole else None
