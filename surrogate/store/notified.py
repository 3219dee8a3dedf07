"""The events that have had their notice. Two servers, or a restarted one, then send no second."""

import time
from contextlib import suppress
from pathlib import Path

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.system import paths

KEPT_FOR = 7 * 24 * HOUR


def claim(settings: Settings, event_id: str, not_before: float = 0.0) -> bool:
    """Whether the caller is to send it. A claim from before `not_before` was for an earlier one."""
    file = _folder(settings) / event_id
    # If the disk fails, a second notice is better than none.
    with suppress(OSError, Error), store.locked(file.parent):
        if file.exists() and file.stat().st_mtime >= not_before:
            return False
        paths.replace_file(file, b"")
        for other in file.parent.iterdir():
            if time.time() - other.stat().st_mtime > KEPT_FOR:
                other.unlink()
    return True


def is_claimed(settings: Settings, event_id: str) -> bool:
    return (_folder(settings) / event_id).exists()


def release(settings: Settings, event_id: str) -> None:
    with suppress(OSError):
        (_folder(settings) / event_id).unlink()


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "notified"
