"""What each agent's request would do, from calls of the shapes that its hook is given."""

import json
import os

import pytest

from surrogate.agents.interface import ToolRequest
from surrogate.agents.transcript_events import ToolCall
from surrogate.grants import coverage
from surrogate.model.settings import Settings
from surrogate.model.states import Asks, Source

PATCH = "*** Begin Patch\n*** Update File: a\n*** Move to: sub/b\n@@\n-x\n+*** y\n*** End Patch"


def does(agent, tool, given, details=None, **more):
    """The folder in which it would run a command, or the files that it would edit, or None."""
    call = ToolCall("id", tool, given, "/shop", details or {}, asked=True)._replace(**more)
    request = coverage.request_of(agent, call)
    return request and (request.runs_in or [*request.edits])


def test_claude_code():
    run = {"command": "make", "description": "Build", "timeout": 9}
    assert does("claude", "Bash", run, cwd="/shop/sub") == "/shop/sub"
    assert does("claude", "Write", {"file_path": "/shop/a", "content": ""}) == ["/shop/a"]
    assert does("claude", "NotebookEdit", {"notebook_path": "a", "new_source": ""}) == ["/shop/a"]
    assert not does("claude", "Bash", run, asked=False)
    assert not does("claude", "Bash", run, cwd="")
    assert not does("claude", "Bash", {**run, "dangerouslyDisableSandbox": True})
    assert not does("claude", "Write", {"file_path": "a", "notebook_path": "b"})
    for tool in ("Read", "WebFetch", "PowerShell", "mcp__a__Bash", "mcp__a__Write", "bash"):
        assert not does("claude", tool, run) and not does("claude", tool, {"file_path": "a"})


def test_a_path_that_a_tool_might_read_otherwise_is_not_covered():
    unclear = ["~/a", "~", "@a", " a", "a ", "a\n", "a\0b", "file:///a", "%2e%2e/a", "a\\b", ""]
    for path in [*unclear, "$HOME/a", "a\u202fb", '"a"', 7, None, ["a"]]:
        assert not does("claude", "Write", {"file_path": path}), path
    for path in ["app/[id]/$slug.tsx", "a b/é~", "types/@a/100%.md"]:
        assert does("claude", "Write", {"file_path": path}) == [f"/shop/{path}"]


@pytest.fixture
def codex(tmp_path):
    """Like `does`, with a rollout that has these arguments for the call whose id is "id"."""

    def recorded(made, tool="Bash", told=None, version="0.177.4", namespace="", **more):
        call = {"type": "function_call", "call_id": "id", "name": "exec_command"}
        call |= {"arguments": json.dumps(made), "namespace": namespace}
        rows = [("session_meta", {"cli_version": version}), ("response_item", call)]
        rollout = tmp_path / "rollout.jsonl"
        rollout.write_text("".join(json.dumps({"type": a, "payload": b}) + "\n" for a, b in rows))
        return does("codex", tool, told or {"command": "make"}, transcript=str(rollout), **more)

    return recorded


def test_a_command_of_codex_is_held_against_its_rollout(codex):
    run = {"cmd": "make", "sandbox_permissions": "require_escalated", "justification": "Why"}
    assert codex(run, told={"command": "make", "description": "Why"}) == "/shop"
    assert codex({**run, "workdir": "sub", "shell": "/bin/zsh"}, cwd="/shop/sub") == "/shop/sub"
    wider = [{"sandbox_permissions": "with_additional_permissions"}, {"additional_permissions": {}}]
    for more in (*wider, {"shell": "pwsh"}, {"environment_id": "b"}, {"cmd": "make b"}):
        assert not codex({**run, **more})
    assert not codex(run, told={"command": "make", "description": "network-access example.com"})
    assert not codex(run, id="another") and not codex(run, namespace="mcp__a")
    assert not codex(run, version="0.99.0") and not codex(run, version=None)
    assert not does("codex", "Bash", {"command": "make"})
    assert not does("codex", "Bash", {"command": "make"}, transcript="/missing")
    assert not codex(run, "write_stdin", {"session_id": 1, "chars": "make"})


def test_a_command_from_a_script_of_codex_must_read_the_same_in_powershell(codex):
    def scripted(command):
        return codex({}, told={"command": command}, id="exec-1")

    assert scripted("make 'a b'") == "/shop"
    assert not scripted("make \\; rm a") and not scripted("make '’; rm a; ‘'")


def test_a_patch_of_codex_edits_both_ends_of_a_move(codex):
    def patching(patch, **more):
        return codex({}, "apply_patch", {"command": patch}, **more)

    assert patching(PATCH) == ["/shop/a", "/shop/sub/b"]
    assert not patching(PATCH, version="0.99.0")
    for heading in ("*** Add File:../b", "\ufeff*** Add File: ../b", "*** Environment ID: b"):
        assert not patching(PATCH.replace("@@", heading))
    assert not codex({}, told={"command": f"apply_patch <<E\n{PATCH}\nE"}, id="exec-1")


def test_gemini_cli():
    run, asks = {"command": "make", "dir_path": "sub"}, {"type": "exec", "command": "make"}
    assert does("gemini", "run_shell_command", run, asks) == "/shop/sub"
    assert not does("gemini", "", {}, asks)  # Its dialog does not name the folder.
    assert not does("gemini", "run_shell_command", run, {**asks, "command": "make b"})
    assert not does("gemini", "run_shell_command", run, {**asks, "type": "sandbox_expansion"})
    assert not does("gemini", "run_shell_command", {**run, "additional_permissions": {}}, asks)
    edit, found = {"file_path": "a"}, {"type": "edit", "filePath": "/shop/sub/a"}
    assert "/shop/sub/a" in does("gemini", "replace", edit, found)
    assert not does("gemini", "replace", edit, {"type": "edit"})
    assert not does("gemini", "mcp_a_replace", edit, found)
    assert not does("gemini", "read_file", edit, {"type": "info"})


def test_opencode():
    run, asks = {"command": "make"}, {"permission": "bash", "metadata": {"command": "make"}}
    assert does("opencode", "bash", run, asks) == "/shop"
    assert does("opencode", "bash", {**run, "workdir": "/b"}, asks) == "/b"
    assert not does("opencode", "bash", {"command": "make b"}, asks)
    edit, edits = {"filePath": "a"}, {"permission": "edit", "metadata": {"filepath": "/shop/a"}}
    assert does("opencode", "write", edit, edits) == ["/shop/a"]
    assert does("opencode", "apply_patch", {"patchText": PATCH}, edits)[1] == "/shop/sub/b"
    for permission in ("external_directory", "doom_loop", "read", "apply_patch"):
        other = {"permission": permission, "patterns": ["/b/*"]}
        assert not does("opencode", "bash", run, asks | other)
        assert not does("opencode", "write", edit, edits | other)
        assert not does("opencode", "apply_patch", {"patchText": PATCH}, edits | other)


def test_a_dialog_of_pi_must_ask_about_the_whole_call():
    def asking(title, tool="bash", **given):
        call = {"tool_use_id": "a", "tool_name": tool, "tool_input": given or {"command": "make"}}
        return does("pi", "ui", {}, {"title": title, "call": call})

    assert asking("Run make?") == asking("Dangerous command:\n\n  make\n\nAllow?") == "/shop"
    assert asking("Run make?", command="make", description="Build it") == "/shop"
    assert not asking("Run make?", command="make", cwd="/")
    assert asking("Write a?", "write", path="a", content="") == ["/shop/a"]
    assert not asking("Shall I make a release?") and not asking("Run make install?")
    assert not asking("Allow a?", "read", path="a")
    assert not asking("Edit a?", "edit", path="a", edits=[])  # The file is missing.
    assert not does("pi", "bash", {"command": "make"}, asked=False)


def test_a_grant_covers_only_an_exact_request_of_its_own_kind(tmp_path):
    def objection(request, commands=("make",), edits=True, pid=None):
        where = {"folder": folder, "pid": pid or os.getpid()}
        settings = Settings(os.environ, tmp_path / "home", folder)
        return coverage.objection(
            request, commands=commands, edits=edits, settings=settings, **where
        )

    folder = str(tmp_path.resolve())
    run = ToolRequest(Asks.PERMISSION, "Bash", "make", is_final=True, runs_in=folder)
    edit = ToolRequest(Asks.PERMISSION, "Write", is_final=True, edits=[f"{folder}/a"])
    assert objection(run, edits=False) is objection(edit, commands=()) is None
    assert objection(run, commands=()) and objection(edit, edits=False)
    assert objection(run, pid=2**22 + 1)
    assert objection(run._replace(runs_in="/")) == "the command would run in another folder"
    changes = [{"source": Source.SCREEN}, {"source": Source.TRANSCRIPT}, {"is_final": False}]
    changes += [{"asks": Asks.PLAN}, {"runs_in": ""}, {"runs_in": "/\0"}, {"edits": edit.edits}]
    assert all(objection(run._replace(**change)) for change in changes)
