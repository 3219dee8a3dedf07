"""Translates what Claude Code tells its hook.

An MCP server can open a form at any time, even with no call pending. The events for that name
neither a tool nor a call, so the server's name has to pair them.
"""

from collections.abc import Mapping
from typing import Any

from surrogate.hook import notices
from surrogate.hook.notices import Notice
from surrogate.hook.notices import denial as denial


def parsed(event: str, pid: int, payload: Mapping[str, Any]) -> Notice:
    notice = notices.parsed(event, pid, payload)
    match payload:
        case {"hook_event_name": "Elicitation" | "ElicitationResult", "mcp_server_name": server}:
            return notice._replace(call_id=f"form of {server}", tool="Elicitation")
    return notice
