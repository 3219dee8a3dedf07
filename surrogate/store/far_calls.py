"""What the far end has done under an id, for when its caller has to ask again.

A call's file has one JSON object a line: the number of each request, each record that was logged,
and the result. It is only ever appended to, and whoever runs the call holds its lock.
"""

import math
import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from surrogate import store
from surrogate.gateway import idempotency
from surrogate.model import text, wire
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.system import locks, paths

VERSION = 1


class FarCall:
    def __init__(self, settings: Settings, machine: str, record_id: str) -> None:
        folder = settings.state_dir / "calls"
        paths.make_folder(folder)
        self._file = folder / f"{text.digest(machine):x}-{record_id}.jsonl"
        with suppress(FileNotFoundError):
            _entries(self._file)  # Nothing may be added to a file of a later format.
        if store.is_due_for_sweep(folder):
            _expire(folder)

    def note(self, kind: str, value: object) -> None:
        """Each line starts afresh, so one that a crash has torn spoils no other."""
        with open(os.open(self._file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
            file.write(b"\n" + wire.line({"v": VERSION, kind: value}))

    def noted(self, kind: str) -> list[Any]:
        return [entry[kind] for entry in _entries(self._file) if kind in entry]

    def held(self) -> AbstractContextManager[None]:
        """It waits for as long as an earlier request runs, or its own caller stays."""
        return locks.held(self._file, math.inf)


def _entries(file: Path) -> list[Mapping[str, Any]]:
    entries: list[Mapping[str, Any]] = []
    for line in file.read_bytes().splitlines():
        with suppress(ValueError):
            entries += [wire.parsed(line)] if line else []
    for entry in entries:
        store.check_format(file, entry)
    return entries


def _expire(folder: Path) -> None:
    def is_old(file: Path) -> bool:
        return time.time() - file.stat().st_mtime > idempotency.KEPT_FOR

    for file in folder.glob("*.jsonl"):
        with suppress(OSError, Error):
            if is_old(file):
                with locks.held(file, timeout=0):
                    _entries(file)  # This raises for a later format.
                    if is_old(file):  # A request may have come just before the lock.
                        file.unlink()
