"""What an extension of pi can ask about a tool call. pi itself asks nothing."""

import re
from collections.abc import Iterator

from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import word, wording
from surrogate.agents.transcript_events import ToolCall


def read(call: ToolCall) -> Iterator[ToolRequest]:
    given = call.input
    if call.tool == "bash":
        yield parts.to_run(call, word(given, "command"))
    elif call.tool in ("edit", "write", "read") and (path := word(given, "path")):
        yield parts.permission(call, wording("{}", path), path)
    elif re.fullmatch(r"ask(_user)?|question", call.tool):
        yield parts.questions(call, [given])
