"""What opencode can ask about a tool call, and how its dialogs word that."""

import os
from collections.abc import Iterator

from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import loosely, word, wording
from surrogate.agents.transcript_events import PLAN, ToolCall
from surrogate.model.states import Asks

_TITLE = r"^△ Permission required \W* "
_RUNS_WITH = "command description timeout workdir"
_EDITS_WITH = {
    "write": "filePath content",
    "edit": "filePath oldString newString replaceAll",
    "apply_patch": "patchText",
}


def read(call: ToolCall) -> Iterator[ToolRequest]:
    # Each time that a call asks is a mark of its own, which names the call.
    call_id = word(call.details.get("tool") or {}, "callID")
    return (request._replace(id=call_id) for request in _requests(call))


def _requests(call: ToolCall) -> Iterator[ToolRequest]:
    given, paths = call.input, _paths(call)
    if call.details.get("permission") == "external_directory":
        patterns = call.details["patterns"]
        shown = wording(_TITLE + "Access external directory .* - {}", patterns[0])
        request = parts.permission(call, shown, *(paths or map(os.path.dirname, patterns)))
        # A command may then run with no further dialog.
        yield request._replace(command=word(given, "command") if call.tool == "bash" else "")
    elif call.tool == "bash":
        asked = word(call.details.get("metadata") or {}, "command")
        yield parts.to_run(call, asked or word(given, "command"))._replace(runs_in=_runs_in(call))
    elif call.tool == "question":
        yield parts.questions(call, given["questions"], "multiple")
    elif call.tool == "plan_exit":
        shown = wording(r"Plan at .* is complete\. Would you like to switch to the build agent")
        yield ToolRequest(Asks.PLAN, call.tool, plan=word(call.details, PLAN), shown=shown)
    elif call.tool in ("edit", "write", "apply_patch", "read"):
        name = os.path.basename(paths[0]) if paths else ""
        verb = "Read" if call.tool == "read" else "Edit"
        shown = wording(_TITLE + "{} (.*/)?{}", verb, name)
        # A patch is shown as it is, with its headings that delete or move files.
        own = "" if call.tool == "apply_patch" else word(call.details.get("metadata") or {}, "diff")
        change = parts.change(call, _EDITS_WITH.get(call.tool, ""), own)
        yield parts.permission(call, shown, *paths)._replace(edits=_edits(call), change=change)
    elif call.tool:
        shown = wording(_TITLE + "(Call tool)?") + loosely(call.tool)
        yield parts.permission(call, shown + wording(".*{}", word(given, "url", "pattern")), *paths)


def _runs_in(call: ToolCall) -> str:
    if call.details.get("permission") != "bash" or not parts.has_only(call, _RUNS_WITH):
        return ""
    is_same = word(call.details.get("metadata") or {}, "command") == call.input["command"]
    return parts.located(call, call.input.get("workdir", "")) if is_same else ""


def _edits(call: ToolCall) -> tuple[str, ...]:
    known = _EDITS_WITH.get(call.tool, "")
    if call.details.get("permission") != "edit" or not parts.has_only(call, known):
        return ()
    if call.tool == "apply_patch":
        return parts.edited_by_patch(call, word(call.input, "patchText"))
    asked = word(call.details.get("metadata") or {}, "filepath")
    return parts.edited(call, asked, call.input.get("filePath"))


def _paths(call: ToolCall) -> list[str]:
    if call.tool == "apply_patch":
        return parts.patched_files(word(call.input, "patchText"))
    return [*filter(None, [word(call.input, "filePath", "path")])]
