"""Translates what Codex tells its hook.

Its daemon calls the hook for all of its threads, so each thread gets a folder of records. A
subagent gives the id of the thread that a person sees, and so shares that folder.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from surrogate.hook import notices, records
from surrogate.hook.notices import Notice
from surrogate.hook.notices import denial as denial

_OF_NETWORK = "network-access"  # The description of a request to reach a host starts so.


def parsed(event: str, pid: int, payload: Mapping[str, Any]) -> Notice:
    notice = notices.parsed(event, pid, payload)
    notice = notice._replace(key=records.conversation_key(pid, notice.conversation))
    match event, notice.input:
        case notices.ASK, {"approval_id": str(call_id)} if notice.tool == "write_stdin":
            return notice._replace(call_id=call_id)  # This tool has no event before its call.
        case notices.ASK, _:
            return notice._replace(fits=partial(_is_about, notice))
        case notices.END, _:  # It may offer to carry out a plan, or to switch to a cheaper model.
            return notice._replace(may_ask=True)
    return notice


def _is_about(ask: Notice, tool: str, arguments: Mapping[str, Any]) -> bool:
    """Whether the request is about this call. It repeats the call's input, and may add to it.

    A command asks for the network while it runs, and its call may have had its result by then. Such
    a request must not end with that call, so it is about none.
    """
    if str(ask.input.get("description")).startswith(_OF_NETWORK):
        return False
    return tool == ask.tool and all(ask.input.get(key) == arguments[key] for key in arguments)
