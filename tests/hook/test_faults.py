"""A hook that fails or goes away never breaks its agent, and leaves no sender free to press."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.hook_faults import SmallDisk, folders, install_at
from support.world import LIKE_PI, eventually

from surrogate.hook import records

CALL = json.dumps({"tool_name": "Bash", "tool_input": {"command": "echo hunter2"}})


def set_up(world, python=None, agent="pi"):
    program = (python, "-m", "surrogate") if python else ("surrogate",)
    files = world.call(*program, "--json", "setup", agent).json["files"]
    return next(Path(file) for file in files if file.endswith("/surrogate-hook"))


def at_work(world, launcher):
    """An agent in a turn that a message can join."""
    agent = world.agent("agent", *LIKE_PI, "--hook", str(launcher), program="pi")
    world.ok("type", "agent", "work MOCK:SLOW=120")
    world.shows("agent", "Working")
    assert world.ok("type", "agent", "joins")["delivery"] == "confirmed"
    return agent


def tell(world, launcher, event, agent=None, payload=CALL):
    """Run the launcher as this agent would. It must succeed and say nothing."""
    script = launcher.read_text().replace("$PPID", str(agent.pid if agent else os.getpid()))
    done = world.call("sh", "-c", script, str(launcher), event, input=payload)
    assert (done.code, done.out, done.err) == (0, "", "")


def is_barred(world, agent):
    before = agent.received()
    return world.ok("type", "agent", "later")["delivery"] == "queued" and agent.received() == before


@pytest.mark.parametrize("fault", ["full", "read_only"])
def test_a_call_that_could_not_be_marked_bars_senders_once_the_disk_is_well_again(world, fault):
    disk = SmallDisk(world)
    agent = at_work(world, launcher := set_up(world))
    with getattr(disk, fault)():
        tell(world, launcher, "call", agent)
    assert not records.marks(*folders(world, "pi")) and is_barred(world, agent)


@pytest.mark.parametrize(
    "change",
    [
        lambda world, launcher: world.ok("setup", "pi", "--remove"),
        lambda world, launcher: launcher.unlink(),
        lambda world, launcher: (launcher.unlink(), set_up(world)),
        lambda world, launcher: (launcher.parent / "extensions/surrogate.js").write_text(""),
    ],
    ids=["removed", "no launcher", "launcher back", "no plugin"],
)
def test_a_hook_that_goes_in_mid_turn_frees_no_sender(world, change):
    agent = at_work(world, launcher := set_up(world))
    change(world, launcher)
    assert is_barred(world, agent)


@pytest.mark.slow
@pytest.mark.parametrize("gone", ["bin/surrogate-hook", "bin/python", "lib"])
def test_a_call_that_was_missed_in_a_reinstall_bars_senders_for_the_turn(world, gone):
    venv = world.path / "it's $HOME"
    agent = at_work(world, launcher := set_up(world, install_at(venv)))
    (venv / gone).rename(world.path / "away")
    tell(world, launcher, "call", agent)
    (world.path / "away").rename(venv / gone)
    (folder,) = folders(world, "pi")
    joining = json.dumps({"session_id": records.state(folder).conversation})
    tell(world, launcher, "start", agent, joining)
    assert is_barred(world, agent)
    world.press("agent", "\x1b")
    eventually(lambda: "later" in agent.messages(), 30)
    assert records.is_unbroken(records.state(folder))


@pytest.mark.slow
def test_a_launcher_with_no_surrogate_still_waits_for_a_key_on_its_way(world):
    venv = world.path / "venv"
    tell(world, launcher := set_up(world, install_at(venv)), "prompt")
    (folder,) = folders(world, "pi")
    records.write(records.new_path(folder, records.CLAIM), records.new_claim(""))
    shutil.rmtree(venv)
    waiting = world.spawn(str(launcher), "call")
    eventually(lambda: world.running(lambda argv: argv[:1] == ["sleep"]))
    assert not records.is_unbroken(records.state(folder))
    assert (waiting.communicate(timeout=30)[0], waiting.returncode) == ("", 0)
    assert not records.claims(folder)


@pytest.mark.slow
def test_the_launcher_outlasts_a_build_and_then_surrogate_itself(world):
    data = world.path / """it's "$data\""""
    python = install_at(data / "build.first")
    (data / "venv").symlink_to("build.first")
    launcher = set_up(world, python, "claude")
    python = install_at(data / "build.second")
    (data / "venv").unlink()
    (data / "venv").symlink_to("build.second")
    shutil.rmtree(data / "build.first")

    def check():
        checks = world.call(python, "-m", "surrogate", "--json", "doctor").json["checks"]
        return next(check["detail"] for check in checks if check["name"] == "setup claude")

    assert "its hook runs" in check()
    (data / "venv/bin/surrogate-hook").write_text("import gone")
    assert check() == "its hook does not run"
    shutil.rmtree(data)
    tell(world, launcher, "call", payload=CALL + " " * (1 << 20))
    assert not folders(world, "claude")


@pytest.mark.each_case
@pytest.mark.parametrize(
    "words",
    [("prune-sessions", "agent"), ("sweep", "--yes"), ("setup", "pi", "--remove")],
    ids=lambda words: words[0],
)
def test_the_request_of_an_agent_that_has_gone_is_deleted(world, words):
    world.shell()
    agent = world.hooked_agent()
    tell(world, launcher := world.bin / "hook-of-claude", "call", agent)
    tell(world, launcher, "call", payload=CALL.replace("hunter2", "of a live agent"))
    assert "hunter2" in world.stored()
    if "agent" not in words:
        agent.kill()
    world.ok(*words)
    assert "hunter2" not in world.stored() and "of a live agent" in world.stored()


def test_remove_deletes_the_requests_of_a_live_agent(world):
    tell(world, launcher := set_up(world, agent="claude"), "prompt")
    tell(world, launcher, "call")
    assert "hunter2" in world.stored()
    world.ok("setup", "claude", "--remove")
    assert "hunter2" not in world.stored()


def test_new_names_setup_until_the_hook_is_there(world):
    def warnings(name):
        return world.ok("new", "--name", name, "--", world.launcher(name)[0]).get("warnings", [])

    assert ["`surrogate setup claude`" in warning for warning in warnings("first")] == [True]
    world.ok("setup", "claude")
    assert warnings("second") == []
