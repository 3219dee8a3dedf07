"""What Claude Code can ask about a tool call, and how its dialogs word that."""

from collections.abc import Iterator
from os.path import basename

from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import loosely, word, wording
from surrogate.agents.transcript_events import ToolCall
from surrogate.model.states import Asks

_CHANGES = r"Do you want to (create|overwrite|make this edit to|\w+ this cell \w+) {}\?$"
_RUNS_WITH = "command description timeout run_in_background"
_EDITS_WITH = {
    "Write": "file_path content",
    "Edit": "file_path old_string new_string replace_all",
    "NotebookEdit": "notebook_path cell_id new_source cell_type edit_mode",
}


def read(call: ToolCall) -> Iterator[ToolRequest]:
    given = call.input
    path = word(given, "file_path", "notebook_path", "path")
    if call.tool == "Bash":
        # Its shell keeps its folder from one command to the next, and the hook's `cwd` follows.
        folder = call.cwd if parts.has_only(call, _RUNS_WITH) else ""
        yield parts.to_run(call, word(given, "command"))._replace(runs_in=folder)
    elif call.tool == "AskUserQuestion":
        yield parts.questions(call, given["questions"], "multiSelect")
    elif call.tool == "ExitPlanMode":
        shown = wording(r"(Would you like to proceed\?|Claude wants to exit plan mode)$")
        yield ToolRequest(Asks.PLAN, call.tool, plan=word(given, "plan"), shown=shown)
    elif call.tool in _EDITS_WITH:
        edits = parts.edited(call, path) if parts.has_only(call, _EDITS_WITH[call.tool]) else ()
        request = parts.permission(call, wording(_CHANGES, basename(path)), path)
        yield request._replace(edits=edits, change=parts.change(call, _EDITS_WITH[call.tool]))
    elif call.tool == "WebFetch":
        shown = wording(r"╌ url: {}.*allow Claude to fetch this content\?$", word(given, "url"))
        yield parts.permission(call, shown)
    elif call.tool.startswith("mcp__"):
        server = loosely(call.tool.split("__")[1])  # A tool's title may show in place of its name.
        yield parts.permission(call, rf"^Tooluse[^╌]*{server}[^╌]*\(MCP\)")
        yield ToolRequest(Asks.FORM, call.tool, shown=rf"{server}\W*requestsyourinput")
    else:
        name = "Search" if call.tool in ("Glob", "Grep") else loosely(call.tool)
        yield parts.permission(call, rf"╌{name}\(" + wording(".*{}", basename(path)), path)
