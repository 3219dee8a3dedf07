import fcntl
import os

import pytest
from support.world import SHELLS, eventually


def as_person(world, *arguments):
    """The exit status of a surrogate command on a terminal, and what it showed."""
    person = world.person(
        "sh", "-c", 'surrogate "$@"; echo "status $?."; sleep 60', "sh", *arguments
    )
    eventually(lambda: b"status " in person.output and person.output.rstrip().endswith(b"."))
    shown, _, status = person.output.decode().rpartition("status ")
    return int(status.strip().rstrip(".")), shown


def decisions(world, action):
    return [(r["decision"], r["session"]) for r in world.records() if r["action"] == action]


def test_listings_say_what_is_paused(world):
    world.shell()
    assert "paused" not in world.surrogate("who").err
    world.ok("pause", "shell")
    assert "input to shell is paused" in world.surrogate("who").err
    world.ok("pause")
    assert "all input is paused" in world.surrogate("prime").out


def test_a_pause_stops_input_to_that_session_alone(host):
    paused, other = host.recorder("paused"), host.recorder("other")
    assert host.ok("pause", "paused")["paused"] is True
    assert host.refused("type", "paused", "hello") == "paused"
    assert host.refused("send", "paused", "Enter") == "paused"
    other.expect_nothing()
    assert as_person(host, "resume", "paused")[0] == 0
    paused.expect_nothing()
    assert decisions(host, "pause") == decisions(host, "resume") == [("allow", "paused")]


def test_a_pause_for_all_stops_new_too(world):
    target = world.recorder()
    world.ok("pause")
    assert world.refused("type", "target", "hello") == "paused"
    assert world.refused("new", "--name", "fresh") == "paused"
    status, shown = as_person(world, "resume", "target")
    assert (status, "all input is still paused" in shown) == (0, True)
    assert world.refused("type", "target", "hello") == "paused"
    assert as_person(world, "resume")[0] == 0
    target.expect_nothing()


def test_a_bare_resume_lifts_single_pauses_as_the_refusal_promises(world):
    target = world.recorder()
    world.ok("pause", "target")
    assert as_person(world, "resume")[0] == 0
    target.expect_nothing()


def test_resume_needs_a_terminal(world):
    world.recorder()
    world.ok("pause")
    assert world.refused("resume") == "needs-person"
    assert world.refused("type", "target", "hello") == "paused"
    assert decisions(world, "resume") == [("deny", "")]


def test_an_agent_with_a_terminal_cannot_resume(world):
    world.recorder()
    world.ok("pause")
    agent = world.script("claude", "surrogate resume; sleep 60")
    world.person(str(agent)).sees("comes from an agent")
    assert world.refused("type", "target", "hello") == "paused"


def test_a_pause_does_not_wait_for_the_sessions_lock(world):
    world.recorder()
    device = world.tmux("display-message", "-p", "-t", "target", "#{pane_tty}").strip()
    with open(os.open(device, os.O_RDONLY | os.O_NOCTTY), "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        world.ok("pause", "target")
    assert world.refused("type", "target", "hello") == "paused"


def test_a_pause_holds_when_the_log_cannot_be_written(world):
    world.recorder()
    result = world.ok("pause", env={"SURROGATE_AUDIT_FILE": str(world.home)})
    assert "cannot write the audit log" in result["warnings"][0]
    assert world.refused("type", "target", "hello") == "paused"


def test_a_wrong_or_empty_name_pauses_nothing(world):
    target = world.recorder()
    for name in ("targe", ""):
        assert world.surrogate("--json", "pause", name).error == "not-found"
    target.expect_nothing()


@pytest.mark.parametrize("name", [["target"], []], ids=["one", "all"])
def test_a_pause_stops_callers_with_any_state_folder(host, name):
    target = host.recorder()
    shell, other = ({"XDG_STATE_HOME": str(host.path / each)} for each in ("shell", "other"))
    for pauser, caller in ((shell, {}), ({}, shell), (shell, other)):
        assert not host.ok("pause", *name, env=pauser).get("warnings")
        assert host.refused("type", "target", "hello", env=caller) == "paused"
        assert "is paused" in host.surrogate("who", env=caller).err
        assert host.person("surrogate", "resume", *name, env=caller).process.wait(30) == 0
        host.ok("type", "--dry-run", "target", "hello", env=pauser)
    target.expect_nothing()


@pytest.mark.parametrize("name", [["w1"], []], ids=["by name", "bare"])
def test_resume_lifts_the_pause_of_a_session_that_its_host_has_lost(host, name):
    host.ok("new", "--name", "w1", "--", *SHELLS["bash"])
    host.ok("pause", "w1")
    host.end("w1")
    eventually(lambda: host.surrogate("--json", "restart", "w1").error == "paused")
    assert as_person(host, "resume", *name)[0] == 0
    assert host.ok("restart", "w1")["status"] == "idle"
