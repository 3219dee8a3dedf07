"""Waits that listen for a message, and no circle of waits."""

from contextlib import suppress

import psutil
import pytest
from support.world import eventually


def is_waiting(world, count=1):
    eventually(lambda: len([*world.state.glob("waits/*.json")]) == count)


def busy(world, name):
    agent = world.agent(name)
    world.ok("type", name, "MOCK:SLOW=300")
    return agent


def code(result):
    return result["exit"], result["error"]["code"]


@pytest.mark.parametrize("how", [(), ("--queue", "--follow-up")])
def test_a_message_to_the_lead_ends_its_wait(host, how):
    lead = host.agent("lead")
    busy(host, "worker")
    result = lead.begin_call("wait", "--or-message", "-t", "600", "worker")
    is_waiting(host)
    sent = host.ok("type", *how, "lead", "stop")
    woken = result()
    assert (*code(woken), woken["message_id"]) == (7, "message-waiting", sent["id"])
    assert (woken["session"], woken["status"]) == ("worker", "running")
    eventually(lambda: lead.messages()[1:] == ["stop"])


def test_type_keeps_its_receipt_when_a_message_ends_its_wait(world):
    lead, worker = world.agent("lead"), world.agent("worker")
    result = lead.begin_call("type", "--wait", "--or-message", "worker", "MOCK:SLOW=300")
    is_waiting(world)
    world.ok("type", "lead", "stop")
    woken = result()
    assert (*code(woken), woken["delivery"]) == (7, "message-waiting", "confirmed")
    assert woken["id"] in worker.submitted()[0]


def test_a_message_from_just_before_the_wait_ends_it_once(world):
    lead, gate = world.agent("lead"), world.path / "go"
    busy(world, "worker")
    wait = "surrogate wait --or-message -t 1 worker; echo $?"
    script = f"until [ -e {gate} ]; do sleep 0.05; done; ({wait}; {wait}) | grep -x '[0-9]'"
    world.ok("type", "lead", f"MOCK:RUN={script.encode().hex()}")
    world.ok("type", "lead", "stop")
    gate.touch()
    assert eventually(lambda: lead.events("ran"), 30)[0]["out"] == "7\n3\n"


def test_a_caller_in_no_session_is_told_that_no_message_can_come(world):
    busy(world, "worker")
    late = world.surrogate("--json", "wait", "--or-message", "-t", "0.3", "worker")
    assert late.code == 3 and "no session" in late.json["warnings"][0]


def test_the_second_of_two_that_would_wait_for_each_other_returns_at_once(host):
    a, b = host.agent("a"), host.agent("b")
    back = "surrogate --json type --wait a question"
    hold = f"until ls {host.state}/waits/*.json >/dev/null; do sleep 0.05; done"
    asked = a.call(
        "type", "--wait", "b", f"MOCK:SAY=Done MOCK:RUN={f'{hold}; {back}'.encode().hex()}"
    )
    (ran,) = b.events("ran")
    assert (
        ran["code"] == 7
        and '"mutual-wait"' in ran["out"]
        and '"delivery":"confirmed"' in ran["out"]
    )
    assert asked["reply"] == "Done" and a.messages()[-1] == "question"


def test_a_longer_circle_is_found_and_named(world):
    agents = {name: world.agent(name) for name in "abc"}
    for count, (name, other) in enumerate(("ab", "bc"), 1):
        agents[name].begin_call("wait", "-t", "600", other, "never shown")
        is_waiting(world, count)
    closing = agents["c"].call("wait", "a")
    assert code(closing) == (7, "mutual-wait")
    assert "a, which waits for b, which waits for you" in closing["error"]["message"]


def test_a_follow_up_that_would_wait_for_its_waiter_types_nothing(world):
    lead, worker = world.agent("lead"), world.agent("worker")
    lead.begin_call("wait", "-t", "600", "worker", "never shown")
    is_waiting(world)
    result = worker.call("type", "--follow-up", "lead", "later")
    assert (*code(result), result["delivery"]) == (7, "mutual-wait", "none")
    assert len(lead.submitted()) == 1


def test_a_question_to_a_lead_that_listens_is_no_circle(world):
    lead, worker = world.agent("lead"), world.agent("worker")
    woken = lead.begin_call("wait", "--or-message", "-t", "600", "worker", "never shown")
    is_waiting(world)
    assert worker.call("type", "--wait", "lead", "MOCK:SAY=Answer")["reply"] == "Answer"
    assert code(woken()) == (7, "message-waiting")


def test_the_wait_of_a_killed_caller_closes_no_circle(world):
    lead, worker = world.agent("lead"), world.agent("worker")
    lead.begin_call("wait", "-t", "600", "worker", "never shown")
    is_waiting(world)
    for process in world.program_of("lead").children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # The wait's calls of tmux come and go.
            process.kill()
    assert worker.call("type", "--wait", "lead", "MOCK:SAY=Free")["reply"] == "Free"


def test_an_agent_cannot_wait_for_itself_also_through_its_shell(world):
    lead = world.agent("lead")
    assert code(lead.call("wait", "lead")) == (7, "mutual-wait")
    assert lead.call("new", "--name", "shell")["ok"]
    assert lead.call("run", "shell", "surrogate wait lead")["exit_code"] == 7
