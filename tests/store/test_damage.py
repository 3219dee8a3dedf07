"""A damaged state file is set aside and named, and everything else goes on."""

import shutil
import sys

import pytest
from support.world import SHELLS, eventually

DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "empty": lambda data: b"",
    "a list": lambda data: b"[]",
    "other types": lambda data: b'{"aliases": [], "launch": {"tags": 3}}',
}


def damage(file, how):
    file.write_bytes(damaged := DAMAGE[how](file.read_bytes()))
    return damaged


@pytest.mark.parametrize("how", DAMAGE)
def test_a_session_whose_state_is_lost_is_paused_until_resumed(host, how):
    host.ok("new", "--name", "hurt", "--", *SHELLS["bash"])
    (file,) = host.state.glob("sessions/*.json")
    other = host.recorder("other")
    damaged = damage(file, how)
    assert str(file) in host.ok("who")["warnings"][0]
    (kept,) = host.state.glob("damaged/*")
    assert kept.read_bytes() == damaged
    assert host.refused("type", "hurt", "true") == "paused"
    assert host.ok("sweep", "--yes", "--older-than", "0")["count"] == 0
    other.expect_nothing()
    assert host.person("surrogate", "resume", "hurt").process.wait(30) == 0
    assert host.surrogate("run", "hurt", "echo hi").out == "hi\n"


def assert_blames_the_damage(world, *words):
    error = world.surrogate("--json", *words).json["error"]
    assert error["code"] == "paused", (words, error)
    assert "was damaged" in error["message"] and "surrogate resume" in error["message"]


def test_a_message_whose_record_is_lost_is_not_called_a_persons_draft(host):
    agent = host.agent()
    host.ok("type", "--stage", "agent", "first")
    received = agent.received()
    damage(*host.state.glob("sessions/*.json"), "zeros")
    for verb, *more in (["clear"], ["submit"], ["type", "second"], ["send", "Enter"]):
        assert_blames_the_damage(host, verb, "agent", *more)
    agent.open_dialog()
    assert_blames_the_damage(host, "type", "agent", "second")
    host.ok("type", "--queue", "agent", "second")
    assert [each["waits_for"] for each in host.ok("queue", "agent")["messages"]] == ["paused"]
    assert agent.received() == received


def test_a_command_line_whose_record_is_lost_is_not_called_a_persons_typing(host):
    host.shell()
    host.ok("type", "--stage", "shell", "echo first")
    host.shows("shell", "echo first")
    damage(*host.state.glob("sessions/*.json"), "zeros")
    for verb in ("type", "run"):
        assert_blames_the_damage(host, verb, "shell", "second")
    assert "second" not in host.screen("shell")


@pytest.mark.parametrize("how", DAMAGE)
def test_damaged_aliases_are_restored_from_the_sessions_files(world, how):
    world.shell()
    world.ok("rename", "shell", "prod")
    damage(world.state / "aliases.json", how)
    done = world.surrogate("list")
    assert done.out.startswith("prod ") and "aliases.json is damaged" in done.err
    assert "warnings" not in world.ok("pause", "prod")


@pytest.mark.parametrize("call", [("list",), ("pause",), ("pause", "shell"), ("sweep", "--yes")])
def test_whichever_verb_meets_the_damage_first_works(world, call):
    world.shell()
    world.ok("rename", "shell", "prod")
    for file in (world.state / "aliases.json", *world.state.glob("sessions/*.json")):
        damage(file, "zeros")
    assert len(world.ok(*call)["warnings"]) == 2


@pytest.mark.slow
def test_doctor_reports_damage_until_it_is_cleared_away(world):
    world.shell()
    world.ok("pause", "shell")
    (file,) = world.state.glob("sessions/*.json")
    damage(file, "cut short")

    def check():
        checks = world.surrogate("--json", "doctor").json["checks"]
        return next(check for check in checks if check["name"] == "state")

    found = check()
    assert found["status"] == "fail" and file.name in found["detail"]
    world.call("sh", "-c", found["fix"].partition("; then ")[2])
    assert check()["status"] == "ok"


def test_a_dead_pane_with_no_pid_has_ended(world):
    world.shell()
    world.tmux("set-option", "-g", "remain-on-exit", "on")
    world.start("dead", "sh", "-c", "exit 3")
    # tmux can miss the signal that a pane's program has ended. The end of any child makes it look.
    asked = ("run-shell", "true", ";", "display-message", "-p", "-t", "dead")
    eventually(lambda: world.tmux(*asked, "#{pane_dead} #{pane_dead_status}") == "1 3\n")
    # This tmux answers as those after 3.7 do.
    tmux = shutil.which("tmux", path=world.env["PATH"])
    pid, new = "#{pane_pid}", "#{?pane_dead,,#{pane_pid}}"
    call = f"os.execv({tmux!r}, [word.replace({pid!r}, {new!r}) for word in sys.argv])"
    world.script("tmux", f"import os, sys; {call}", sys.executable)
    states = {row["session"]: row["status"] for row in world.ok("who")["sessions"]}
    assert states == {"shell": "idle", "dead": "ended"}
    assert world.ok("read", "dead")["exit_code"] == 3
    assert world.surrogate("type", "dead", "hello").code == 6
    assert world.ok("prune-sessions", "dead")["count"] == 1
