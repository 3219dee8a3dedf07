"""Reads which branch a git checkout is on from its files, since a process for each would be slow.

A repository keeps HEAD in a file of that name, or else in a stack of reftables. Their format is in
Documentation/technical/reftable.adoc of git's source.
"""

import io
import os
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 64 * 1024  # HEAD sorts near the start of a table.

_BRANCHES = b"refs/heads/"
_IN_REFTABLES = b"refs/heads/.invalid"  # The file HEAD then points to this.
_SYMBOLIC = 3  # A reftable's lower types of value are their number of object ids.


def branch(root: str) -> str | None:
    """The checkout's branch. None if its HEAD is detached, or cannot be read."""
    with suppress(OSError, ValueError, IndexError):
        folder = Path(root, ".git")
        if folder.is_file():  # A worktree or a submodule links to its folder.
            folder = Path(root, os.fsdecode(_start_of(folder).removeprefix(b"gitdir:").strip()))
        head = _start_of(folder / "HEAD").removeprefix(b"ref:").strip()
        if head == _IN_REFTABLES:
            head = _head_in_stack(folder / "reftable")
        if head.startswith(_BRANCHES):
            return head.removeprefix(_BRANCHES).decode(errors="replace")
    return None


def _start_of(file: Path) -> bytes:
    """The file's first bytes. A named pipe in its place must not hang a listing."""
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as opened:
        return opened.read(MOST_BYTES) or b""


def _head_in_stack(folder: Path) -> bytes:
    """What the newest table that has HEAD points it to."""
    names = reversed(_start_of(folder / "tables.list").split())
    heads = (_head_in_table(_start_of(folder / os.fsdecode(name))) for name in names)
    return next((head for head in heads if head is not None), b"")


def _head_in_table(table: bytes) -> bytes | None:
    """The ref that HEAD points to, b"" if it points to none, or None if the table lacks it."""
    start = {b"REFT\1": 24, b"REFT\2": 28}.get(table[:5])
    if not start:
        raise ValueError("it is no reftable of a known version")
    if table[start : start + 1] != b"r":
        return None  # It holds only logs.
    id_bytes = 32 if table[24:start] == b"s256" else 20
    block = table[: int.from_bytes(table[start + 1 : start + 4])]
    restarts = int.from_bytes(block[-2:])
    records, name = io.BytesIO(block[start + 4 : -2 - 3 * restarts]), b""
    while name < b"HEAD" and records.tell() < len(records.getbuffer()):
        shared, (own, kind) = _varint(records), divmod(_varint(records), 8)
        name = name[:shared] + records.read(own)
        _varint(records)  # This is the number of its update.
        value = records.read(_varint(records) if kind == _SYMBOLIC else kind * id_bytes)
        if name == b"HEAD":
            return value if kind == _SYMBOLIC else b""
    return None


def _varint(source: io.BytesIO) -> int:
    value = -1
    for _ in range(8):
        byte = source.read(1)[0]
        value = (value + 1) << 7 | byte & 0x7F
        if byte < 0x80:
            return value
    raise ValueError("a number is too large")
