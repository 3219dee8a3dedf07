import json
import os
import signal
import subprocess
import sys

import pytest
from support.world import eventually

PASSWORD = "tr0ub4dor-and-3"
HOSTILE = '-u <b>"x" & \\n $(touch pwned)'


def begin(world, *arguments):
    """A handoff that has asked, and is now waiting."""
    argv = ("surrogate", "--json", "handoff", *arguments)
    waiting = world.spawn(*argv, stderr=subprocess.PIPE, start_new_session=True)
    assert "surrogate attach" in waiting.stderr.readline()
    return waiting


def result_of(waiting):
    out, _ = waiting.communicate(timeout=30)
    return waiting.returncode, json.loads(out)


def decisions(world):
    return [r["decision"] for r in world.records() if r["action"] == "handoff"]


def log_arguments(world, program):
    file = world.path / "arguments"
    world.script(
        program, f"import sys, json; json.dump(sys.argv[1:], open('{file}', 'w'))", sys.executable
    )
    return lambda: json.loads(file.read_text())


def test_it_returns_once_a_draft_is_gone(world):
    world.agent()
    world.tmux("send-keys", "-t", "agent", "-l", "half a thought")
    eventually(lambda: "half a thought" in world.screen("agent"))
    assert world.refused("send", "agent", "/model", "Enter") == "draft"
    waiting = begin(world, "agent")
    world.tmux("send-keys", "-t", "agent", "C-u")
    code, result = result_of(waiting)
    assert (code, result["outcome"]) == (0, "answered")


@pytest.mark.each_host
def test_a_person_types_the_password_and_surrogate_never_has_it(host):
    host.shell()
    host.script("login", "import getpass; print('length', len(getpass.getpass()))", sys.executable)
    stopped = host.surrogate("--json", "run", "shell", "login")
    assert (stopped.code, stopped.json["status"]) == (124, "awaiting-secret")
    assert any("handoff" in way for way in stopped.json["next"])
    waiting = begin(host, "shell", "--reason", "the deploy needs your password")
    person = host.person("surrogate", "attach", "shell")
    person.sees("Password")
    assert waiting.poll() is None
    person.press(f"{PASSWORD}\r")
    code, result = result_of(waiting)
    assert (code, result["outcome"]) == (0, "answered")
    assert f"length {len(PASSWORD)}" in host.ok("wait", "shell")["output"]
    assert decisions(host) == ["attempt", "allow"]
    files = [host.log, *(file for file in host.home.rglob("*") if file.is_file())]
    assert [file for file in files if PASSWORD.encode() in file.read_bytes()] == []


def test_it_ends_when_the_person_has_answered_a_dialog(host):
    agent = host.agent()
    os.kill(agent.pid, signal.SIGUSR1)
    eventually(lambda: host.status("agent") == "awaiting-approval")
    waiting = begin(host, "agent")
    person = host.person("surrogate", "attach", "agent")
    person.sees("Yes")
    person.press("\r")
    assert result_of(waiting)[1]["outcome"] == "answered"
    assert len(agent.events("approve")) == 1


def test_a_visit_does_not_end_it_while_the_password_prompt_stands(world):
    world.start("login", sys.executable, "-c", "import getpass; getpass.getpass()")
    eventually(lambda: world.status("login") == "awaiting-secret")
    waiting = begin(world, "login", "-t", "2")
    world.attach("login").leave()
    code, result = result_of(waiting)
    assert (code, result["status"]) == (3, "awaiting-secret")


def test_with_no_prompt_it_ends_when_the_person_has_attached_and_left(host):
    host.shell()
    waiting = begin(host, "shell")
    person = host.person("surrogate", "attach", "shell")
    person.sees("bash")
    person.press("sleep 4; echo mended-$((1 + 1))\r")
    person.sees("mended-2")
    assert waiting.poll() is None
    person.leave()
    code, result = result_of(waiting)
    assert (code, result["outcome"]) == (0, "left")


def test_other_callers_reading_are_not_taken_for_a_person(host):
    host.shell()
    waiting = begin(host, "shell", "-t", "3")
    while waiting.poll() is None:
        host.screen("shell")
    code, result = result_of(waiting)
    assert (code, result["error"]["code"]) == (3, "timeout")
    assert decisions(host) == ["attempt", "fail"]


def test_a_session_that_ends_ends_the_wait(world):
    world.shell()
    waiting = begin(world, "shell")
    world.tmux("kill-session", "-t", "=shell")
    assert result_of(waiting)[0] == 6


def test_the_reason_stays_text_in_notify_send(world):
    world.shell()
    arguments = log_arguments(world, "notify-send")
    assert world.surrogate("handoff", "shell", "--notify", "--reason", HOSTILE, "-t", "0").code == 3
    *_, divider, _, body = arguments()
    assert divider == "--"
    assert body.startswith('-u &lt;b&gt;"x" &amp; \\\\n $(touch pwned)')


def test_the_reason_is_no_part_of_the_applescript(world):
    world.shell()
    arguments = log_arguments(world, "osascript")
    world.surrogate("handoff", "shell", "--notify", "--reason", HOSTILE, "-t", "0")
    *script, body = arguments()
    assert body.startswith(HOSTILE)
    assert "pwned" not in " ".join(script)


def test_without_a_desktop_it_rings_the_bell(world):
    world.shell()
    world.script("notify-send", "exit 1")
    person = world.person("surrogate", "handoff", "shell", "--notify")
    person.sees("needs a person")
    assert b"\a" in person.output
