"""Gemini CLI gives its calls no ids, and yet each notice finds the mark that it is about."""

import os

import pytest

from surrogate.agents.gemini import payloads
from surrogate.hook import recording, records

SHELL = "run_shell_command"
CALLS = [
    ("invoke_agent", {"agent_name": "generalist", "prompt": "Tidy up"}),
    (SHELL, {"command": "touch a"}),
    (SHELL, {"command": "touch b"}),
    ("write_file", {"file_path": "src/a.txt", "content": ""}),
    ("replace", {"file_path": "src/b.txt", "old_string": "1", "new_string": "2"}),
    ("mcp_store_list", {}),
    ("mcp_store_wipe", {}),
    ("web_fetch", {"prompt": "Read http://127.0.0.1/"}),
    ("ask_user", {"questions": []}),
    ("exit_plan_mode", {"plan_filename": "plan.md"}),
]


@pytest.fixture
def tell(tmp_path):
    """Give the hook an event, and return the marks that stand after it."""

    def tell(event, tool="", arguments=None, **more):
        payload = {"session_id": "s", "tool_name": tool, "tool_input": arguments, **more}
        recording.record(folder, payloads.parsed(event, os.getpid(), payload))
        return [*records.marks(folder).values()]

    folder = str(tmp_path / "gemini-1")
    return tell


@pytest.mark.parametrize(
    ("details", "number"),
    [
        ({"type": "exec", "command": "touch b"}, 2),
        ({"type": "edit", "fileName": "a.txt"}, 3),
        ({"type": "edit", "fileName": "b.txt"}, 4),
        ({"type": "mcp", "serverName": "store", "toolName": "wipe"}, 6),
        ({"type": "info", "title": "Confirm Web Fetch"}, 7),
        ({"type": "ask_user"}, 8),
        ({"type": "exit_plan_mode"}, 9),
    ],
)
def test_the_details_of_a_dialog_find_its_call(tell, details, number):
    for call in CALLS:
        tell("call", *call)
    asked = [mark for mark in tell("ask", details=details) if mark.asked]
    assert [(mark.tool, mark.input, mark.details) for mark in asked] == [(*CALLS[number], details)]


@pytest.mark.parametrize("details", [{"type": "info"}, {"type": "exec"}, {"type": []}, None])
def test_a_dialog_that_fits_no_single_tool_is_about_an_unknown_call(tell, details):
    for call in [*CALLS, ("activate_skill", {"name": "tidy"})]:
        tell("call", *call)
    assert [mark.tool for mark in tell("ask", details=details) if mark.asked] == [""]


def test_a_result_ends_one_mark_and_the_next_turn_ends_those_of_declined_calls(tell):
    for call in (CALLS[1], CALLS[1], CALLS[2]):
        tell("call", *call)
    assert [mark.input for mark in tell("result", *CALLS[1])] == [CALLS[1][1], CALLS[2][1]]
    assert tell("prompt") == []


def test_a_command_that_goes_on_to_ask_for_a_wider_sandbox_keeps_its_mark(tell):
    marks = tell("call", *CALLS[1])
    response = {"error": {"type": "sandbox_expansion_required"}}
    assert tell("result", *CALLS[1], tool_response=response) == marks


@pytest.mark.parametrize(
    ("tool", "command", "found"), [(SHELL, "ls", "ls"), (SHELL, 1, ""), ("mcp_a_run", "ls", "")]
)
def test_only_the_shell_tool_has_a_command(tool, command, found):
    payload = {"tool_name": tool, "tool_input": {"command": command}}
    assert payloads.parsed("call", 1, payload).command == found
