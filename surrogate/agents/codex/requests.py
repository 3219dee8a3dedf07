"""What Codex can ask about a tool call, and how its dialogs word that."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from surrogate.agents import profiles
from surrogate.agents import request_parts as parts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.request_parts import loosely, word, wording
from surrogate.agents.transcript_events import PLAN, ToolCall
from surrogate.model.states import Asks

# Its hook calls every shell tool `Bash`, and its rollouts have the name that the model used.
_SHELLS = ("Bash", "exec_command", "shell_command")
_RUNS_WITH = (
    "cmd command workdir shell login tty yield_time_ms timeout_ms max_output_tokens"
    " sandbox_permissions justification prefix_rule"
)
# A shell of another path could be any program.
_KNOWN_SHELLS = (None, "/bin/bash", "/usr/bin/bash", "/bin/zsh", "/usr/bin/zsh")
_PERMISSIONS = (None, "use_default", "require_escalated")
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
            yield parts.permission(patch, shown, *files)._replace(edits=_edits(call))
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
    made = _as_made(call)
    if not (made and made.tool in _SHELLS and parts.has_only(made, _RUNS_WITH)):
        return ""
    given = made.input
    # A command that runs can ask again, as for the network. Codex then words the description.
    about = word(call.input, "description")
    is_this = about in ("", given.get("justification")) and not about.startswith("network-access")
    is_plain = (
        given.get("shell") in _KNOWN_SHELLS and given.get("sandbox_permissions") in _PERMISSIONS
    )
    if is_this and is_plain and word(given, "cmd", "command") == call.input["command"]:
        return _folder(call, given.get("workdir") or "")
    return ""


def _folder(call: ToolCall, workdir: object) -> str:
    """Where a call would run. The hook's `cwd` may be the turn's, or have `workdir` in it."""
    joined = parts.located(call, workdir)
    if not joined or os.path.isabs(str(workdir)) or os.path.normpath(joined) == call.cwd:
        return joined
    return "" if os.path.lexists(joined) else call.cwd  # Nothing can run in a missing folder.


def _edits(call: ToolCall) -> tuple[str, ...]:
    """A patch that was taken out of a command may start from another folder, and so has none."""
    made, patch = _as_made(call), word(call.input, "command")
    if made and made.tool == call.tool == "apply_patch" and [*made.input.values()] == [patch]:
        return parts.edited_by_patch(call, patch)
    return ()


def _as_made(call: ToolCall) -> ToolCall | None:
    """The call as its rollout has it. The hook is told nothing of its folder, shell or rights."""
    if not (call.transcript and parts.has_only(call, "command description")):
        return None
    rollouts = profiles.transcript_format("codex")
    assert rollouts
    for record in islice(rollouts.records(Path(call.transcript)), _RECORDED_WITHIN):
        if record.get("type") == "response_item":
            for step in rollouts.tool_steps(record):
                if step.id == call.id:
                    return step._replace(asked=True) if isinstance(step, ToolCall) else None
    return None
