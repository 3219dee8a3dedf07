"""What an extension of pi can ask about a tool call. pi itself asks nothing."""

import re
from collections.abc import Iterator

from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import word, wording
from surrogate.agents.transcript_events import ToolCall


def read(call: ToolCall) -> Iterator[ToolRequest]:
    if call.tool != "ui":
        return _requests(call)
    # This is an extension's dialog. It is about the latest call if it quotes that.
    latest, said = (
        call.details["call"],
        f"{call.details.get('title')}\n{call.details.get('message')}",
    )
    about = ToolCall(latest["tool_use_id"], latest["tool_name"], latest["tool_input"], call.cwd)
    is_quoted = (quoted := word(about.input, "command", "path", "question")) and quoted in said
    return (request._replace(id=about.id) for request in _requests(about) if is_quoted)


def _requests(call: ToolCall) -> Iterator[ToolRequest]:
    given = call.input
    if call.tool == "bash":
        yield parts.to_run(call, word(given, "command"))
    elif call.tool in ("edit", "write", "read") and (path := word(given, "path")):
        yield parts.permission(call, wording("{}", path), path)
    elif re.fullmatch(r"ask(_user)?|question", call.tool):
        yield parts.questions(call, [given])
