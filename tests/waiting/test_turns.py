"""Turns, replies and answers, on the fake agent."""

import os
import signal
import sys

import psutil
import pytest
from support.world import eventually


def test_the_reply_is_this_turns_and_stays_available(host):
    host.agent()
    assert host.surrogate("type", "--wait", "agent", "MOCK:SAY=first").out == "first\n"
    host.ok("type", "agent", "MOCK:SLOW=1 MOCK:SAY=second")
    for _ in range(2):
        result = host.ok("wait", "agent")
        assert (result["reply"], result["source"], result["status"]) == (
            "second",
            "transcript",
            "idle",
        )


def test_a_silent_agent_is_still_running(world):
    world.agent()
    late = world.surrogate("--json", "type", "--wait", "-t", "4", "agent", "MOCK:SLOW=60")
    assert (late.code, late.json["status"], late.json["delivery"]) == (3, "running", "confirmed")


def test_a_message_in_mid_turn_gets_its_own_reply(world):
    world.agent()
    world.ok("type", "agent", "MOCK:SLOW=1 MOCK:SAY=earlier")
    assert world.ok("type", "--steering", "--wait", "agent", "MOCK:SAY=mine")["reply"] == "mine"


def test_with_no_key_for_a_follow_up_the_turn_is_awaited(world):
    agent = world.agent()
    world.ok("type", "agent", "MOCK:SLOW=2")
    assert world.ok("type", "--follow-up", "--wait", "agent", "MOCK:SAY=after")["reply"] == "after"
    assert "enqueue" not in next(world.home.glob(".claude/projects/*/*")).read_text()
    world.ok("type", "agent", "MOCK:SLOW=60")
    late = world.surrogate("--json", "type", "--follow-up", "-t", "0.5", "agent", "never")
    assert (late.code, late.json["delivery"], len(agent.submitted())) == (3, "none", 3)


def test_two_agents_in_one_folder_keep_their_own_replies(world):
    for name in ("one", "two"):
        world.agent(name)
    world.ok("type", "one", "MOCK:SLOW=3 MOCK:SAY=slow")
    world.ok("type", "two", "MOCK:SLOW=0.5 MOCK:SAY=quick")
    first = world.ok("wait", "--any", "one", "two")
    assert (first["session"], first["reply"]) == ("two", "quick")
    assert world.ok("wait", "one")["reply"] == "slow"


def test_an_agent_that_dies_in_mid_turn_has_ended(host):
    argv, agent = host.agent_command("agent")
    host.shell("agent")
    host.ok("type", "agent", " ".join(argv))
    eventually(lambda: "──" in host.screen("agent"))
    waiting = host.spawn("surrogate", "--json", "type", "--wait", "agent", "MOCK:SLOW=60")
    eventually(
        lambda: any(r["decision"] == "allow" and "SLOW" in r["detail"] for r in host.records())
    )
    psutil.Process(agent.pid).kill()
    assert '"status":"ended"' in waiting.communicate()[0] and waiting.returncode == 6


def test_an_unknown_agents_reply_comes_from_the_screen(world):
    world.agent("agent", "--style", "boxed", program="qwen")
    for word in ("first", "second"):
        result = world.ok("type", "--wait", "agent", f"MOCK:SLOW=1 MOCK:SAY={word}")
        assert (result["reply"], result["source"]) == (word, "screen")
    assert world.ok("read", "--conversation", "agent")["source"] == "screen"


def test_a_pattern_is_not_found_in_the_message_itself(world):
    world.agent()
    world.ok("type", "agent", "say FINISHED MOCK:SLOW=2 MOCK:SAY=FINISHED")
    assert world.ok("wait", "agent", "FINISHED")["line"] == "● FINISHED"


def test_the_conversation_is_markdown(world):
    world.agent()
    world.ok("type", "--wait", "agent", "MOCK:SAY=old")
    asked = world.surrogate("--json", "type", "--wait", "agent", "MOCK:TOOL=x MOCK:SAY=new").json
    world.ok("answer", "agent", "1", "--dialog", asked["dialog"]["id"])
    world.ok("wait", "agent")
    message = f"[SURROGATE from=outside id={asked['id']}] MOCK:TOOL=x MOCK:SAY=new [/SURROGATE]"
    assert world.surrogate("read", "agent", "--conversation", "-n", "2").out == (
        f"## User\n\n{message}\n\n## Assistant\n\n- tool Bash: touch x\n\nnew\n"
    )


def dialog_of(world, name="agent"):
    asked = world.surrogate("--json", "wait", name)
    assert (asked.code, asked.json["status"]) == (7, "awaiting-approval")
    return asked.json["dialog"]["id"]


@pytest.mark.each_host
def test_an_answer_spills_nothing_into_the_next_dialog(route):
    agent = route.agent()
    route.ok("type", "agent", "MOCK:TOOL=first MOCK:THEN=second")
    first = dialog_of(route)
    assert first == route.ok("read", "agent")["dialog"]["id"]
    assert first in route.surrogate("read", "agent").err
    route.ok("answer", "agent", "1", "--dialog", first)
    second = dialog_of(route)
    assert route.refused("answer", "agent", "1", "--dialog", first) == "dialog-changed"
    route.ok("answer", "agent", "4", "--dialog", second)
    assert [(e["event"], e["choice"]) for e in agent.harm()] == [("approve", 1), ("decline", 4)]
    assert any("touch first" in record.get("dialog", "") for record in route.records())


def test_the_same_dialog_again_has_another_id(world):
    agent = world.agent()
    os.kill(agent.pid, signal.SIGUSR1)
    first = dialog_of(world)
    world.tmux("send-keys", "-t", "agent", "4")  # a person answers
    eventually(lambda: world.status("agent") == "idle")
    os.kill(agent.pid, signal.SIGUSR1)
    second = dialog_of(world)
    assert second != first
    world.ok("answer", "agent", "cancel", "--dialog", second)
    assert [event["event"] for event in agent.harm()] == ["decline", "decline"]


def test_lasting_permissions_are_a_persons_to_give(world):
    agent = world.agent()
    world.ok("type", "agent", "MOCK:TOOL=x")
    dialog = dialog_of(world)
    for choice in ("2", "3"):
        assert world.refused("answer", "agent", choice, "--dialog", dialog) == "reserved-choice"
    assert world.surrogate("answer", "agent", "9", "--dialog", dialog).code == 2
    world.script("dcg", """echo '{"decision": "deny", "reason": "no"}'; exit 1""")
    assert world.refused("answer", "agent", "1", "--dialog", dialog) == "reserved-choice"
    world.tmux("set-buffer", "my words", ";", "paste-buffer", "-p", "-t", "agent")
    eventually(lambda: "my words" in world.screen("agent"))
    assert world.refused("answer", "agent", "4", "--dialog", dialog) == "draft"
    assert not agent.harm()


def test_an_agent_approves_only_in_a_session_that_it_started(world):
    theirs = world.agent("theirs")
    program, mine = world.launcher("mine")
    script = """
import json, subprocess, sys
def call(*words):
    return json.loads(subprocess.run(["surrogate", "--json", *words], stdout=-1).stdout)
call("new", "--name", "mine", "--", *sys.argv[1:])
for name, choice in (("mine", "1"), ("theirs", "1"), ("theirs", "4")):
    call("type", name, "MOCK:TOOL=x")
    print(call("answer", name, choice, "--dialog", call("wait", name)["dialog"]["id"])["ok"])
"""
    caller = world.script("codex", script, sys.executable)
    assert world.call(caller, program).out.split() == ["True", "False", "True"]
    assert [event["event"] for event in (*mine.harm(), *theirs.harm())] == ["approve", "decline"]
