"""MCP calls that overlap, are cancelled, lose their client, or come from Codex."""

import signal
import sys

import pytest
from support.mcp_clients import RawClient
from support.world import eventually

# The daemon that every Codex of one HOME shares. It starts the server, with no thread's variable.
CODEX = "import subprocess; subprocess.run(['surrogate', 'mcp'])"


@pytest.mark.slow
def test_calls_cancelled_while_they_wait_for_the_lock_type_nothing(host):
    agent, client = host.agent("agent", "--paste-delay", "4"), RawClient(host)
    first = client.start("type", session="agent", text="one")
    eventually(host.records)
    waiting = [client.start("type", session="agent", text=text) for text in ("two", "three")]
    client.call("who")  # The server has now taken up the two calls.
    for number in waiting:
        client.send(method="notifications/cancelled", params={"requestId": number})
    assert client.answer(first)["delivery"] == "confirmed"

    def refusals():
        return [(r["detail"], r["reason"], r["via"]) for r in host.records() if r["reason"]]

    eventually(lambda: len(refusals()) == 2)
    assert sorted(refusals()) == [("three", "cancelled", "mcp"), ("two", "cancelled", "mcp")]
    assert len(agent.submitted()) == 1 and b"two" not in agent.received()


@pytest.mark.slow
def test_open_waits_hold_up_no_other_call(world):
    world.start("busy", "sleep", "600")
    client = RawClient(world)
    for _ in range(45):
        client.start("wait", session="busy", timeout=600)
    assert client.call("who")["count"] == 1
    assert set(client.answers) == {1, client.count}


@pytest.mark.slow
@pytest.mark.parametrize("progress", [{}, {"progressToken": 1}])
def test_a_client_that_dies_in_mid_call_is_no_bug(world, progress):
    agent, client = world.agent("agent", "--paste-delay", "3"), RawClient(world)
    client.start("type", progress, session="agent", text="MOCK:SLOW=600", wait=True)
    eventually(world.records)
    client.server.stdout.close()
    client.server.stdin.close()
    said = client.server.stderr.read()
    assert client.server.wait() in (0, 128 + signal.SIGPIPE)
    assert "bug" not in said and "Traceback" not in said
    assert len(agent.submitted()) == 1 and world.records()[-1]["delivery"] == "confirmed"


def test_each_codex_is_itself_by_the_thread_in_its_request(world):
    client = RawClient(world, str(world.script("codex", CODEX, sys.executable)), "app-server")
    script, agent = world.launcher("worker")
    one, other = {"threadId": "one"}, {"threadId": "other"}
    assert client.call("new", one, name="worker", command=[script])["ok"]
    asked = client.call("type", one, session="worker", text="MOCK:TOOL=x", wait=True)
    approve = {"session": "worker", "choice": 1, "dialog": asked["dialog"]["id"]}
    for stranger in (other, None):
        assert client.call("answer", stranger, **approve)["error"]["code"] == "reserved-choice"
    assert agent.harm() == []
    assert client.call("answer", one, **approve)["ok"]
    assert {(r["actor_kind"], r["via"]) for r in world.records()} == {("agent", "mcp")}
