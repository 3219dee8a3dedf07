"""How the last scheduled sweep ended, kept for `auto-prune status` under every scheduler."""

import time
from pathlib import Path
from typing import TypedDict

from surrogate import store
from surrogate.model.settings import Settings

REASON = "auto-prune"  # A scheduled job has this SURROGATE_REASON, and the audit log shows it.


class Outcome(TypedDict):
    ts: str
    ok: bool
    pruned: int
    error: str | None


def record(settings: Settings, pruned: int, error: str | None) -> None:
    if settings.reason != REASON:
        return
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    outcome = Outcome(ts=now, ok=error is None, pruned=pruned, error=error)
    store.write(_file(settings), outcome)


def load(settings: Settings) -> Outcome | None:
    """None also if the file is damaged. The next sweep replaces it."""
    return store.read_if_whole(_file(settings), Outcome)


def damage(settings: Settings) -> str | None:
    return (
        f"{_file(settings)} is damaged"
        if _file(settings).exists() and load(settings) is None
        else None
    )


def forget(settings: Settings) -> None:
    _file(settings).unlink(missing_ok=True)


def _file(settings: Settings) -> Path:
    return settings.state_dir / "last-sweep.json"
