"""`--retry`: one message to go on after a failure that passes, unless anything else comes first."""

import json
import sys
import time
from datetime import datetime

import pytest
from support.mcp_clients import RawClient
from support.world import eventually, stall

from surrogate.agents.limits import Cause
from surrogate.team import retries
from surrogate.team.retries import GO_ON

LONG = "MOCK:LIMIT=3600"


def fail(world, words):
    done = world.surrogate("--json", "type", "--wait", "agent", words)
    assert done.code == 8, done
    return done.json["error"]


def waiting(world):
    return [row for row in world.ok("queue", "agent")["messages"] if row["text"] == GO_ON]


def with_retry_under_pause(world):
    """An agent whose retry is due, and waits only for `resume`."""
    agent = world.agent()
    fail(world, "MOCK:LIMIT=0.1")
    world.ok("pause", "agent")
    world.ok("set", "agent", "--retry")
    eventually(lambda: [row["waits_for"] for row in waiting(world)] == ["paused"], 30)
    return agent


def by_hand(world, line):
    world.press("agent", line)
    world.shows("agent", line)
    world.press("agent", "\r")


def resume(world):
    assert world.person("surrogate", "resume", "agent").process.wait(30) == 0


def causes_of_withdrawals(world):
    return [each["message"] for each in world.records() if each.get("reason") == "cancelled"]


def kill(programs):
    for each in eventually(programs):
        each.kill()


def test_backoff_starts_under_a_minute_and_grows_and_a_reset_outranks_it():
    outage = Cause(written=100.0, is_passing=True)
    waits = [retries._due(outage, count) - 100 for count in range(5)]
    assert 0 < waits[0] < 60 and waits == sorted(set(waits))
    assert 5000 < retries._due(outage._replace(reset=5000.0), 0) < 5010
    assert retries._due(outage._replace(reset=99.0), 1) == 100 + waits[1]
    assert retries._due(outage._replace(reset=5000.0), 5) is None


@pytest.mark.slow
def test_a_wait_returns_at_the_failure_and_the_message_comes_once_after_the_reset(world):
    agent = world.new_agent(options=["--retry"])
    error = fail(world, "task MOCK:LIMIT=2")
    assert (error["code"], error["retryable"]) == ("turn-failed", True)
    eventually(lambda: agent.messages()[1:], 30)
    assert time.time() > datetime.fromisoformat(error["retry_at"]).timestamp()
    assert world.ok("wait", "agent")["reply"] and not waiting(world)
    assert agent.messages()[1:] == [GO_ON] and "from=surrogate.watcher" in agent.submitted()[1]


@pytest.mark.slow
def test_it_is_off_by_default_and_set_turns_it_on_and_off_after_the_failure(world):
    world.agent()
    fail(world, LONG)
    assert not waiting(world) and not world.watchers()
    for _ in range(2):
        world.ok("set", "agent", "--retry")
        assert [row["waits_for"] for row in eventually(lambda: waiting(world))] == ["time"]
        world.ok("set", "agent", "--no-retry")
        eventually(lambda: not waiting(world))
    assert causes_of_withdrawals(world) == ["retries were turned off"] * 2
    eventually(lambda: not (world.watchers() or world.couriers()))


@pytest.mark.slow
def test_any_other_input_calls_it_off_and_a_lasting_cause_gets_none(world):
    agent = world.new_agent(options=["--retry"])
    inputs = [
        lambda: world.ok("type", "--wait", "agent", "another task"),
        lambda: world.ok("cancel", "agent"),
        lambda: world.ok("send", "agent", "Escape"),
        lambda: world.ok("type", "--queue", "--after", "1s", "--wait", "agent", "held"),
        lambda: world.ok("queue", "--cancel", waiting(world)[0]["id"]),
        lambda: world.press("agent", "half a thought"),
    ]
    assert fail(world, "MOCK:FAIL=401")["retryable"] is False
    for give in inputs:
        fail(world, LONG)
        eventually(lambda: waiting(world))
        give()
        eventually(lambda: not waiting(world))
    assert len(causes_of_withdrawals(world)) == len(inputs) and GO_ON not in agent.messages()
    assert not world.ok("queue")["undelivered"]
    queued = [each for each in world.records() if each["decision"] == "queued"]
    assert sum(each["detail"] == GO_ON for each in queued) == len(inputs)


@pytest.mark.slow
def test_a_pause_and_a_menu_hold_it_and_it_chooses_nothing(world):
    agent = with_retry_under_pause(world)
    by_hand(world, "/usage")
    resume(world)
    eventually(lambda: waiting(world)[0]["waits_for"] == "panel")
    assert GO_ON not in agent.messages() and not agent.harm()


@pytest.mark.slow
def test_the_end_of_the_agent_calls_it_off(world):
    agent = world.new_agent(options=["--retry"])
    fail(world, LONG)
    eventually(lambda: waiting(world))
    agent.kill()
    assert eventually(lambda: causes_of_withdrawals(world)) == ["the agent has ended"]


@pytest.mark.slow
def test_its_courier_asks_again_while_the_watcher_cannot(world):
    agent = with_retry_under_pause(world)
    (watcher,) = world.watchers()
    stall(watcher)
    by_hand(world, "by hand")
    world.shows("agent", "Reply to: by hand")
    resume(world)
    causes = eventually(lambda: causes_of_withdrawals(world), 30)
    watcher.kill()
    assert causes == ["the agent has gone on without it"] and GO_ON not in agent.messages()


@pytest.mark.slow
def test_five_in_a_row_at_most_whoever_is_killed_and_other_input_starts_anew(world):
    agent = world.new_agent(options=["--retry"])
    fail(world, "task MOCK:LIMIT=0.1 MOCK:AGAIN=6")
    for count in range(1, 6):
        eventually(lambda: world.ok("queue") and agent.messages().count(GO_ON) >= count, 30)  # noqa: B023
        kill(world.watchers)
    (record,) = world.state.glob("retries/*.json")
    eventually(lambda: world.ok("queue") and json.loads(record.read_text())["at"] is None)
    assert not waiting(world) and agent.messages().count(GO_ON) == 5
    fail(world, "once more")
    eventually(lambda: agent.messages().count(GO_ON) == 6, 30)


@pytest.mark.slow
def test_the_error_and_the_event_tell_whether_and_when(world):
    world.agent()
    error = fail(world, LONG)
    assert 3500 < datetime.fromisoformat(error["retry_at"]).timestamp() - time.time() < 3601
    assert world.surrogate("--json", "wait", "agent").json["error"] == error
    program = """import surrogate
try:
    surrogate.Client().wait("agent")
except surrogate.TurnFailed as failure:
    print(failure.retryable, failure.retry_at)"""
    assert world.call(sys.executable, "-c", program).out.split() == ["True", error["retry_at"]]
    outage = fail(world, "MOCK:FAIL=503")
    assert outage["retryable"] is True and "retry_at" not in outage
    assert fail(world, "MOCK:FAIL=400")["retryable"] is False
    lines = world.surrogate("--json", "events", "--since", "1h", "--no-follow").out.splitlines()
    failures = [each for each in map(json.loads, lines) if each["event"] == "turn-failed"]
    told = [(each["retryable"], each.get("retry_at")) for each in failures]
    assert told == [(True, error["retry_at"]), (True, None), (False, None)]


@pytest.mark.slow
def test_the_error_and_a_held_message_cross_ssh_and_mcp(world, far):
    far.agent()
    error = fail(far, LONG)
    error["message"] = f"on build: {error['message']}"
    assert world.surrogate("--json", "wait", "agent@build").json["error"] == error
    server = RawClient(world)
    assert server.call("wait", session="agent@build")["error"] == error
    held = server.call("type", session="agent@build", text="x", queue=True, after="1h")
    assert held["waits_for"] == far.ok("queue")["messages"][0]["waits_for"] == "time"
