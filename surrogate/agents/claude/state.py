"""The file in which each Claude Code process says what it is doing."""

from contextlib import suppress
from typing import Any

from surrogate.agents.claude import config
from surrogate.agents.homes import AgentProcess
from surrogate.agents.interface import Report, StateFile
from surrogate.model.states import Status
from surrogate.system import json_io, polling, processes

REWRITE = 0.1  # The file is rewritten in place, so it can be cut short for this many seconds.
CLOCK_SLACK = 2.0  # A process's start time is only known to about a second.
WRITE_LAG = 2.0  # Claude Code can draw a dialog this many seconds before it writes the file.
STARTS_WITHIN = 60.0

_STATUSES = {"idle": Status.IDLE, "busy": Status.RUNNING, "waiting": Status.AWAITING_APPROVAL}


def content(agent: AgentProcess) -> dict[str, Any]:
    """What the agent's state file holds, or nothing if it cannot be read."""
    with suppress(OSError):
        return strict_content(agent)
    return {}


def strict_content(agent: AgentProcess) -> dict[str, Any]:
    """What the agent's state file holds. Raise OSError if it exists and cannot be read or parsed.

    A Claude Code that is killed leaves its file behind, so one that another process with this pid
    wrote counts as missing.
    """
    pid = agent if isinstance(agent, int) else agent["pid"]
    path = config.home_of_process(agent) / "sessions" / f"{pid}.json"
    with suppress(FileNotFoundError, NotADirectoryError):
        state = polling.until(lambda: json_io.object_in(path.read_bytes()), REWRITE)
        if _is_its_own(agent, state or {}, path.stat().st_mtime):
            if state is None:
                raise OSError(f"{path} holds no JSON object")
            return state
    return {}


def _is_its_own(agent: AgentProcess, state: dict[str, Any], written: float) -> bool:
    """Whether this agent wrote the file, and not an earlier or a later process with its pid."""
    if isinstance(agent, int):
        return written > processes.started(agent) - CLOCK_SLACK
    began_ms = state.get("startedAt")
    is_later = isinstance(began_ms, int) and began_ms / 1000 > agent["started"] + STARTS_WITHIN
    return written > agent["started"] - CLOCK_SLACK and not is_later


def _read(pid: int) -> Report:
    state = content(pid)
    written_ms = state.get("statusUpdatedAt")
    changed_after = written_ms / 1000 - WRITE_LAG if isinstance(written_ms, int) else 0.0
    prompted_ms = state.get("promptedAt")
    submitted_at = prompted_ms / 1000 if isinstance(prompted_ms, int) else 0.0
    return Report(_STATUSES.get(str(state.get("status"))), changed_after, submitted_at)


STATE_FILE = StateFile(_read)
