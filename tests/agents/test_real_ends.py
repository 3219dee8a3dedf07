"""What a real agent leaves undone when it goes with its host reaches its sender or a person."""

import psutil
import pytest
from support.world import eventually

pytestmark = pytest.mark.agents


def has_heard(rig, word):
    return any(word in text for texts in rig.heard() for text in texts)


def crash(rig):
    """Kill all of the session and any daemon, as a power cut would."""
    root = psutil.Process(int(rig.tmux("display-message", "-p", "-t", "w1", "#{pane_pid}")))
    daemons = rig.running(lambda argv: "app-server" in argv)
    doomed = [root, *root.children(recursive=True), *daemons]
    for process in doomed:
        process.suspend()
    for process in {*doomed}:
        process.kill()
    eventually(lambda: all(not p.is_running() or p.status() == "zombie" for p in doomed))


def needs(rig):
    rows = rig.ok("who", "--needs-person")["sessions"]
    return {need["id"]: need["kind"] for row in rows for need in row["needs"]}


def test_its_cut_off_turn_and_its_unread_message_are_told(rig, agent):
    rig.started(agent, "w1")
    rig.ok("type", "--wait", "w1", "MOCK:SAY=earlier")
    repeat = "type", "--key", "k", "w1", "task MOCK:SLOW=200"
    task = rig.ok(*repeat)["id"]
    eventually(lambda: has_heard(rig, "task"))
    steer = rig.ok("type", "--queue", "w1", "steer")
    crash(rig)

    assert [row["session"] for row in rig.ok("who", "--lost")["sessions"]] == ["w1"]
    told = needs(rig)
    delivery = rig.ok("audit", "show", steer["id"])["delivery"]
    assert told.pop(task) == "lost" and not has_heard(rig, "steer")
    if steer["delivery"] == "queued":  # It still waits, and would be the next message.
        rig.ok("queue", "--cancel", steer["id"])
    else:
        assert told == {steer["id"]: "undelivered"}
        assert delivery == ("unconfirmed" if agent == "codex" else "rejected")

    rig.inside_ok("restart", "w1", "-t", "90")
    assert needs(rig)[task] == "cut-off"
    for words in (("wait", "w1"), (*repeat[:3], "--wait", *repeat[3:])):
        done = rig.surrogate(*words)
        assert done.code == 8 and "cut off" in done.err and "earlier" not in done.out
    rig.ok("type", "w1", "later")
    eventually(lambda: has_heard(rig, "later") and task not in needs(rig))
    assert delivery != "rejected" or not has_heard(rig, "steer")


def test_a_first_turn_that_is_cut_off_is_told_too(rig, agent):
    rig.started(agent, "w1")
    task = rig.ok("type", "w1", "task MOCK:SLOW=200")["id"]
    eventually(lambda: has_heard(rig, "task"))
    crash(rig)
    assert task in needs(rig) and rig.ok("audit", "show", task)["delivery"] != "rejected"
