"""What an extension of pi can ask about a tool call. pi itself asks nothing."""

import os
import re
from collections.abc import Iterator

from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import word, wording
from surrogate.agents.transcript_events import ToolCall

_ONLY_WITH = {
    "bash": "command timeout description",  # A model may add a description, which pi ignores.
    "write": "path content",
    "edit": "path edits oldText newText",
}
# A dialog that merely has the command among its words could be about anything.
_ASKS_ABOUT = r"(?m)(^|^(Run|Allow|Execute|Edit|Write) |: )\s*{}\??\s*$"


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
    asked = call.asked and bool(re.search(_ASKS_ABOUT.format(re.escape(quoted)), said))
    requests = _requests(about._replace(asked=asked))
    return (request._replace(id=about.id) for request in requests if is_quoted)


def _requests(call: ToolCall) -> Iterator[ToolRequest]:
    given = call.input
    is_exact = call.tool in _ONLY_WITH and parts.has_only(call, _ONLY_WITH[call.tool])
    if call.tool == "bash":
        yield parts.to_run(call, word(given, "command"))._replace(
            runs_in=call.cwd if is_exact else ""
        )
    elif call.tool in ("edit", "write", "read") and (path := word(given, "path")):
        # If the file to edit is missing, pi tries other spellings of its name.
        is_meant = call.tool == "write" or os.path.exists(os.path.join(call.cwd, path))
        edits = parts.edited(call, path) if is_exact and is_meant else ()
        request = parts.permission(call, wording("{}", path), path)
        yield request._replace(
            edits=edits, change=parts.change(call, _ONLY_WITH.get(call.tool, ""))
        )
    elif re.fullmatch(r"ask(_user)?|question", call.tool):
        yield parts.questions(call, [given])
