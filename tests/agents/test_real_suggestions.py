"""Text after a real agent's cursor that only a key can tell from a draft."""

import json

import pytest
from support.world import eventually

pytestmark = pytest.mark.agents

SUGGESTED = "run the tests"
STATUS_LINE = {"statusLine": {"type": "command", "command": "echo my line"}}


def refuses_a_draft(rig, agent, draft):
    """Its cursor is at its start, where a hint has it too."""
    requests = len(rig.heard())
    rig.press(agent, draft)
    eventually(lambda: rig.ok("explain", agent)["evidence"]["box"] == draft)
    for call in (("type", "hello"), ("submit",), ("clear",), ("send", "/compact", "Enter")):
        rig.press(agent, "\x01")
        eventually(lambda: draft not in rig.ok("explain", agent)["evidence"]["before_cursor"])
        assert rig.refused(call[0], agent, *call[1:]) == "draft"
        assert rig.ok("explain", agent)["evidence"]["box"] == draft
    assert len(rig.heard()) == requests


@pytest.mark.parametrize("settings", [{}, STATUS_LINE], ids=["plain", "status line"])
def test_a_suggestion_with_no_colour_is_no_draft(rig_on_each_host, settings):
    rig, launcher = rig_on_each_host, rig_on_each_host.bin / "claude"
    variables = "NO_COLOR=1 CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=true"
    launcher.write_text(launcher.read_text().replace("EXTRA_ENV='", f"EXTRA_ENV='{variables} "))
    (rig.home / ".claude").mkdir()
    (rig.home / ".claude/settings.json").write_text(json.dumps(settings))
    agent = rig.real("claude")
    for _ in range(2):  # It suggests nothing after the first turn.
        rig.ok("type", "--wait", agent, "hello")
    rig.shows(agent, SUGGESTED)
    rig.ok("type", "--stage", agent, "taken out")
    rig.ok("clear", agent)
    rig.shows(agent, SUGGESTED)
    assert rig.ok("submit", agent)["delivery"] == "none"
    sent = rig.ok("type", "--wait", agent, "next")
    assert rig.heard()[-1] == [f"[SURROGATE from=outside id={sent['id']}] next [/SURROGATE]"]
    rig.shows(agent, SUGGESTED)
    refuses_a_draft(rig, agent, SUGGESTED)


def test_a_draft_in_a_themes_faint_colour_is_no_placeholder(rig):
    (rig.demo / ".gemini").mkdir()
    (rig.demo / ".gemini/settings.json").write_text('{"ui": {"theme": "Solarized Dark"}}')
    launcher = rig.bin / "gemini"
    launcher.write_text(launcher.read_text().replace("ENV='", "ENV='COLORTERM=truecolor "))
    agent = rig.real("gemini")
    rig.ok("type", "--wait", agent, "hello")
    refuses_a_draft(rig, agent, "half a thought")
