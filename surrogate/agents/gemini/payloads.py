"""Translates what Gemini CLI tells its hook. It gives no id for a call, and names no subagent."""

from collections.abc import Mapping
from typing import Any

from surrogate.hook import notices
from surrogate.hook.notices import Notice

_SHELL = "run_shell_command"


def parsed(event: str, pid: int, payload: Mapping[str, Any]) -> Notice:
    notice = notices.parsed(event, pid, payload)
    command = notice.input.get("command")
    if notice.tool == _SHELL and isinstance(command, str):
        return notice._replace(command=command)
    return notice


def denial(reason: str) -> Mapping[str, Any]:
    return {"decision": "deny", "reason": reason}
