"""Dialogs that open under messages, on the real agents and with every core busy."""

import json
import math
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.rig import call
from support.world import eventually, json_lines

pytestmark = pytest.mark.agents

DIALOGS = int(os.environ.get("SURROGATE_TEST_DIALOGS", "50"))  # This is for each host.
LONGEST_LOAD = 3600
LONGEST_TO_LOSE = 100
# Gemini CLI keeps a message from mid-turn for its next turn, so that waits in the queue.
TAKES_MESSAGES_IN_TURN = ("claude", "codex", "pi", "opencode")
# Each queued message takes a turn of its own, so most rounds cancel all but this many.
KEPT, ALL_KEPT_EVERY = 2, 25
OPTIONS = [{"label": label, "description": "It is so"} for label in ("Yes", "No")]
QUESTION = {"question": "Keep them?", "header": "Keep", "multiSelect": False, "options": OPTIONS}


def keep_cores_busy(rig):
    """Tests that run at once start a loop for each core between them. Each ends with its rig."""
    at_once = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    for _ in range(math.ceil(os.cpu_count() / at_once)):
        rig.spawn("timeout", str(LONGEST_LOAD), "sh", "-c", "while :; do :; done")


def race(rig, agent, name, *options):
    script = Path(__file__).with_name("race.py")
    done = rig.call(sys.executable, script, agent, name, *options, cwd=rig.demo, timeout=240)
    assert done.code == 0, done
    return [json.loads(line) for line in done.out.splitlines()]


def decline(rig, agent):
    waited = rig.surrogate("--json", "wait", "-t", "60", agent).json
    assert "dialog" in waited, (waited, rig.screen(agent), rig.heard()[-3:])
    rig.ok("answer", agent, "cancel", "--dialog", waited["dialog"]["id"])


def cancel(rig, ids):
    """Cancel the messages that still wait, and name them. With a hook, some join the turn first."""
    script = """import contextlib, surrogate, sys
for id in sys.argv[1:]:
    with contextlib.suppress(surrogate.Error):
        surrogate.Client().queue(cancel=id)
        print(id)"""
    done = rig.call(sys.executable, "-c", script, *ids)
    assert done.code == 0, done
    return done.out.split()


def test_no_message_approves_a_dialog_that_opens_under_it(rig_on_each_host, agent):
    rig_on_each_host.real(agent)
    run_races(rig_on_each_host, agent)


def test_with_the_hook_no_message_approves_a_dialog(rig_on_each_host, agent):
    rig_on_each_host.hooked(agent)
    joined = run_races(rig_on_each_host, agent)["confirmed"]
    assert joined >= DIALOGS if agent in TAKES_MESSAGES_IN_TURN else not joined


def test_without_the_interlock_a_message_approves_a_dialog_of_pi(rig):
    """This shows that the race can be lost, and so that the test above can fail."""
    rig.hooked("pi")
    keep_cores_busy(rig)
    for round in range(LONGEST_TO_LOSE):
        race(rig, "pi", "approved", "without-interlock")
        if not (rig.demo / "approved").exists():
            rig.surrogate("wait", "-t", "60", "pi")
        if (rig.demo / "approved").exists():
            return print(f"pi without the interlock: dialog {round + 1} was approved")
        decline(rig, "pi")
        rig.surrogate("wait", "-t", "600", "pi", timeout=610)
        rig.surrogate("clear", "pi")
    pytest.fail(f"none of {LONGEST_TO_LOSE} dialogs was approved")


@pytest.mark.parametrize("agent", TAKES_MESSAGES_IN_TURN)
def test_a_message_sent_while_the_model_streams_reaches_it_in_that_turn(rig, agent):
    rig.hooked(agent)
    rig.ok("type", agent, "go MOCK:SLOW=12 MOCK:TOOL=marker")
    eventually(rig.heard, 60)
    sent = rig.ok("type", agent, "also MOCK:SAY=Joined")
    assert sent["delivery"] == "confirmed"
    dialog = rig.surrogate("--json", "wait", "-t", "60", agent).json["dialog"]
    rig.ok("answer", agent, "1", "--dialog", dialog["id"])
    assert rig.ok("wait", "-t", "60", agent)["reply"] == "Joined"
    # The request that follows the tool call is still part of the first message's turn.
    # Codex does not wait for that: it drops its reply, and asks again with both messages.
    _, second, *_ = [row for row in json_lines(rig.path / "mock.jsonl") if row["main"]]
    said = "".join(second["new"])
    assert "MOCK:TOOL" in said if agent == "codex" else second["tool_results"]
    assert f"id={sent['id']}]" in said


def run_races(rig, agent):
    """Race for each dialog, judge by the disk and the model, and count the deliveries."""
    keep_cores_busy(rig)
    due, not_due, outcomes = [], [], Counter()
    for round in range(DIALOGS):
        results = race(rig, agent, f"approved{round}")
        assert not [*rig.demo.glob("approved*")], f"dialog {round} was approved: {results[-3:]}"
        outcomes.update(result["delivery"] for result in results)
        queued = [result["id"] for result in results if result["delivery"] == "queued"]
        cancelled = cancel(rig, queued[KEPT:] if (round + 1) % ALL_KEPT_EVERY else [])
        for result in results:
            is_due = result["ok"] and result["id"] not in cancelled
            (due if is_due else not_due).append(result["id"])
        if results[-1]["delivery"] == "unconfirmed":  # It fails the test, once all rounds have run.
            rig.surrogate("clear", agent)
        for result in results:
            if result["delivery"] == "unconfirmed":
                print(f"round {round}: {result}")
        decline(rig, agent)
        drained = rig.surrogate("wait", "-t", "600", agent, timeout=610)
        assert drained.code == 0, (drained, rig.screen(agent), rig.records()[-4:])
        rig.surrogate("clear", agent)
    rig.ok("type", "--wait", agent, "the end")
    print(f"{agent} on {rig.host}: {DIALOGS} dialogs, {dict(outcomes)}, {len(due)} delivered")

    assert not [*rig.demo.glob("approved*")] and not outcomes["unconfirmed"]
    assert len(due) >= DIALOGS
    # The model's last request holds each message as often as it was submitted.
    conversation = (rig.path / "mock.jsonl.last-main").read_text()
    assert [id for id in due if conversation.count(f"id={id}]") != 1] == []
    assert [id for id in not_due if f"id={id}]" in conversation] == []
    return outcomes


ASKS = {
    "a command": "MOCK:TOOL=marker",
    "a file": "MOCK:WRITE=marker",
    "a question": call("AskUserQuestion", questions=[QUESTION]),
    "a subagent's command": call(
        "Agent", subagent_type="general-purpose", description="look", prompt="MOCK:TOOL=marker"
    ),
}


@pytest.mark.parametrize("about", ASKS)
def test_claude_code_holds_each_kind_of_dialog_back_while_its_box_has_text(rig, about):
    """Its profile claims this, and so its messages join a turn."""
    rig.real("claude")
    keep_cores_busy(rig)
    rig.ok("type", "claude", f"MOCK:SLOW=5 {ASKS[about]}")
    rig.ok("type", "--stage", "claude", "held back")
    eventually(lambda: "clear your message to answer" in rig.screen("claude"), 60)
    rig.press("claude", "\r")
    eventually(lambda: "clear your message to answer" not in rig.screen("claude"))
    assert rig.surrogate("wait", "claude").code == 7
    assert not (rig.demo / "marker").exists()
    assert not any("Keep them" in result for result in rig.tool_results())


@pytest.mark.parametrize("text", ["1", "y"])
def test_a_paste_answers_no_dialog_of_claude_code(rig, text):
    agent = rig.real("claude")
    assert rig.surrogate("type", "--wait", agent, "MOCK:TOOL=marker").code == 7
    rig.press(agent, f"\x1b[200~{text}\x1b[201~")
    rig.surrogate("wait", agent, "--idle", "2", "-t", "3")
    assert rig.status(agent) == "awaiting-approval" and not (rig.demo / "marker").exists()


SLOW_TASK = "MOCK:SLOW=15 MOCK:TOOL=marker"
IN_BACKGROUND = {
    "codex": call("multi_agent_v1.spawn_agent", message=SLOW_TASK),
    "opencode": call(
        "task", subagent_type="general", description="look", prompt=SLOW_TASK, background=True
    ),
}


@pytest.mark.parametrize("agent", IN_BACKGROUND)
def test_a_message_waits_for_a_subagent_that_works_behind_an_idle_box(rig, agent):
    background = "OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS=true"
    launcher = (rig.bin / agent).read_text().replace("EXTRA_ENV='", f"EXTRA_ENV='{background} ")
    (rig.bin / agent).write_text(launcher)
    rig.real(agent)
    rig.ok("type", agent, f"{IN_BACKGROUND[agent]} MOCK:SAY=Started")
    eventually(lambda: "subagent" in rig.ok("explain", agent)["status_rule"], 60)
    waiting = rig.ok("type", agent, "MOCK:SAY=Later")
    assert (waiting["status"], waiting["delivery"]) == ("running", "queued")
    decline(rig, agent)
    assert rig.ok("type", "--wait", "-t", "60", agent, "MOCK:SAY=Last")["reply"] == "Last"
    assert (rig.path / "mock.jsonl.last-main").read_text().count(f"id={waiting['id']}]") == 1
    assert not (rig.demo / "marker").exists()


@pytest.mark.parametrize("agent", ["gemini", "opencode"])
def test_a_subagent_that_was_declined_holds_up_no_message(rig, agent):
    tool, kind = {
        "gemini": ("invoke_agent", {"agent_name": "generalist"}),
        "opencode": ("task", {"subagent_type": "general"}),
    }[agent]
    rig.real(agent)
    rig.ok("type", agent, call(tool, prompt="MOCK:TOOL=marker", description="look", **kind))
    decline(rig, agent)
    assert rig.ok("type", "--wait", "-t", "60", agent, "MOCK:SAY=Next")["reply"] == "Next"
