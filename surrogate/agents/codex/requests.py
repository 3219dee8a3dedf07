"""What Codex can ask about a tool call, and how its dialogs word that."""

import os
from collections.abc import Iterator

from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import loosely, word, wording
from surrogate.agents.transcript_events import PLAN, ToolCall
from surrogate.model.states import Asks

# Its hook calls every shell tool `Bash`, and its rollouts have the name that the model used.
_SHELLS = ("Bash", "exec_command", "shell_command")


def read(call: ToolCall) -> Iterator[ToolRequest]:
    given = call.input
    if call.tool in (*_SHELLS, "apply_patch"):
        command = word(given, "command", "cmd", "input", "")
        if call.tool in _SHELLS:
            yield parts.to_run(call, command)
        if files := parts.patched_files(command):  # It takes a patch out of a command too.
            patch = call._replace(
                tool="apply_patch", cwd=os.path.join(call.cwd, word(given, "workdir"))
            )
            names = "|".join(wording("{}", os.path.basename(file)) for file in files)
            shown = wording(r"^Would you like to make the following edits\?") + f".*({names})"
            yield parts.permission(patch, shown, *files)
    elif call.tool == "write_stdin":
        shown = wording(r"^Would you like to send input to terminal {}\?", str(given["session_id"]))
        yield parts.to_run(call, word(given, "chars"))._replace(shown=shown)
    elif call.tool == "request_user_input":
        yield parts.questions(call, given["questions"])
    elif call.tool == PLAN:
        shown = wording(r"Implement this plan\?$")
        yield ToolRequest(Asks.PLAN, plan=word(given, "plan"), shown=shown)
    elif call.tool.startswith("mcp__"):
        server, tool = map(loosely, call.tool.split("__", 2)[1:])
        yield parts.permission(call, wording('Allow .* to run tool "') + rf'{tool}"\?')
        yield ToolRequest(Asks.FORM, call.tool, shown=rf"Field\d+/\d+[^:]*Server:{server}")
