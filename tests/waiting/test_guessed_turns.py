"""A turn that only the screen tells of is called a guess, in every front end."""

import json
import sys

import pytest
from support.mcp_clients import RawClient
from support.stream import Events

from surrogate.model.results import audit_log

BOXED = ("agent", "--style", "boxed")
FROM_PYTHON = "import surrogate; print(surrogate.Client().wait('agent').guessed)"


def test_a_failed_turn_of_an_agent_with_no_profile(host):
    host.agent(*BOXED, program="aider")
    events = Events(host)
    result = host.ok("type", "--wait", "agent", "MOCK:SLOW=1 MOCK:FAIL=400")
    assert "The mock refuses" in result["reply"]
    assert result["guessed"] and "a guess" in result["warnings"][-1]
    ended = events.until("turn-ended")
    assert ended["guessed"] and "turn-ended [guessed]" in audit_log.event_line(ended)


@pytest.mark.slow
def test_every_front_end_says_so(world):
    world.agent(*BOXED, program="aider")
    client = RawClient(world)
    through_mcp = client.call("type", session="agent", text="MOCK:SLOW=1", wait=True)
    client.server.communicate(timeout=30)
    assert through_mcp["guessed"] and "a guess" in through_mcp["warnings"][-1]
    printed = world.surrogate("wait", "agent")
    assert printed.code == 0 and "a guess" in printed.err and "a guess" not in printed.out
    assert world.call(sys.executable, "-c", FROM_PYTHON).out == "True\n"


def test_a_turn_from_a_transcript_is_no_guess(world):
    world.agent()
    events = Events(world)
    results = world.ok("type", "--wait", "agent", "hello"), events.until("turn-ended")
    assert "guess" not in json.dumps(results)
