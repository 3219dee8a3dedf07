"""Turns that fail, retry, compact or are interrupted, on the real agents."""

import re

import pytest
from support.rig import say
from support.world import eventually

pytestmark = pytest.mark.agents


def test_a_refusal_of_the_api_is_a_failed_turn(rig, agent):
    rig.real(agent)
    rig.ok("type", "--wait", agent, "MOCK:SAY=Before")
    for words in (("type", "--wait", agent, "MOCK:FAIL=400"), ("wait", agent)):
        failed = rig.surrogate("--json", *words)
        assert (failed.code, failed.error) == (8, "turn-failed")
        assert "The mock refuses." in failed.json["error"]["message"]
        assert "reply" not in failed.json
    assert rig.ok("type", "--wait", agent, "MOCK:SAY=After")["reply"] == "After"


def test_gemini_retries_a_limit_for_ever_and_is_running_meanwhile(rig):
    late = rig.surrogate(
        "--json", "type", "--wait", "-t", "15", rig.real("gemini"), "MOCK:FAIL=429"
    )
    assert (late.code, late.json["status"]) == (3, "running") and len(rig.heard()) > 1


@pytest.mark.parametrize("agent", ["claude", "codex", "pi", "opencode"])
def test_a_limit_that_lasts_is_a_failed_turn_once_the_retries_end(rig, agent):
    rig.script(agent, f"export FEW_RETRIES=1\n{(rig.bin / agent).read_text()}")
    rig.real(agent)
    patient = ("--json", "type", "--wait", "-t", "200")
    ended = rig.surrogate(*patient, agent, "MOCK:FAIL=429", timeout=210)
    assert ended.code == 8, rig.screen(agent)
    assert re.search("429|refuses", ended.json["error"]["message"])


def test_retries_are_part_of_the_turn(rig, agent):
    rig.real(agent)
    result = rig.ok("type", "--wait", agent, "MOCK:FLAKY=2 MOCK:SAY=Recovered")
    assert (result["reply"], result["interrupted"]) == ("Recovered", False)
    assert len(rig.heard()) == 3


def test_an_interrupted_turn_is_called_one(rig, agent):
    rig.real(agent)
    rig.ok("type", agent, "MOCK:SLOW=60")
    rig.shows(agent, "word7")
    rig.press(agent, "\x1b")
    if agent == "opencode":
        rig.shows(agent, "esc again")
        rig.press(agent, "\x1b")
    assert rig.ok("wait", agent)["interrupted"]


COMPACTED = {
    "claude": (".claude/projects/*/*.jsonl", b"compact_boundary"),
    "codex": (".codex/sessions/*/*/*/*.jsonl", b'"type":"compacted"'),
    "pi": (".pi/agent/sessions/*/*.jsonl", b'"type":"compaction"'),
    "gemini": (".gemini/tmp/*/chats/*.jsonl", b"Context compressed"),
    "opencode": (".local/share/opencode/opencode.db*", b'"type":"compaction"'),
}


def test_compaction_is_part_of_the_turn(rig, agent):
    rig.real(agent)
    # pi compacts only what lies more than 20,000 tokens back. Gemini CLI is slow to parse as much.
    words = 5_000 if agent == "gemini" else 15_000
    for _ in range(2):
        early = rig.ok("type", "--wait", agent, "MOCK:SAY=Early " + "filler " * words)
        assert early["reply"] == "Early"
    full = rig.ok("type", "--wait", agent, "MOCK:FULL=now MOCK:SAY=Full")
    assert full["reply"].startswith("Full")
    assert rig.ok("type", "--wait", agent, "MOCK:SAY=Later")["reply"] == "Later"
    assert rig.ok("wait", agent)["reply"] == "Later"
    files, mark = COMPACTED[agent]
    assert any(mark in path.read_bytes() for path in rig.home.glob(files))


def test_gemini_is_running_while_it_parses_a_long_message(rig):
    rig.ok("type", rig.real("gemini"), "MOCK:SAY=Parsed " + "filler " * 8_000)
    eventually(lambda: "yet to begin" in rig.ok("explain", "gemini")["status_rule"], 60)
    assert rig.status("gemini") == "running" or rig.heard()
    assert rig.ok("wait", "gemini", "-t", "80")["reply"] == "Parsed"


def test_a_reply_with_the_words_for_working_is_not_work(rig, agent):
    rig.real(agent)
    reply = "Working (3s • esc to interrupt), or (esc to cancel, 1s), or esc interrupt"
    assert rig.ok("type", "--wait", agent, say(reply))["reply"] == reply
    assert rig.status(agent) == "idle" and rig.ok("wait", agent, "-t", "5")["reply"] == reply


def test_who_gives_the_agent_its_reply_its_draft_and_its_question(rig, agent):
    def row():
        return next(row for row in rig.ok("who")["sessions"] if row["session"] == agent)

    rig.real(agent)
    assert (row()["agent"], row()["draft"], row()["snippet"]) == (agent, False, "")
    details = " ".join(f"Detail{n}" for n in range(400))
    rig.ok("type", "--wait", agent, say(f"All tests pass.\n\n{details}"))
    assert row()["snippet"].startswith("All tests pass. Detail0 Detail1")
    assert "warnings" not in rig.ok("explain", agent)
    rig.press(agent, "mine")
    eventually(lambda: row()["draft"])
    rig.press(agent, "\x15")
    eventually(lambda: not row()["draft"])
    assert rig.surrogate("type", "--wait", agent, "MOCK:TOOL=marker").code == 7
    assert "touch marker" in row()["snippet"]
