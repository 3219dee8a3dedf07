"""A grant takes effect in a hooked agent, by its hook's reply or by a key, and nobody is told."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import psutil
import pytest
from support.served import hexed
from support.stream import Events
from support.world import eventually

import surrogate
from surrogate import hosts
from surrogate.gateway.channel import Channel
from surrogate.hook import answers, judging, notices
from surrogate.model.settings import Settings
from surrogate.store import session_state

pytestmark = pytest.mark.slow

DIALOG = "Do you want to proceed?"
ASKS = {"hook_event_name": "PermissionRequest"}
# The first time, it names its caller, and holds its verdict back for as long as that file is there.
SLOW_DCG = """case "$*" in *"pytest -q"*) mkdir {file}.once && echo $PPID > {file} ;; esac
n=0; while [ -e {file} ] && [ $((n += 1)) -lt 600 ]; do sleep 0.05; done
echo '{{"decision": "allow"}}'"""


def worker(world, *flags):
    (folder := world.home / "shop").mkdir()
    return world.hooked_agent("agent", *flags, cwd=folder)


def give(world):
    person = world.person("surrogate", "grant", "agent", "--for", "1h", "--command", "pytest")
    return eventually(lambda: person and world.ok("grant")["grants"])[0]["id"]


def ask(world, *commands):
    words = " ".join(hexed("ASK", command) for command in commands)
    return world.surrogate("--json", "type", "--wait", "agent", words)


def logged(world, action):
    """The actions on record, once the hook and its watchers have nothing left to log."""
    prefixes = "mark-", answers.ENDED, answers.JUDGING
    eventually(lambda: not any([*world.state.glob(f"hooks/*/{each}*")] for each in prefixes), 30)
    return world.ok("audit", "--action", action)["actions"]


def being_judged(world):
    """Have a request drawn and held in its judging. This gives the file that holds it."""
    world.script("dcg", SLOW_DCG.format(file=(file := world.path / "judge")))
    world.ok("type", "agent", hexed("ASK", "pytest -q"))
    eventually(lambda: file.exists() and file.read_text())
    world.shows("agent", DIALOG)
    return file


def tell(world, agent, event, command, *options, **payload):
    """Call the hook in the agent's name."""
    program = [sys.executable, *options, Path(sys.executable).with_name("surrogate-hook")]
    payload |= {"tool_name": "Bash", "tool_input": {"command": command}}
    return subprocess.run(
        [*program, "claude", str(agent.pid), event],
        input=json.dumps({**payload, "cwd": str(world.home / "shop")}),
        env=world.env,
        check=True,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("flags", [(), ("--draws-early",), ("--no-reply",)])
def test_a_covered_request_ends_no_wait_and_any_other_asks_as_before(world, flags):
    agent = worker(world, *flags)
    grant, events = give(world), Events(world)
    commands = ["pytest", "pytest -q", "pytest -q"]
    assert ask(world, *commands).code == 0
    events.until("turn-ended")
    assert "needs-person" not in events.kinds()
    assert [use["command"] for use in logged(world, "approve")] == commands
    assert not logged(world, "answer")
    by_key = [each["choice"] for each in agent.events("approve")]
    expected = ([1, 1, 1], 0) if "--no-reply" in flags else ([], 3)
    assert (by_key, len(agent.events("granted"))) == expected

    dialog = ask(world, "pytest; rm -r x").json["dialog"]
    events.until("needs-person")
    world.ok("answer", "agent", "no", "--dialog", dialog["id"])
    world.ok("grant", "--revoke", grant)
    assert ask(world, "pytest").code == 7
    assert len(agent.events("approve", "granted")) == 3


@pytest.mark.parametrize("flag", ["--draws-early", "--no-reply"])
def test_a_dialog_takes_no_key_while_it_is_judged_and_shows_once_its_judge_is_killed(world, flag):
    agent = worker(world, flag)
    give(world)
    events, file = Events(world), being_judged(world)
    (judge := psutil.Process(int(file.read_text()))).suspend()  # It would give up on a slow DCG.
    waiting = world.spawn("surrogate", "--json", "wait", "agent", "-t", "60")
    state, keys = world.ok("read", "agent"), agent.received()
    assert state["status"] == "running" and "dialog" not in state
    assert not world.surrogate("--json", "who", "--needs-person").json["sessions"]
    assert waiting.poll() is None and "needs-person" not in events.kinds()
    sending = world.spawn("surrogate", "--json", "send", "agent", "Enter")
    judge.kill()
    file.unlink()
    assert json.loads(waiting.communicate(timeout=60)[0])["status"] == "awaiting-approval"
    assert not json.loads(sending.communicate(timeout=60)[0])["ok"]
    events.until("needs-person")
    assert agent.received() == keys and not agent.events("approve", "granted")


@pytest.mark.parametrize("flag", ["--draws-early", "--no-reply"])
def test_a_person_who_answers_first_wins(world, flag):
    agent = worker(world, flag)
    give(world)
    file = being_judged(world)
    agent.decline()
    eventually(lambda: agent.events("decline"))
    file.unlink()
    assert ask(world, "pytest -x").code == 0
    (answer,) = logged(world, "answer")
    assert (answer["via"], answer["choice"]) == ("terminal", "Declined")
    uses = [use["command"] for use in logged(world, "approve") if use["decision"] == "allow"]
    assert uses == ["pytest -x"] and len(agent.events("approve", "granted")) == 1


def test_a_person_who_answers_just_before_the_key_is_on_record(world, monkeypatch):
    worker(world)
    last_look = Channel._last_look
    dialog = ask(world, "make").json["dialog"]["id"]
    eventually(lambda: [*world.state.glob(f"hooks/*/{answers.SHOWN}*")])

    def after_a_person(channel, stroke):
        world.press("agent", "1")
        eventually(lambda: not [*world.state.glob("hooks/*/mark-*")])
        return last_look(channel, stroke)

    monkeypatch.setattr(Channel, "_last_look", after_a_person)
    with mock.patch.dict(os.environ, world.env, clear=True), pytest.raises(surrogate.Refused):
        surrogate.Client().answer("agent", "yes", dialog=dialog)
    allowed = [each for each in logged(world, "answer") if each["decision"] == "allow"]
    assert [each["via"] for each in allowed] == ["terminal"]


def test_a_dialog_that_gets_another_id_while_it_is_judged_is_still_approved_once(world):
    agent = worker(world, "--no-reply")
    give(world)
    file = being_judged(world)
    # A look that began before the dialog opened leaves this behind.
    session_state.note_dialog_closed(hosts.find(Settings(world.env, world.home, None), "agent"))
    file.unlink()
    assert world.surrogate("wait", "agent").code == 0
    assert len(agent.events("approve")) == 1


def test_an_approval_that_the_agent_does_not_take_leaves_a_need_and_the_true_answer(world):
    launcher = world.hook()
    world.script("deaf", f"exec >/dev/null\n{Path(launcher).read_text()}")
    (folder := world.home / "shop").mkdir()
    agent = world.agent("agent", "--hook", str(world.bin / "deaf"), cwd=folder)
    give(world)
    assert ask(world, "pytest").code == 7
    agent.decline()
    world.ok("type", "--wait", "agent", "next")
    (use,), (answer,) = logged(world, "approve"), logged(world, "answer")
    assert (answer["call"], answer["choice"]) == (use["call"], "Declined")


def test_a_grant_answers_a_dialog_that_already_stands(world):
    agent = worker(world)
    assert ask(world, "pytest").code == 7
    give(world)
    (approval,) = eventually(lambda: agent.events("approve"))
    assert approval["choice"] == 1
    assert len(logged(world, "approve")) == 1 and not logged(world, "answer")


@pytest.mark.parametrize(("first_line", "is_approved"), [("rm -r x", False), ("pytest -x", True)])
def test_two_requests_that_look_alike_must_both_be_covered(world, first_line, is_approved):
    agent, tall = worker(world, "--no-reply"), "".join(f"pytest {n}\n" for n in range(60))
    give(world)
    tell(world, agent, "call", f"{first_line}\n{tall}", tool_use_id="other", agent_id="beside")
    assert ask(world, f"pytest\n{tall}").code == (0 if is_approved else 7)
    assert len(agent.events("approve")) == is_approved


def test_the_hook_approves_only_as_its_agent_asks_and_is_light_with_no_grant(world):
    agent = worker(world)
    imports = tell(world, agent, "ask", "pytest", "-Ximporttime", **ASKS).stderr
    assert "surrogate.grants" not in imports and "surrogate.model" not in imports
    give(world)
    assert not tell(world, agent, "call", "pytest -q", **ASKS).stdout
    assert json.loads(tell(world, agent, "ask", "pytest -q", **ASKS).stdout) == notices.APPROVAL


def test_an_agent_that_runs_inside_a_covered_ones_command_is_not_covered(world):
    agent = worker(world)
    give(world)
    request = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, **ASKS}
    payload = shlex.quote(json.dumps({**request, "cwd": str(world.home / "shop")}))
    inner = f"for e in start prompt call ask; do echo {payload} | {world.hook()} $e; done; :"
    world.ok("type", "--wait", "agent", hexed("RUN", shlex.join(["sh", "-c", inner])))
    assert [each["out"] for each in agent.events("ran")] == [""]
    assert not world.ok("audit", "--action", "approve")["actions"]
    assert any(world.state.glob("hooks/*/mark-*")) and (world.state / judging.GRANTS).exists()
