"""Translates what Gemini CLI tells its hook.

It gives no id for a call, and names no subagent. It says nothing of a call that was declined, or of
a turn that was stopped.
"""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from surrogate.hook import notices
from surrogate.hook.notices import Notice

_SHELL = "run_shell_command"
# These tools have a type of dialog of their own. MCP tools have `mcp`, and all others `info`.
_DIALOG_TYPES = {
    _SHELL: ("exec", "sandbox_expansion"),
    "replace": ("edit",),
    "write_file": ("edit",),
    "ask_user": ("ask_user",),
    "exit_plan_mode": ("exit_plan_mode",),
}


def parsed(event: str, pid: int, payload: Mapping[str, Any]) -> Notice:
    notice = notices.parsed(event, pid, payload)
    command = notice.input.get("command")
    match event, payload:
        case notices.PROMPT, _:  # A message that comes in mid-turn waits for a turn of its own.
            return notice._replace(ends_calls=True)
        case notices.CALL, _ if notice.tool == _SHELL and isinstance(command, str):
            return notice._replace(command=command)
        case notices.ASK, _:
            return notice._replace(fits=partial(_may_open, notice.details))
        case notices.RESULT, {"tool_response": {"error": {"type": "sandbox_expansion_required"}}}:
            return notice._replace(tool="")  # It goes on to ask, so this must end no mark.
    return notice


def denial(reason: str) -> Mapping[str, Any]:
    return {"decision": "deny", "reason": reason}


def _may_open(details: Mapping[str, Any], tool: str, arguments: Mapping[str, Any]) -> bool:
    """Whether this call may be the one that opens the dialog with these details."""
    kind = details.get("type")
    if kind not in _DIALOG_TYPES.get(tool, ("mcp" if tool.startswith("mcp_") else "info",)):
        return False
    if kind == "exec":
        return details.get("command") == arguments.get("command")
    if kind == "edit":
        return details.get("fileName") == os.path.basename(str(arguments.get("file_path")))
    if kind == "mcp":
        return tool.endswith(f"_{details.get('toolName')}")
    if tool == "invoke_agent":  # This stays pending while its subagent asks about other calls.
        return str(details.get("title")).startswith("Call Remote Agent")
    return True
