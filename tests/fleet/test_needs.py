"""`who --needs-person`, and handoffs that stay open."""

import json
import subprocess
import sys

from support.world import eventually


def needs(world):
    rows = world.ok("who", "--needs-person")["sessions"]
    return [(row["session"], need["kind"]) for row in rows for need in row["needs"]]


def time_out(world, name, reason="look"):
    assert world.surrogate("handoff", "-t", "0", "--reason", reason, name).code == 3


def test_one_list_has_all_that_needs_a_person_and_nothing_else(host):
    host.agent("dialog").open_dialog()
    for name in ("failed", "fine", "draft"):
        host.agent(name)
    host.surrogate("type", "--wait", "failed", "MOCK:FAIL=400")
    host.press("draft", "half a thought")
    host.start("secret", sys.executable, "-c", "import getpass; getpass.getpass()")
    host.start("question", sys.executable, "-c", "input('Continue? [y/N] ')")
    for name in ("idle", "handed", "typing"):
        host.shell(name)
    host.press("typing", "ls -")
    time_out(host, "handed")
    wanted = [
        ("handed", "handoff"),
        ("secret", "secret"),
        ("dialog", "dialog"),
        ("question", "question"),
        ("failed", "turn-failed"),
    ]
    eventually(lambda: needs(host) == wanted)
    assert "touch signalled" in host.surrogate("who", "--needs-person").out
    host.ok("type", "--wait", "failed", "again")
    assert needs(host) == wanted[:-1]


def test_a_handoff_that_timed_out_stays_until_its_prompt_is_answered(host):
    host.start("login", "bash", "-c", "read -sp 'Password: '; sleep 600")
    eventually(lambda: host.status("login") == "awaiting-secret")
    time_out(host, "login")
    time_out(host, "login")
    assert needs(host) == [("login", "handoff"), ("login", "secret")]
    host.press("login", "hunter2\r")
    eventually(lambda: needs(host) == [])
    assert not [*host.state.glob("handoffs/*.json")]


def test_a_handoff_with_no_prompt_stays_until_a_person_has_come_and_left(host):
    host.shell()
    waiting = host.spawn("surrogate", "handoff", "shell", stderr=subprocess.PIPE)
    assert "needs a person" in waiting.stderr.readline()
    waiting.kill()
    waiting.communicate()
    assert needs(host) == [("shell", "handoff")]
    person = host.person("surrogate", "attach", "shell")
    eventually(lambda: person.output and host.is_attached("shell"))
    assert needs(host) == [("shell", "handoff")]
    host.detach(person)
    eventually(lambda: needs(host) == [])


def test_a_handoff_ends_with_its_session(world):
    world.shell()
    world.shell("other")
    time_out(world, "shell")
    world.end("shell")
    eventually(lambda: needs(world) == [] and not [*world.state.glob("handoffs/*.json")])


def test_a_handoff_is_withdrawn_by_its_caller_or_a_script(world):
    world.shell()
    lead, stranger = world.agent("lead"), world.agent("stranger")
    assert lead.call("handoff", "-t", "0", "shell")["exit"] == 3
    assert stranger.call("handoff", "--cancel", "shell")["error"]["code"] == "not-yours"
    assert lead.call("handoff", "--cancel", "shell")["outcome"] == "withdrawn" and not needs(world)
    waiting = world.spawn("surrogate", "--json", "handoff", "shell", stderr=subprocess.PIPE)
    assert "needs a person" in waiting.stderr.readline()
    world.ok("handoff", "--cancel", "shell")
    assert json.loads(waiting.communicate(timeout=30)[0])["error"]["code"] == "withdrawn"
    assert world.surrogate("handoff", "--cancel", "shell").code == 1
