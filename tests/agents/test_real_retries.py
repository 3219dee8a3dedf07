"""Usage limits and outages on the real agents, judged by what reached the model."""

from datetime import datetime

import pytest
from support.world import eventually, json_lines

from surrogate.team.retries import GO_ON

pytestmark = pytest.mark.agents

DAYS = 200_000  # In seconds. A limit that is so far from its reset brings a menu.


def start(rig, agent, variables=""):
    rig.script("start", f'{variables} exec {rig.bin / agent} "$@"')
    rig.real("start", agent)
    rig.ok("set", agent, "--retry")


def fail(rig, agent, words):
    done = rig.surrogate("--json", "type", "--wait", agent, words)
    assert done.code == 8, done
    return done.json["error"]


def requests(rig):
    return [row for row in json_lines(rig.path / "mock.jsonl") if row["main"]]


def going_on(rig, agent):
    """The one request that has the message to go on, once that has been answered."""
    eventually(lambda: any(GO_ON in "".join(row["new"]) for row in requests(rig)), 90)
    assert rig.ok("wait", agent)["reply"].startswith("Mock reply")
    (row,) = [row for row in requests(rig) if GO_ON in "".join(row["new"])]
    assert "".join(row["new"]).count(GO_ON) == 1 and not rig.ok("queue")["messages"]
    return row


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_it_goes_on_once_just_after_the_reset(rig, agent):
    start(rig, agent, "ON_PLAN=1")
    error = fail(rig, agent, "task MOCK:LIMIT=5")
    reset = requests(rig)[0]["reset"]
    assert error["retryable"] and datetime.fromisoformat(error["retry_at"]).timestamp() == reset
    assert reset < going_on(rig, agent)["t"]


@pytest.mark.parametrize("agent", ["claude", "pi"])
def test_it_goes_on_once_after_an_outage_but_not_after_a_bad_key(rig, agent):
    start(rig, agent, "FEW_RETRIES=1")
    assert fail(rig, agent, "first MOCK:FAIL=401")["retryable"] is False
    error = fail(rig, agent, "second MOCK:FAIL=503")
    assert error["retryable"] and "retry_at" not in error
    going_on(rig, agent)


@pytest.mark.parametrize(("agent", "retries"), [("claude", ["time"]), ("gemini", [])])
def test_a_menu_about_the_limit_is_a_need_and_gets_no_key(rig, agent, retries):
    """Gemini CLI asks within the turn, so there is no failure to retry."""
    start(rig, agent, "ON_PLAN=1")
    rig.ok("type", "--wait", agent, "hello")  # Claude Code opens no menu for a first message.
    rig.surrogate("type", "--wait", agent, f"task MOCK:LIMIT={DAYS}")
    eventually(lambda: rig.status(agent) == "awaiting-approval")
    eventually(lambda: [row["waits_for"] for row in rig.ok("queue")["messages"]] == retries)
    # A message that is due waits behind the menu, as the retry will at its time.
    rig.ok("type", "--queue", "--after", "1s", agent, "later")
    eventually(lambda: rig.ok("queue")["messages"][0]["waits_for"] == "dialog")
    (row,) = rig.ok("who", "--needs-person")["sessions"]
    assert [need["kind"] for need in row["needs"]] == ["dialog"] and len(requests(rig)) == 2


def test_opencode_waits_a_limit_out_within_its_turn(rig):
    start(rig, "opencode")
    assert rig.ok("type", "--wait", "opencode", "task MOCK:LIMIT=12")["reply"]
    assert not rig.ok("queue")["messages"] and GO_ON not in str(rig.heard())
