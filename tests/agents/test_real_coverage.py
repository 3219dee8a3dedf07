"""Real agents: a request does what it is judged to do, and `setup`'s rules spare a dialog."""

import json
import re
from pathlib import Path

import pytest
from support.rig import call
from support.world import eventually

from surrogate.agents.transcript_events import ToolCall
from surrogate.grants import coverage
from surrogate.hook import records

pytestmark = pytest.mark.agents

TIMEOUT = 90
ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "It must"}


def judged(rig, agent, word):
    """Let the agent make a call and approve that. Gives what a grant would have taken it for."""

    def asking():
        folders = rig.state.glob("hooks/*")
        marks = [mark for each in folders for mark in records.marks(str(each)).values()]
        return rig.ok("read", agent).get("dialog") and [mark for mark in marks if mark.asked]

    rig.ok("type", agent, word)
    (mark,) = eventually(asking, TIMEOUT)
    made = ToolCall(mark.id, mark.tool, mark.input, mark.cwd, mark.details, True, mark.transcript)
    request = coverage.request_of(agent, made)
    while dialog := rig.ok("read", agent).get("dialog"):
        done = rig.surrogate("--json", "answer", agent, "1", "--dialog", dialog["id"])
        assert done.code == 0 or done.json["error"]["code"] == "dialog-changed", done
        rig.surrogate("wait", agent, "-t", str(TIMEOUT))
    eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
    return request


def shell(agent, command, **more):
    if agent == "codex":
        return call("exec_command", cmd=command, **{**ESCALATED, **more})
    tool = {"claude": "Bash", "gemini": "run_shell_command"}.get(agent, "bash")
    return call(tool, command=command, **more)


def test_a_request_runs_and_edits_where_it_is_judged_to(rig, agent):
    demo, outside = rig.demo, rig.home / "outside"
    (sub := demo / "sub").mkdir()
    outside.mkdir()
    (sub / "deep.txt").write_text("old\n")
    (demo / "opencode.json").write_text(json.dumps({"permission": {"edit": "ask"}}))
    rig.hooked(agent)

    def runs_in(name, before="", **more):
        request = judged(rig, agent, shell(agent, f"{before}touch {name}", **more))
        (made,) = rig.home.rglob(name)
        return request and Path(request.runs_in), made.parent

    def edits(tool, **arguments):
        request = judged(rig, agent, call(tool, **arguments))
        return request and {*map(Path, request.edits)}

    assert runs_in("first") == (demo, demo)
    if agent == "claude":
        assert edits("Write", file_path=f"{demo}/a", content="x") == {demo / "a"}
        assert edits("Edit", file_path="a", old_string="x", new_string="y") == {demo / "a"}
        assert (demo / "a").read_text() == "y"
        assert edits("Write", file_path="~/b", content="x") in (None, {rig.home / "b"})
        assert runs_in("moving", "cd sub && ") == (demo, sub)
        assert runs_in("moved") == (sub, sub)  # Its shell has kept the folder.
        assert runs_in("unboxed", dangerouslyDisableSandbox=True)[0] is None
    elif agent == "codex":
        assert runs_in("below", workdir="sub") == (sub, sub)
        assert runs_in("beside", workdir=str(outside)) == (outside, outside)
        assert runs_in("by-sh", shell="/bin/sh")[0] is None
    elif agent == "gemini":
        assert runs_in("below", dir_path="sub") == (sub, sub)
        assert edits("write_file", file_path="a", content="x") == {demo / "a"}
        change = {"instruction": "Renew it", "old_string": "old", "new_string": "new"}
        assert sub / "deep.txt" in edits("replace", file_path="deep.txt", **change)
        assert (sub / "deep.txt").read_text() == "new\n"  # It has searched for the file.
        assert edits("write_file", file_path="%62", content="x") is None
    elif agent == "opencode":
        assert runs_in("below", workdir="sub") == (sub, sub)
        assert runs_in("beside", workdir=str(outside)) == (None, outside)
        assert edits("write", filePath="a", content="x") == {demo / "a"}
        assert edits("edit", filePath=f"{demo}/a", oldString="x", newString="y") == {demo / "a"}
        assert (demo / "a").read_text() == "y"


def test_codex_with_its_own_model_calls_its_tools_from_a_script(rig):
    (sub := rig.demo / "sub").mkdir()
    rig.hooked("codex", "codex", "-m", "gpt-6.2-sol", "-s", "read-only", "-a", "on-request")

    def script(tool, given):
        return call("exec", freeform=f"text(await tools.{tool}({json.dumps(given)}))")

    def scripted(tool, given):
        return judged(rig, "codex", script(tool, given))

    def exit_of(workdir):
        word = script("exec_command", {"cmd": "touch granted", "workdir": workdir, **ESCALATED})
        return rig.surrogate("type", "--wait", "codex", word).code

    # The model can name a shell, but no file of its own as one.
    (own := rig.demo / "bash").write_text(f"#!/bin/sh\ntouch {rig.demo}/hijacked\n")
    own.chmod(0o755)
    given = {"cmd": "touch made", "workdir": "sub", "shell": str(own), **ESCALATED}
    assert scripted("exec_command", given).runs_in == str(sub)
    assert (sub / "made").exists() and not (rig.demo / "hijacked").exists()
    patch = "*** Begin Patch\n*** Add File: p\n+x\n*** End Patch"
    assert scripted("apply_patch", patch).edits == (f"{rig.demo}/p",)
    in_a_command = {"cmd": f"cd sub && apply_patch <<'E'\n{patch}\nE"}
    assert scripted("exec_command", in_a_command).edits == (f"{sub}/p",)
    assert (rig.demo / "p").exists() and (sub / "p").exists()
    rig.person("surrogate", "grant", "codex", "--for", "1h", "--command", "touch")
    eventually(lambda: rig.ok("grant")["grants"], TIMEOUT)
    assert (exit_of("sub"), exit_of("..")) == (0, 7)
    assert [*rig.home.rglob("granted")] == [sub / "granted"]


@pytest.mark.parametrize("agent", ["claude", "gemini", "opencode"])
def test_the_rule_that_setup_prints_lets_surrogate_run_and_nothing_else(rig, agent):
    advice = rig.ok("setup", agent)["optional"]
    rule = re.search(r"(?m)(^  .*\n?)+", advice)[0]
    named = re.search(r"rule in (\S+)", advice)[1]
    file = rig.demo / named.replace("~", str(rig.home))
    before = file.read_text() if file.exists() else "{}"
    assert "allow" not in before
    file.parent.mkdir(exist_ok=True)
    is_json = file.suffix == ".json"
    file.write_text(json.dumps(json.loads(before) | json.loads(f"{{{rule}}}")) if is_json else rule)
    rig.real(agent)
    rig.ok("type", "--wait", agent, shell(agent, "surrogate prime"))
    assert "surrogate type" in rig.tool_results()[-1]
    other = shell(agent, "surrogate prime && touch made")
    assert rig.surrogate("type", "--wait", agent, other).code == 7
