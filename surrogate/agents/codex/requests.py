"""What Codex can ask about a tool call, and how its dialogs word that."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from surrogate.agents import profiles, transcript_events
from surrogate.agents import request_parts as parts
from surrogate.agents.interface import FileChange, ToolRequest
from surrogate.agents.request_parts import loosely, word, wording
from surrogate.agents.transcript_events import PLAN, ToolCall
from surrogate.model.states import Asks

# Its hook calls every shell tool `Bash`, and its rollouts have the name that the model used.
_SHELLS = ("Bash", "exec_command", "shell_command")
_RUNS_WITH = (
    "cmd command workdir shell login tty yield_time_ms timeout_ms max_output_tokens"
    " sandbox_permissions justification prefix_rule"
)
_EXACT_FROM = [0, 177]
_FROM_SCRIPT = "exec-"  # Codex's own models call tools from JavaScript. Such a call's id starts so.
_RECORDED_WITHIN = 500  # A call that asks is among so many of its rollout's last records.


def read(call: ToolCall) -> Iterator[ToolRequest]:
    given = call.input
    if call.tool in (*_SHELLS, "apply_patch"):
        command = word(given, "command", "cmd", "input", "")
        if call.tool in _SHELLS:
            yield parts.to_run(call, command)._replace(runs_in=_runs_in(call))
        if files := parts.patched_files(command):  # It takes a patch out of a command too.
            patch = call._replace(
                tool="apply_patch", cwd=os.path.join(call.cwd, word(given, "workdir"))
            )
            names = "|".join(wording("{}", os.path.basename(file)) for file in files)
            shown = wording(r"^Would you like to make the following edits\?") + f".*({names})"
            request = parts.permission(patch, shown, *files)
            own = re.search(r"(?s)\*\*\* Begin Patch.*\*\*\* End Patch", command)
            change = FileChange(own[0] if own else command)
            yield request._replace(edits=_edits(call), change=change)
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


def _runs_in(call: ToolCall) -> str:
    # A command that runs can ask again, for the network.
    if not _is_exact(call) or word(call.input, "description").startswith("network-access"):
        return ""
    if call.id.startswith(_FROM_SCRIPT):
        # Nothing records its arguments. They can choose PowerShell, which has other quotes.
        return "" if re.search(r"[\\‘-„]", call.command) else call.cwd
    made = _as_made(call)
    if not (made and made.tool in _SHELLS and parts.has_only(made, _RUNS_WITH)):
        return ""
    is_known = os.path.basename(word(made.input, "shell")) in ("", "bash", "zsh")
    is_plain = word(made.input, "sandbox_permissions") in ("", "use_default", "require_escalated")
    return call.cwd if is_known and is_plain and made.command == call.command else ""


def _edits(call: ToolCall) -> tuple[str, ...]:
    is_patch = call.tool == "apply_patch" and _is_exact(call)
    return parts.edited_by_patch(call, call.command) if is_patch else ()


def _is_exact(call: ToolCall) -> bool:
    """Whether the hook's `cwd` is the call's own folder. An earlier Codex may give the turn's."""
    if not (call.transcript and parts.has_only(call, "command description")):
        return False
    about = transcript_events.first_record(Path(call.transcript)).get("payload") or {}
    return [*map(int, re.findall(r"\d+", word(about, "cli_version")))] >= _EXACT_FROM


def _as_made(call: ToolCall) -> ToolCall | None:
    """The call as its rollout has it. The hook is told nothing of its shell or its rights."""
    rollouts = profiles.transcript_format("codex")
    assert rollouts
    for record in islice(rollouts.records(Path(call.transcript)), _RECORDED_WITHIN):
        if record.get("type") == "response_item":
            for step in rollouts.tool_steps(record):
                if step.id == call.id:
                    return step._replace(asked=True) if isinstance(step, ToolCall) else None
    return None
