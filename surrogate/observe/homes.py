"""Where agents keep their own files. An agent's HOME can differ from the caller's."""

import os
import pwd
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from surrogate.system import polling, processes

_PLACES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent"),
}
REWRITE = 0.1
CLOCK_SLACK = 2.0  # a process's start time is only known to about a second


def folder(agent: str, pid: int) -> Path:
    variable, default = _PLACES[agent]
    environment = processes.environment(pid)
    home = environment.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir
    return Path(environment.get(variable) or Path(home, default))


def claude_state(pid: int) -> dict[str, Any]:
    """Claude Code's own account of itself; empty if it has none, or it is an earlier process's."""
    path = folder("claude", pid) / "sessions" / f"{pid}.json"
    with suppress(OSError, ValueError):
        # It is rewritten in place, so for an instant it is empty.
        state = orjson.loads(polling.until(lambda: path.read_bytes() or None, REWRITE) or b"")
        if isinstance(state, dict) and path.stat().st_mtime > processes.started(pid) - CLOCK_SLACK:
            return state
    return {}
