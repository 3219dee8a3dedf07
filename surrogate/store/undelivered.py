"""Queued messages that did not arrive. Each is kept until it is dismissed, without its text."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.settings import Settings
from surrogate.store.session_state import KnownSession

VERSION = 1
KEPT_FOR = 7 * 24 * HOUR


class Undelivered(TypedDict):
    v: int
    id: str
    origin: str
    target: KnownSession
    sender: str  # This is its alias.
    owners: list[str]
    reason: str
    message: str
    ended: float


def add(settings: Settings, note: Undelivered) -> None:
    store.write(_file(settings, note["id"]), note)


def remove(settings: Settings, message_id: str) -> None:
    _file(settings, message_id).unlink(missing_ok=True)


def version(settings: Settings) -> object:
    return store.version(_folder(settings))


def oldest_first(settings: Settings) -> list[Undelivered]:
    kept = []
    for file, note in store.read_each(_folder(settings).glob("*.json"), Undelivered):
        if note and time.time() - note["ended"] < KEPT_FOR:
            kept.append(note)
        elif note:
            with suppress(OSError):
                file.unlink()
    return sorted(kept, key=lambda note: note["ended"])


def _file(settings: Settings, message_id: str) -> Path:
    return _folder(settings) / f"{message_id}.json"


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "undelivered"
