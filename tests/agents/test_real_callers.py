"""The real agents as callers, through their own shell tools."""

import json
import re

import pytest
from support.rig import have_it_run
from support.world import eventually

pytestmark = pytest.mark.agents


def test_its_alias_is_in_the_bookend_and_it_cannot_type_to_itself(rig, agent):
    # The second Codex runs its tools under a daemon that the first one started.
    pair = [rig.real(agent, "first"), rig.real(agent, "second")]
    for me, other in (pair, pair[::-1]):
        alias = rig.ok("alias", me)["alias"]
        assert f"you are {me}" in have_it_run(rig, me, f"surrogate type {me} hello")
        assert "confirmed" in have_it_run(rig, me, f"surrogate type --message {other} from-{me}")
        rig.ok("wait", other)
        (said,) = (text for request in rig.heard() for text in request if f"from-{me}" in text)
        assert f"[SURROGATE from={alias} id=" in said


def test_it_finds_the_skill_that_setup_installs(rig, agent):
    rig.ok("type", "--wait", rig.hooked(agent), "hello")
    request = (rig.path / "mock.jsonl.last-main").read_text()
    assert re.search("Message other coding agents|surrogate/SKILL.md", request)


def test_the_codex_sandbox_is_named_and_its_setting_works(rig):
    target = rig.recorder("target", "echo")
    said = have_it_run(rig, rig.real("codex"), "surrogate type target blocked", "RUN")
    assert "rules/surrogate.rules" in said
    rig.allow_codex()
    have_it_run(rig, rig.real("codex", "allowed"), "surrogate type target allowed", "RUN")
    target.expect(b"allowed\r")


def test_the_claude_code_sandbox_is_named_and_its_setting_works(rig):
    if rig.call("sh", "-c", "command -v bwrap && command -v socat").code:
        pytest.skip("Claude Code's sandbox needs bubblewrap and socat")
    target = rig.recorder("target", "echo")
    boxed = json.dumps({"sandbox": {"enabled": True}})
    said = have_it_run(
        rig, rig.real("claude", "boxed", "--settings", boxed), "surrogate type target no"
    )
    assert "sandbox.excludedCommands" in said
    free = json.dumps({"sandbox": {"enabled": True, "excludedCommands": ["surrogate *"]}})
    have_it_run(rig, rig.real("claude", "free", "--settings", free), "surrogate type target yes")
    target.expect(b"yes\r")


def test_claude_code_lists_the_mcp_tools_and_loads_the_hook(rig):
    target = rig.recorder()
    rig.ok("setup", "claude")
    servers = json.dumps({"mcpServers": {"surrogate": {"command": "surrogate", "args": ["mcp"]}}})
    rig.real("claude", "claude", "--mcp-config", servers)
    assert "surrogate type" in have_it_run(rig, "claude", "tmux send-keys -t target raw Enter")
    target.expect_nothing()

    def offered():
        rig.ok("type", "--wait", "claude", "hello")
        request = (rig.path / "mock.jsonl.last-main").read_text()
        return all(f"mcp__surrogate__{tool}" in request for tool in ("who", "type", "run", "wait"))

    eventually(offered, 30)
