"""The keys that callers gave with `--key`, each with the action that used it."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.store.session_state import KnownSession, Watermark

VERSION = 1
KEPT_FOR = 24 * HOUR


class KeyedCall(TypedDict):
    v: int
    id: str
    action: str
    digest: str  # It covers what the call asked for. With the key as salt, it tells nothing.
    named: str  # The caller wrote this for the session.
    session: KnownSession
    origin: str
    began: float
    audit_file: str
    delivery: NotRequired[str]  # It is missing if the caller was killed before it knew.
    mark: NotRequired[Watermark]


class SentKey(TypedDict):
    """A key that has left for another machine, which alone knows what came of it."""

    v: int
    id: str
    began: float


def note_sent(settings: Settings, path: Path, record_id: str) -> None:
    expire(settings)
    with store.locked(path):
        if not sent_before(path):
            store.write(path, SentKey(v=VERSION, id=record_id, began=time.time()))


def sent_before(path: Path) -> str | None:
    """The id of the first call that took this key to the other machine."""
    sent = store.read_if_whole(path, SentKey)
    return sent["id"] if sent and time.time() - sent["began"] <= KEPT_FOR else None


def file(settings: Settings, owners: Sequence[str], key: str) -> Path:
    """A restarted caller has a new id, and still finds the keys that it gave before."""
    files = [_folder(settings) / f"{digest(owner, key)}.json" for owner in owners]
    # A call that still waits for its turn has only the lock.
    awaited = (each for each in files if store.lock_of(each).exists())
    return next(filter(Path.exists, files), None) or next(awaited, files[0])


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def expire(settings: Settings) -> None:
    """Delete the keys that have expired, but none that a call is using again."""
    if not store.is_due_for_sweep(_folder(settings)):
        return
    for lock in _folder(settings).glob(".*.lock"):
        kept = lock.with_name(f"{lock.stem[1:]}.json")
        with suppress(OSError, Error), store.locked(kept, patience=0):
            if time.time() - (kept if kept.exists() else lock).stat().st_mtime > KEPT_FOR + HOUR:
                store.remove_locked(kept)


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "keys"
