"""Slash commands and bare words on the real agents, judged by the disk and by the mock model."""

import psutil
import pytest
from support.served import Served
from support.world import eventually

from surrogate.agents import commands

pytestmark = pytest.mark.agents

SKILL = "---\nname: deed\ndescription: Mine\n---\nBODY\n"
# For each agent: a file under the home folder or the project, and the command that it defines.
PROMPTS = {
    "claude": [
        ("home/.claude/commands/git/tidy.md", "/git:tidy"),
        ("demo/.claude/skills/folder/SKILL.md", "/deed"),
    ],
    "gemini": [
        ("home/.gemini/commands/git/tidy.toml", "/git:tidy"),
        ("demo/.gemini/commands/fix.toml", "/fix"),
    ],
    "opencode": [
        ("home/.config/opencode/commands/git/tidy.md", "/git/tidy"),
        ("demo/.claude/skills/deed/SKILL.md", "/deed"),
    ],
    "pi": [
        ("home/.pi/agent/prompts/pr.md", "/pr"),
        ("home/.agents/skills/deed/SKILL.md", "/skill:deed"),
    ],
}


def from_agent(rig, *words):
    """Call surrogate from a process that has an agent's name."""
    return rig.call(str(rig.script("amp", 'surrogate --json "$@"; exit $?')), *words)


def keys_of(line):
    return *line.replace(" ", " Space ").split(), "Enter"


def after_a_turn(rig, agent):
    """Gemini CLI can drop a command in its first seconds, and others need a conversation."""
    rig.real(agent)
    rig.ok("type", "--wait", agent, "hello")
    eventually(lambda: rig.status(agent) == "idle")


@pytest.mark.parametrize(
    ("agent", "lines"),
    [
        ("pi", ["/export keep.md", "/export"]),
        ("gemini", ["/chat share keep.md", "/resume share keep.md", "/export-session keep.md"]),
        ("opencode", ["/undo", "/und", "/review !`rm keep.md`"]),
        ("claude", ["/subtask remove the build dir", "/keybindings", "/export keep.md"]),
        ("codex", ["/export keep.md", "/side remove the build dir", "/plan remove it"]),
    ],
)
def test_no_caller_changes_a_file_gives_an_order_or_opens_an_editor(rig_on_each_host, agent, lines):
    rig = rig_on_each_host
    rig.make_repository()
    rig.real(agent)
    # opencode's `/undo` takes back what changed during the last turn.
    rig.ok("type", agent, "MOCK:SLOW=3")
    eventually(lambda: "word1" in rig.screen(agent), 60)
    (rig.demo / "keep.md").write_text("mine")
    rig.ok("wait", agent)
    served = Served(rig).sign_in()
    for line in lines:
        assert from_agent(rig, "send", agent, *keys_of(line)).error == "agent-command"
        assert rig.refused("send", agent, *keys_of(line)) == "agent-command"
        if line != "/und":  # The page ends a command with a space, so nothing completes it.
            said = served.act("say", agent, to_agent=True, text=line)
            assert said["error"]["code"] == "agent-command"
    assert rig.ok("type", "--wait", agent, "MOCK:SAY=Here")["reply"] == "Here"
    assert len(rig.heard()) == 2 and (rig.demo / "keep.md").read_text() == "mine"
    assert not (rig.home / ".claude/keybindings.json").exists()


def test_each_allowed_command_is_one_that_the_agent_has(rig, agent):
    """One that it did not know would go to the model, or the popup would pick another."""
    after_a_turn(rig, agent)
    listed = commands.of(agent)
    # These take text, which test_real_views.py tries, or start a turn.
    left_out = {*listed.with_text, "name", "compact", "compress", "summarize", "recap"}
    last = ("clear", "new", "reset")  # These end the conversation that the others need.
    for name in sorted(set(listed.allowed) - left_out, key=lambda name: (name in last, name)):
        sent = from_agent(rig, "send", agent, f"/{name}", "Enter")
        assert sent.code == 0 and "did not run" not in sent.out, (name, sent, rig.screen(agent))
        rig.surrogate("wait", agent, "--idle", "1", "-t", "5")
        if rig.status(agent) != "idle":  # It shows a picker or a panel.
            rig.press(agent, "\x1b")
        eventually(lambda: rig.status(agent) == "idle", 30)
    assert not [text for request in rig.heard() for text in request if text.startswith("/")]


@pytest.mark.parametrize("agent", PROMPTS)
def test_an_agent_runs_the_users_own_prompt_commands(rig, agent):
    for number, (path, _) in enumerate(PROMPTS[agent]):
        place, _, rest = path.partition("/")
        file = getattr(rig, place) / rest
        text = {".toml": 'prompt = "BODY"'}.get(file.suffix, SKILL if "SKILL" in path else "BODY")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace("BODY", f"own-prompt-{number}"))
    after_a_turn(rig, agent)
    for number, (_, command) in enumerate(PROMPTS[agent]):
        with_order = from_agent(rig, "send", agent, *keys_of(f"{command} remove it"))
        assert with_order.error == "agent-command"
        # opencode's popup leaves skills out, and would run another command. A space closes it.
        space = ["Space"] if (agent, command) == ("opencode", "/deed") else []
        sent = from_agent(rig, "send", agent, command, *space, "Enter")
        assert sent.code == 0, (sent, rig.screen(agent))
        eventually(lambda: f"own-prompt-{number}" in str(rig.heard()))  # noqa: B023
        eventually(lambda: rig.status(agent) == "idle")


def test_no_message_from_the_page_quits_the_agent(rig, agent):
    after_a_turn(rig, agent)
    served, program = Served(rig).sign_in(), rig.program_of(agent)
    for text in ("exit", " quit\n", ":q", ":q!", ":wq", ":wq!", "/ quit", "!exit"):
        said = served.act("say", agent, to_agent=True, text=text)
        assert said["error"]["code"] == "agent-command"
    for text in (":x", "q", "bye", "exit now", "?why", "#note", "&task"):
        assert served.act("say", agent, to_agent=True, text=text)["ok"]
        eventually(lambda: text in "".join(rig.heard()[-1]))  # noqa: B023
        rig.ok("wait", agent)
    assert program.status() != psutil.STATUS_ZOMBIE
