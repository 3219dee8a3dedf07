"""The file in which each Claude Code process says what it is doing."""

from contextlib import suppress
from typing import Any

import orjson

from surrogate.agents.claude import home
from surrogate.agents.parts import Report, StateFile
from surrogate.model.states import Status
from surrogate.system import polling, processes

REWRITE = 0.1  # The file is rewritten in place, so it can be empty for this many seconds.
CLOCK_SLACK = 2.0  # A process's start time is only known to about a second.
WRITE_LAG = 2.0  # Claude Code can draw a dialog this many seconds before it writes the file.

_STATUSES = {"idle": Status.IDLE, "busy": Status.RUNNING, "waiting": Status.AWAITING_APPROVAL}


def content(pid: int) -> dict[str, Any]:
    """It is empty if there is no file, or if an earlier process with this pid wrote it."""
    path = home.of_process(pid) / "sessions" / f"{pid}.json"
    with suppress(OSError, ValueError):
        state = orjson.loads(polling.until(lambda: path.read_bytes() or None, REWRITE) or b"")
        if isinstance(state, dict) and path.stat().st_mtime > processes.started(pid) - CLOCK_SLACK:
            return state
    return {}


def _read(pid: int) -> Report:
    state = content(pid)
    written_ms = state.get("statusUpdatedAt")
    changed_after = written_ms / 1000 - WRITE_LAG if isinstance(written_ms, int) else 0.0
    prompted_ms = state.get("promptedAt")
    submitted_at = prompted_ms / 1000 if isinstance(prompted_ms, int) else 0.0
    return Report(_STATUSES.get(str(state.get("status"))), changed_after, submitted_at)


STATE_FILE = StateFile(_read)
