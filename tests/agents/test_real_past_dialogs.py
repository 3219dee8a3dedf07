"""Real agents: the history has a dialog's times and its answer, also if the agent dies first."""

import os
import signal
import time

import pytest
from support.past import dialogs_of
from support.served import hexed
from support.world import eventually

pytestmark = pytest.mark.agents

TIMEOUT = 90


def standing(rig, agent, word):
    rig.ok("type", agent, word)
    return eventually(lambda: [each for each in dialogs_of(rig) if each.stands], TIMEOUT)[0]


def end(rig, agent, number):
    pid = rig.ok("explain", agent)["evidence"]["foreground_pid"]
    os.killpg(os.getpgid(pid), number)


def test_an_approval_in_the_pane_is_known_though_its_agent_dies_in_the_call(rig, agent):
    rig.hooked(agent)
    standing(rig, agent, "MOCK:TOOL=declined")
    rig.press(agent, "\x1b")
    eventually(lambda: dialogs_of(rig)[0].closed and rig.status(agent) == "idle", TIMEOUT)
    command = "touch begun && tail -f begun"
    standing(rig, agent, hexed("RUNESC" if agent == "codex" else "RUN", command))
    before = time.time()
    # An agent may drop a key that comes just as it asks.
    eventually(lambda: rig.status(agent) != "awaiting-approval" or rig.press(agent, "\r"), TIMEOUT)
    eventually((rig.demo / "begun").exists, TIMEOUT)
    eventually(lambda: dialogs_of(rig)[-1].is_approval, TIMEOUT)
    end(rig, agent, signal.SIGKILL)
    declined, approved = dialogs_of(rig)
    assert not declined.is_approval and not (rig.demo / "declined").exists()
    assert (approved.by, approved.asked, approved.outlasted_agent) == ("terminal", command, False)
    assert declined.closed < approved.opened < before < approved.closed


@pytest.mark.parametrize("how", ["hangup", "kill"])
def test_a_dialog_that_stands_when_its_agent_ends_was_not_answered(rig, agent, how):
    rig.hooked(agent)
    standing(rig, agent, "MOCK:TOOL=marker")
    rig.end(agent) if how == "hangup" else end(rig, agent, signal.SIGKILL)
    (found,) = eventually(lambda: [each for each in dialogs_of(rig) if each.closed], TIMEOUT)
    assert (found.outlasted_agent, found.by, found.is_approval) == (True, None, False)


def test_a_dialog_that_opencode_takes_down_as_it_quits_is_put_down_to_nobody(rig):
    rig.hooked("opencode")
    standing(rig, "opencode", "MOCK:TOOL=marker")
    end(rig, "opencode", signal.SIGHUP)
    eventually(lambda: not rig.running(lambda argv: "answer_watcher" in " ".join(argv)), TIMEOUT)
    (found,) = dialogs_of(rig)
    assert found.closed and not found.by and not found.is_approval


def test_claude_code_with_no_hook_tells_of_answers_in_its_pane(rig):
    rig.real("claude")
    for name, keys in (("approved", "\r"), ("declined", "\x1b"), ("ours", None)):
        dialog = rig.surrogate("--json", "type", "--wait", "claude", f"MOCK:TOOL={name}").json
        if keys:
            rig.press("claude", keys)
        else:
            rig.ok("answer", "claude", "yes", "--dialog", dialog["dialog"]["id"])
        eventually(lambda: rig.status("claude") == "idle", TIMEOUT)
    rig.ok("report")  # This ties its transcript to its history.
    found = [(each.asked, each.by, each.is_approval) for each in dialogs_of(rig)]
    assert found == [
        ("touch approved", "terminal", True),
        ("touch declined", "terminal", False),
        ("touch ours", "script", True),
    ]
