"""The right conversation on the real agents: new ones, resumed ones, hooks and subagents' views."""

import json

import pytest
from support.rig import call
from support.world import eventually

pytestmark = pytest.mark.agents

NEW = {"claude": "/clear", "gemini": "/clear"}


def as_a_person(rig, name, text):
    rig.press(name, f"\x1b[200~{text}\x1b[201~")
    eventually(lambda: rig.ok("explain", name)["evidence"]["box"])
    rig.surrogate("wait", name, "--idle", "0.5", "-t", "3")  # Its popup must catch up.
    rig.press(name, "\r")
    eventually(lambda: rig.ok("explain", name)["evidence"]["box"] == "")


def test_a_new_conversation_is_followed(rig, agent):
    rig.real(agent, "other")
    rig.real(agent)
    rig.ok("type", "--wait", agent, "MOCK:SAY=Old")
    as_a_person(rig, agent, NEW.get(agent, "/new"))
    eventually(lambda: "SAY=Old" not in "\n".join(rig.screen(agent).split("\n")[-31:]))
    assert rig.ok("wait", agent)["reply"] is None
    as_a_person(rig, agent, "their own words MOCK:SAY=Fresh")
    eventually(lambda: len(rig.heard()) == 2)
    rig.ok("type", "--wait", "other", "MOCK:SAY=Elsewhere")
    result = rig.ok("wait", agent)
    assert (result["reply"], result["source"]) == ("Fresh", "transcript")
    said = rig.ok("read", "--conversation", agent)["messages"]
    assert [each["text"] for each in said] == ["their own words MOCK:SAY=Fresh", "Fresh"]
    assert rig.ok("type", "--wait", agent, "MOCK:SAY=Next")["reply"] == "Next"


RESUME = {"codex": ("resume", "--last"), "gemini": ("--resume", "latest")}


def test_a_resumed_conversation_is_followed(rig, agent):
    rig.real(agent, "first")
    rig.ok("type", "--wait", "first", "MOCK:SAY=Earlier")
    rig.tmux("kill-session", "-t", "first")
    rig.real(agent, "second", *RESUME.get(agent, ("--continue",)))
    rig.shows("second", "SAY=Earlier")
    assert rig.ok("wait", "second")["reply"] == "Earlier"
    assert rig.ok("type", "--wait", "second", "MOCK:SAY=Later")["reply"] == "Later"
    assert rig.ok("read", "--conversation", "second")["text"].count("## User") == 2


def test_codex_with_a_thread_in_its_legacy_history_mode(rig):
    rig.real("codex", "first", "--no-daemon")
    rig.ok("type", "--wait", "first", "hello")
    codex = rig.program_of("first")
    rig.tmux("kill-session", "-t", "first")
    codex.wait(15)
    (rollout,) = rig.home.glob(".codex/sessions/*/*/*/*.jsonl")
    rollout.write_text(rollout.read_text().replace('_mode":"paginated"', '_mode":"legacy"'))
    for index in rig.home.glob(".codex/*.sqlite*"):
        index.unlink()
    rig.real("codex", "second", "--no-daemon", "resume", "--last")
    result = rig.ok("type", "--wait", "second", "MOCK:SAY=Legacy")
    assert (result["reply"], result["source"]) == ("Legacy", "transcript")
    assert '"agent_message"' in rollout.read_text()


def with_hook(rig, agent):
    """Start the agent with a hook that rejects each message that has the word `secret`."""
    check = rig.script("check", "grep -q secret || exit 0; echo 'No secrets here' >&2; exit 2")
    event = "BeforeAgent" if agent == "gemini" else "UserPromptSubmit"
    settings = {"hooks": {event: [{"hooks": [{"type": "command", "command": str(check)}]}]}}
    file = {
        "claude": rig.home / ".claude/settings.json",
        "codex": rig.home / ".codex/hooks.json",
        "gemini": rig.demo / ".gemini/settings.json",
    }[agent]
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(settings))
    if agent != "codex":
        return rig.real(agent)
    rig.start(agent, str(rig.bin / agent), cwd=rig.demo)
    eventually(lambda: rig.status(agent) == "awaiting-approval", 60)
    choices = rig.ok("read", agent)["dialog"]["choices"]
    number = next(c["number"] for c in choices if c["label"].startswith("Trust all"))
    rig.press(agent, "\x1b[B" * (number - 1) + "\r")
    eventually(lambda: rig.status(agent) == "idle")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_message_that_a_hook_rejects_was_not_delivered(rig, agent):
    with_hook(rig, agent)
    assert rig.ok("type", "--wait", agent, "MOCK:SAY=Fine")["delivery"] == "confirmed"
    for text in ("a secret", "a secret", "a long secret " * 100):
        rejected = rig.surrogate("--json", "type", agent, text)
        assert (rejected.code, rejected.json["delivery"]) == (8, "rejected"), rig.screen(agent)
        assert "No secrets here" in rejected.json["error"]["message"]
        assert rig.surrogate("wait", agent).code == 8
        assert rig.ok("audit", "show", rejected.json["id"])["in_transcript"] is False
        rig.ok("clear", agent)
    assert rig.ok("type", "--wait", agent, "MOCK:SAY=Again")["reply"] == "Again"
    rig.ok("type", agent, "MOCK:SLOW=3")
    assert rig.surrogate("type", "--wait", agent, "a queued secret").code == 8, rig.screen(agent)
    rig.ok("clear", agent)
    assert "secret" not in json.dumps(rig.heard())


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_a_subagents_view_is_not_the_agents_box(rig, agent):
    rig.real(agent)
    tool, kind = ("Agent", "general-purpose") if agent == "claude" else ("task", "general")
    task = call(tool, prompt="MOCK:SLOW=60", description="look", subagent_type=kind)
    rig.ok("type", agent, task)
    eventually(lambda: ["MOCK:SLOW=60"] in [request[-1:] for request in rig.heard()], 60)
    rig.surrogate("wait", agent, "--idle", "2", "-t", "3")
    down, up = "\x1b[B", "\x1b[A"
    for key in (down, down, "\r", up, up) if agent == "claude" else ("\x18", down):
        rig.press(agent, key)
        rig.surrogate("wait", agent, "--idle", "1", "-t", "0.5")
    rig.shows(agent, "Message @general" if agent == "claude" else "Parent up")
    assert rig.refused("type", agent, "for the main agent") == "dialog"
    view = rig.ok("read", agent)["dialog"]
    assert view["kind"] == "view"
    assert rig.refused("answer", agent, "cancel", "--dialog", view["id"]) == "reserved-choice"


@pytest.mark.parametrize("start", ["tmux", "shell", "new"])
def test_pi_with_a_folder_of_its_own_for_sessions(rig, start):
    arguments = ("--session-dir", "my chats")
    if start == "tmux":
        rig.real("pi", "pi", *arguments)
    elif start == "new":
        rig.ok("new", "--name", "pi", "--cwd", str(rig.demo), "--", "pi", *arguments)
    else:
        rig.ok("type", rig.shell("pi", cwd=rig.demo), f"{rig.bin}/pi --session-dir 'my chats'")
        eventually(lambda: rig.ok("explain", "pi")["evidence"]["box"] == "", 60)
    result = rig.ok("type", "--wait", "pi", "MOCK:SAY=Found")
    assert (result["reply"], result["source"]) == ("Found", "transcript")
    assert list((rig.demo / "my chats").glob("*.jsonl"))
