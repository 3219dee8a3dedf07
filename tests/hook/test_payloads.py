"""What Codex and Claude Code tell their hook becomes the right marks, in the right folder."""

import json
import os
import subprocess

import pytest

from surrogate.agents import hook_files
from surrogate.hook import records


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path)


class Hook:
    """The real launcher, called by this process as an agent or its daemon would."""

    def __init__(self, home):
        self.home, self.env = home, {"HOME": str(home)}

    def tell(self, event, thread="one", agent="codex", text=None, **payload):
        (launcher := self.home / agent).write_bytes(hook_files.launcher(agent))
        text = text or json.dumps({"session_id": thread, **payload})
        subprocess.run(["/bin/sh", launcher, event], input=text.encode(), env=self.env, check=True)

    def bash(self, event, command, description=None, **payload):
        given = {"command": command} | ({"description": description} if description else {})
        self.tell(event, tool_name="Bash", tool_input=given, **payload)

    def folder(self, thread="one"):
        return f"{records.root(self.env)}/codex-{os.getpid()}-{thread}"

    def marks(self, thread="one"):
        return [(mark.id, mark.asked) for mark in records.marks(self.folder(thread)).values()]


def test_a_request_of_codex_finds_its_call_among_parallel_ones(hook):
    hook.bash("call", "touch a", tool_use_id="a")
    hook.bash("call", "touch b", tool_use_id="theirs", agent_id="subagent")
    hook.bash("call", "touch b", tool_use_id="b")
    hook.bash("ask", "touch b", "May I?")
    assert hook.marks() == [("a", False), ("theirs", False), ("b", True)]
    hook.tell("end")
    assert hook.marks() == [("theirs", False)]


def test_a_request_that_comes_while_a_command_runs_has_a_mark_of_its_own(hook):
    hook.bash("call", "npm start", tool_use_id="a")
    hook.bash("ask", "npm start", "network-access example.com")
    hook.tell("ask", tool_name="write_stdin", tool_input={"chars": "q", "approval_id": "b"})
    assert hook.marks() == [("a", False), ("", True), ("b", True)]


def test_each_thread_has_a_folder_and_a_lost_notice_counts_for_all(hook):
    for thread in "one", "two":
        hook.tell("prompt", thread)
    hook.bash("call", "touch a", thread="two", tool_use_id="a")
    assert (hook.marks("one"), hook.marks("two")) == ([], [("a", False)])
    hook.tell("call", text="{torn")
    assert (hook.marks("one"), hook.marks("two")) == ([("", False)], [("a", False), ("", False)])
    hook.tell("end", text="{torn")
    assert not any(records.state(hook.folder(thread)) for thread in ("one", "two"))


def test_the_folders_of_a_daemon_that_has_gone_are_swept(hook):
    with subprocess.Popen(["true"]) as gone:
        os.makedirs(left := f"{records.root(hook.env)}/codex-{gone.pid}-one")
    os.makedirs(hook.folder("two"))
    hook.tell("prompt")
    assert not os.path.exists(left) and os.path.exists(hook.folder("two"))


def test_a_form_of_claude_code_is_marked_until_its_own_result(hook):
    def marks_after(event, name, server):
        hook.tell(event, agent="claude", hook_event_name=name, mcp_server_name=server)
        return len(records.marks(f"{records.root(hook.env)}/claude-{os.getpid()}"))

    assert marks_after("call", "Elicitation", "demo") == 1
    assert marks_after("result", "ElicitationResult", "other") == 1
    assert marks_after("result", "ElicitationResult", "demo") == 0
