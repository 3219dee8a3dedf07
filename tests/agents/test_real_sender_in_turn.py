"""Each way to send, in mid-turn, on real agents whose hook holds their dialogs back."""

import pytest
from support.world import eventually

pytestmark = pytest.mark.agents


@pytest.mark.parametrize("agent", ["pi", "opencode", "codex"])
def test_staged_cleared_and_long_messages_arrive_whole_and_once_or_not_at_all(rig, agent):
    rig.hooked(agent)
    rig.ok("type", agent, "go MOCK:SLOW=25")
    rig.shows(agent, "word1")
    cleared = rig.ok("type", "--stage", agent, "never mind")
    rig.ok("clear", agent)
    staged = rig.ok("type", "--stage", agent, "staged first")
    assert rig.ok("submit", agent)["delivery"] == "confirmed"
    text = " ".join(f"part{number}" for number in range(3000))
    long = rig.ok("type", agent, text)
    assert (long["delivery"], long["status"]) == ("confirmed", "running")

    eventually(lambda: text in str(rig.heard()), 90)
    conversation = (rig.path / "mock.jsonl.last-main").read_text()
    counts = [conversation.count(f"id={each['id']}]") for each in (cleared, staged, long)]
    assert counts == [0, 1, 1]
