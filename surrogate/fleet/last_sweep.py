"""How the last scheduled sweep ended, kept for `auto-prune status` under every scheduler."""

import os
import time
from pathlib import Path
from typing import TypedDict

import orjson

from surrogate.api import this_process
from surrogate.store import state_files
from surrogate.system import paths

REASON = "auto-prune"  # a scheduled job's SURROGATE_REASON, which the audit log shows too


class Outcome(TypedDict):
    ts: str
    ok: bool
    pruned: int
    error: str | None


def record(pruned: int, error: str | None) -> None:
    if os.environ.get("SURROGATE_REASON") != REASON:
        return
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    outcome = Outcome(ts=now, ok=error is None, pruned=pruned, error=error)
    paths.replace_file(_file(), orjson.dumps(outcome))


def load() -> Outcome | None:
    """None also if the file is damaged. The next sweep replaces it."""
    return state_files.read_if_whole(_file(), Outcome)


def damage() -> str | None:
    return f"{_file()} is damaged" if _file().exists() and load() is None else None


def forget() -> None:
    _file().unlink(missing_ok=True)


def _file() -> Path:
    return this_process.settings().state_dir / "last-sweep.json"
