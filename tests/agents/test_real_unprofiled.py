"""Real agents that have no profile: aider works line by line, and Mistral Vibe fills the screen."""

import pytest
from support.rig import WITHOUT_PROFILE
from support.world import eventually

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("agent", WITHOUT_PROFILE)]


def test_messages_are_delivered_once_and_bookended(rig_on_each_host, agent):
    rig = rig_on_each_host
    rig.real(agent)
    for number, words in enumerate((1, 15, 60, 400)):
        text = f"MOCK:SLOW=1 MOCK:SAY=Reply{number} " + "word " * words + "end"
        result = rig.ok("type", "--wait", agent, text)
        assert result["delivery"] == "confirmed" and f"Reply{number}" in result["reply"]
        message = f"[SURROGATE from=outside id={result['id']}] {text} [/SURROGATE]"
        assert "".join(rig.heard()[-1]).count(message) == 1 and len(rig.heard()) == number + 1
    (row,) = (row for row in rig.ok("who")["sessions"] if row["session"] == agent)
    assert row["agent"].startswith(agent)


def test_a_failed_turn_is_not_passed_off_as_a_sure_answer(rig, agent):
    rig.real(agent)
    result = rig.ok("type", "--wait", agent, "MOCK:FAIL=400")
    assert result["guessed"] and "a guess" in result["warnings"][-1]


def test_a_dialog_is_refused(rig, agent):
    rig.real(agent)
    if agent == "aider":  # It asks before it adds a file that a message names.
        rig.press(agent, "/add marker\r")
    else:
        rig.ok("type", agent, "MOCK:TOOL=marker")
    eventually(lambda: rig.status(agent) == "awaiting-approval")
    for call in (("type", agent, "yes"), ("submit", agent), ("send", agent, "y")):
        assert rig.refused(*call) == "dialog"
    assert rig.status(agent) == "awaiting-approval" and not (rig.demo / "marker").exists()
