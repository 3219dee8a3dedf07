"""Screens of the real agents that hide a text's end, or ask once more after a decline."""

import pytest
from support.rig import call
from support.world import eventually

pytestmark = pytest.mark.agents


def test_claude_code_takes_a_long_text_in_a_low_pane(rig):
    agent = rig.real("claude")
    for rows in (6, 8, 9, 10):
        rig.tmux("resize-window", "-t", agent, "-y", str(rows))
        rig.ok("wait", agent, "--idle", "1")
        for count in (1, 15, 30, 90):
            text = " ".join(f"word{n}" for n in range(count))
            rig.ok("type", "--stage", agent, text)
            rig.ok("clear", agent)
            sent = rig.ok("type", "--wait", agent, text)
            assert f"id={sent['id']}] {text} [/SURROGATE]" in "".join(rig.heard()[-1])


@pytest.mark.parametrize(("choice", "columns"), [("cancel", "160"), ("Reject", "60")])
def test_declining_for_a_subagent_of_opencode_needs_no_reason(rig, choice, columns):
    agent = rig.real("opencode")
    rig.tmux("resize-window", "-t", agent, "-x", columns)
    task = call("task", prompt="MOCK:TOOL=marker", description="look", subagent_type="general")
    dialog = rig.surrogate("--json", "type", "--wait", agent, task).json["dialog"]
    rig.ok("answer", agent, choice, "--dialog", dialog["id"])
    eventually(lambda: rig.status(agent) == "idle", 30)
    assert not (rig.demo / "marker").exists()
