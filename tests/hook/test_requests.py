"""What a hooked agent asks is in results and the log, and so is an answer in its terminal."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.served import hexed
from support.world import eventually

from surrogate.agents.interface import ToolRequest
from surrogate.detect import screen_redaction
from surrogate.hook import answers
from surrogate.model.screen import Screen
from surrogate.model.states import Asks

TALL = "".join(f"echo line-{n}\n" for n in range(60))
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
DCG = """case "$*" in *--force*) echo '{"decision": "deny", "reason": "no"}'; exit 1 ;; esac
echo '{"decision": "allow"}'"""


def asked(world, word):
    return world.surrogate("--json", "type", "--wait", "agent", word).json["dialog"]


def files(world, prefix):
    return [*world.state.glob(f"hooks/*/{prefix}*")]


def logged_answers(world):
    """The answers on record, once the hook and its watchers have nothing left to log."""
    eventually(lambda: not (files(world, "mark-") or files(world, answers.ENDED)))
    return world.ok("audit", "--action", "answer")["actions"]


def tell(world, agent, event, **payload):
    """Call the hook in the agent's name."""
    argv = [Path(sys.executable).with_name("surrogate-hook"), "claude", str(agent.pid), event]
    subprocess.run(argv, input=json.dumps(payload).encode(), env=world.env, check=True)


@pytest.mark.slow
def test_a_permission_has_its_tool_and_command_in_the_result_and_the_log(world):
    world.hooked_agent()
    dialog = asked(world, hexed("ASK", f"curl -u me -H 'X: {TOKEN}'\n  touch a"))
    assert (dialog["asks"], dialog["tool"], dialog["source"]) == ("permission", "Bash", "hook")
    assert dialog["command"].endswith("'\n  touch a") and TOKEN not in json.dumps(dialog)
    world.ok("answer", "agent", "1", "--dialog", dialog["id"])
    (action,) = logged_answers(world)
    assert (action["via"], action["tool"], action["command"]) == ("cli", "Bash", dialog["command"])
    assert TOKEN[8:] not in world.log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("first_line", "code"), [("git push", 0), ("git push --force", 4)])
def test_dcg_judges_all_of_a_command_that_is_too_tall_to_show(world, first_line, code):
    agent = world.hooked_agent()
    world.script("dcg", DCG)
    dialog = asked(world, hexed("ASK", f"{first_line}\n{TALL}"))
    assert dialog["command"].startswith(first_line) and "git" not in world.screen("agent")
    assert world.surrogate("answer", "agent", "yes", "--dialog", dialog["id"]).code == code
    assert len(agent.events("approve")) == (code == 0)


@pytest.mark.slow
def test_a_command_that_hides_its_own_words_is_not_taken_from_the_screen(world):
    agent = world.hooked_agent()
    world.script("dcg", DCG)
    dialog = asked(world, hexed("ASK", "git push --force\x1b[8D\x1b[K"))
    assert "--force" not in world.screen("agent") and "--force" in dialog["command"]
    assert world.refused("answer", "agent", "yes", "--dialog", dialog["id"]) == "reserved-choice"
    assert not agent.harm()


@pytest.mark.parametrize(
    "harmless", ['grep -rl "-----BEGIN RSA PRIVATE KEY" .', 'PASSWORD="hunter2xyz', f"X={TOKEN}"]
)
def test_a_mask_hides_nothing_that_a_command_would_run(harmless):
    request = ToolRequest(Asks.PERMISSION, command=f'{harmless} $(rm -rf build)" | xargs rm')
    masked = screen_redaction.masked_request(Screen(), request).command
    assert masked.endswith(' $(rm -rf build)" | xargs rm')
    assert "hunter2xyz" not in masked and TOKEN[8:] not in masked


@pytest.mark.slow
def test_an_approval_with_a_key_in_the_pane_is_on_record(world):
    world.hooked_agent()
    asked(world, "MOCK:TOOL=marker")
    eventually(lambda: files(world, answers.SHOWN))
    world.press("agent", "\r")
    (action,) = logged_answers(world)
    assert (action["via"], action["choice"], action["session"]) == ("terminal", "Approved", "agent")
    assert (action["tool"], action["command"]) == ("Bash", "touch marker")
    assert "(in the terminal) [done]  Approved: touch marker" in world.surrogate("audit").out
    assert world.ok("audit", "verify")["ok"] and not files(world, answers.SHOWN)


@pytest.mark.slow
def test_a_decline_in_the_pane_is_no_approval(world):
    agent = world.hooked_agent()
    asked(world, "MOCK:TOOL=marker")
    agent.decline()
    eventually(lambda: world.status("agent") == "idle")
    world.ok("type", "--wait", "agent", "next")
    assert [(a["via"], a["choice"]) for a in logged_answers(world)] == [("terminal", "Declined")]


@pytest.mark.slow
def test_an_approval_with_no_dialog_is_not_put_down_to_a_person(world):
    agent = world.hooked_agent()
    for name, events in (("a", ["call", "result"]), ("b", ["call", "ask", "result", "result"])):
        call = {"tool_use_id": name, "tool_name": "Edit", "tool_input": {"file_path": name}}
        for event in events:
            tell(world, agent, event, cwd="/demo", **call)
    (action,) = logged_answers(world)
    assert (action["via"], action["tool"], action["paths"]) == ("unknown", "Edit", ["/demo/b"])
    assert "another hook" in action["message"]
