"""What the far end has done under an id, for when its caller has to ask again.

A call's file has one JSON object a line: the number of each request, each record that was logged,
and the result. It is only ever appended to, and whoever runs the call holds its lock.
"""

import fcntl
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from surrogate.model import text, wire
from surrogate.model.settings import Settings
from surrogate.store import call_keys, state_files
from surrogate.system import polling

VERSION = 1
RETRY_GAP = 0.01


class FarCall:
    def __init__(self, settings: Settings, machine: str, record_id: str) -> None:
        folder = settings.state_dir / "calls"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file = folder / f"{text.digest(machine):x}-{record_id}.jsonl"
        if state_files.is_due_for_sweep(folder):
            _expire(folder)

    def note(self, kind: str, value: object) -> None:
        """Each line starts afresh, so one that a crash has torn spoils no other."""
        with open(self._opened(), "ab") as file:
            file.write(b"\n" + wire.line({"v": VERSION, kind: value}))

    def noted(self, kind: str) -> list[Any]:
        entries: list[Mapping[str, Any]] = []
        for line in self._file.read_bytes().splitlines():
            with suppress(ValueError):
                entries += [wire.parsed(line)] if line else []
        return [entry[kind] for entry in entries if kind in entry]

    @contextmanager
    def held(self) -> Iterator[None]:
        """It waits for as long as an earlier request runs, or its own caller stays."""
        with open(self._opened(), "ab") as file:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                polling.check_cancelled()
                time.sleep(RETRY_GAP)
            yield

    def _opened(self) -> int:
        return os.open(self._file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def _expire(folder: Path) -> None:
    for file in folder.glob("*.jsonl"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > call_keys.KEPT_FOR:
                file.unlink()
