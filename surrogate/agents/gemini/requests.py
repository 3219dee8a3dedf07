"""What Gemini CLI can ask about a tool call, and how its dialogs word that."""

from collections.abc import Iterator
from os.path import basename

from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import loosely, word, wording
from surrogate.agents.transcript_events import PLAN, ToolCall
from surrogate.model.states import Asks

# A narrow pane cuts the row that names the file.
_CHANGES = r"\? (Edit|WriteFile) [^╌]*({}|…|\.\.\.).*Apply this change\?"
_RUNS_WITH = "command description dir_path is_background delay_ms wait_for_previous"
_EDITS_WITH = {
    "write_file": "file_path content wait_for_previous",
    "replace": "file_path instruction old_string new_string allow_multiple wait_for_previous",
}


def read(call: ToolCall) -> Iterator[ToolRequest]:
    given, details = call.input, call.details
    if call.tool == "run_shell_command" or details.get("type") == "exec":
        command = word(details, "command") or word(given, "command")
        yield parts.to_run(call, command)._replace(runs_in=_runs_in(call))
    elif call.tool in ("write_file", "replace") or details.get("type") == "edit":
        path = word(details, "filePath") or word(given, "file_path")
        change = parts.change(call, _EDITS_WITH.get(call.tool, ""), word(details, "fileDiff"))
        request = parts.permission(call, wording(_CHANGES, basename(path)), path)
        yield request._replace(edits=_edits(call), change=change)
    elif call.tool == "ask_user":
        asked = [_with_options(part) for part in given["questions"]]
        yield parts.questions(call, asked, "multiSelect")
    elif call.tool == "exit_plan_mode":
        shown = wording(r"^Ready to start implementation\?")
        yield ToolRequest(Asks.PLAN, call.tool, plan=word(call.details, PLAN), shown=shown)
    elif call.tool.startswith("mcp_"):
        # The tool's whole name is the server's and its own, and either may hold an underscore.
        name = call.tool.removeprefix("mcp_")
        splits = ((name[:at], name[at + 1 :]) for at, mark in enumerate(name) if mark == "_")
        either = "|".join(f'{loosely(b)}"fromserver"{loosely(a)}' for a, b in splits)
        yield parts.permission(call, wording('Allow execution of MCP tool "') + rf'({either})"\?$')
    elif call.tool:
        shown = rf"\?{loosely(call.tool)}" + wording(r".*Do you want to proceed\?$")
        yield parts.permission(call, shown, word(given, "file_path", "dir_path"))


def _runs_in(call: ToolCall) -> str:
    given, details = call.input, call.details
    is_plain = (call.tool, details.get("type")) == ("run_shell_command", "exec")
    if is_plain and parts.has_only(call, _RUNS_WITH) and details["command"] == given["command"]:
        return parts.located(call, given.get("dir_path", ""))
    return ""


def _edits(call: ToolCall) -> tuple[str, ...]:
    """It searches for a file that is not where the model says, so its dialog names the true one."""
    if call.details.get("type") == "edit" and parts.has_only(call, _EDITS_WITH.get(call.tool, "")):
        return parts.edited(call, call.details.get("filePath"), call.input.get("file_path"))
    return ()


def _with_options(part: dict[str, object]) -> dict[str, object]:
    """A part with the options that are drawn for its type."""
    fixed = {"yesno": ["Yes", "No"], "text": []}.get(word(part, "type"))
    return part if fixed is None else {**part, "options": fixed, "multiSelect": False}
