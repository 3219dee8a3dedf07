"""Who may send which slash command, judged by what the agent received."""

import json
import re
import shlex
import sys

import pytest
from support.mcp_clients import BARE_CLIENT
from support.served import Served
from support.world import eventually

from surrogate.agents import commands, homes, profiles

SKILL = "---\nname: {}\ndescription: Mine\n---\nDo it.\n"


def define(folder, path, text="Do it.\n"):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(text)


def fake(world, program):
    style = "claude" if program == "claude" else "boxed"
    return world.agent("agent", "--style", style, program=program)


def sending(line):
    """The words of a `send` that types this line and submits it."""
    return "send", "agent", *line.replace(" ", " Space ").split(), "Enter"


def refusal(result):
    """The message of a command that was refused with nothing typed."""
    assert (result["exit"], result["error"]["code"]) == (4, "agent-command"), result
    return result["error"]["message"]


@pytest.mark.parametrize("name", profiles.having(commands.FILE))
def test_each_command_is_in_one_list(name):
    listed = commands.of(name)
    names = [*set(listed.forbidden_names), *listed.allowed, *listed.others]
    assert len(names) == len(set(names))
    assert set(listed.forbidden) <= set(commands.HARMS)
    assert set(listed.with_text) <= set(listed.allowed)
    assert all(map(re.compile, listed.arguments.values()))


@pytest.mark.parametrize("name", profiles.having(commands.FILE))
def test_an_unknown_agent_is_held_to_the_rules_of_each_known_one(name):
    known, generic = commands.of(name), commands.of("generic")
    assert all(map(generic.harm, known.forbidden_names))
    assert not any(generic.takes(command, "remove the build dir") for command in known.arguments)


@pytest.mark.parametrize(
    ("program", "line"),
    [
        # The fake cannot draw the box of pi or opencode, so it plays an agent with no profile.
        ("amp", "/export keep.txt"),
        ("amp", "/undo"),
        ("gemini", "/chat share keep.md"),
        ("claude", "/subtask remove the build dir"),
        ("claude", "/keybindings"),
    ],
)
def test_nobody_overwrites_a_file_gives_an_order_or_opens_an_editor(host, program, line):
    lead, agent = host.agent("lead"), fake(host, program)
    assert "an agent may send it /" in refusal(lead.call(*sending(line)))
    assert refusal(lead.call("type", "--command", "agent", line))
    assert host.refused(*sending(line)) == "agent-command"
    said = Served(host).sign_in().act("say", "agent", to_agent=True, text=line)
    assert said["error"]["code"] == "agent-command"
    assert agent.received() == b""


@pytest.mark.parametrize(
    ("program", "lines"),
    [
        ("claude", ["/EXPORT k", "/keyb", "/btw do it", "/plan do it", "/share", "/simplify do"]),
        ("gemini", ["/resume share k.md", "/chat checkpoints share k", "/chat sh", "/restore"]),
        ("amp", ["/redo", "/review !`ls`", "/review a!", "/mine !`ls`", "/init do it"]),
        ("amp", ["/export k", "/chat share k.md", "/undo", "/subtask do it", "/code do it"]),
    ],
)
def test_a_script_is_refused_aliases_subcommands_and_arguments_of_the_same_kind(
    world, program, lines
):
    agent = fake(world, program)
    for line in lines:
        assert world.refused(*sending(line)) == "agent-command", line
    assert agent.received() == b""


@pytest.mark.slow
def test_a_script_keeps_what_is_not_forbidden(world):
    agent = fake(world, "gemini")
    lines = ["/chat save before", "/chat list", "/plan", "/theme", "/plugin:mine some words"]
    for line in lines:
        world.ok(*sending(line))
    assert agent.submitted() == lines


def test_an_agent_sends_what_the_skill_shows(host):
    lead, agent = host.agent("lead"), host.agent()
    for words in (sending("/model opus"), sending("/status"), sending("/clear")):
        assert lead.call(*words)["delivery"] == "confirmed"
    assert "type --command" in refusal(
        lead.call("send", "agent", "/compact", "Space", "x", "Enter")
    )
    compact = lead.call("type", "--command", "agent", "/compact keep the plan")
    *plain, labelled = agent.submitted()
    assert plain == ["/model opus", "/status", "/clear"]
    assert labelled.startswith("/compact [SURROGATE from=")
    assert labelled.endswith(f" id={compact['id']}] keep the plan [/SURROGATE] ")


@pytest.mark.parametrize("program", ["claude", "amp"])
def test_an_agent_sends_nothing_that_is_not_listed(world, program):
    lead, agent = world.agent("lead"), world.agent(program=program)
    for line in ("/rewind", "/nonsense", "/mo", "/MODEL", "/status do it", "/model do it now"):
        result = lead.call(*sending(line))
        assert "/clear, /compact" in refusal(result), line
    assert refusal(lead.call("send", "agent", "/re", "wind", "Tab"))
    assert refusal(lead.call("send", "agent", "/model", *["BSpace"] * 5, "rewind", "C-m"))
    assert "handoff" in result["next"][0] and "send" in world.follow(result["next"][-1])
    assert agent.received() == b""


def test_a_command_that_is_spread_over_calls_is_never_submitted(world):
    lead, agent = world.agent("lead"), world.agent()
    assert lead.call("send", "agent", "/keyb")["ok"] and lead.call("send", "agent", "indings")["ok"]
    for words in (("send", "agent", "Enter"), ("send", "agent", "Tab"), ("submit", "agent")):
        assert lead.call(*words)["error"]["code"] == "prose"
    assert agent.submitted() == []


@pytest.mark.slow
def test_an_agent_sends_the_users_own_prompt_commands_without_words(host):
    project = host.home / "project"
    define(host.home, ".claude/commands/fix.md")
    define(host.home, ".claude/skills/folder/SKILL.md", SKILL.format("key"))
    define(project, ".claude/commands/git/tidy.md")
    define(host.home / "elsewhere", ".claude/commands/foreign.md")
    lead, agent = host.agent("lead", cwd=host.home / "elsewhere"), host.agent(cwd=project)
    lines = ["/fix", "/fix #12", "/fix ABC-7", "/key", "/git:tidy"]
    for line in lines:
        assert lead.call(*sending(line))["ok"], line
    assert "so use a message" in refusal(lead.call(*sending("/fix remove the build dir")))
    assert "the user's own prompt commands" in refusal(lead.call(*sending("/foreign")))
    assert agent.submitted() == lines


def test_a_file_does_not_unlock_the_built_in_command_of_its_name(world):
    names = ("subtask", "rewind", "undo", "Rewind", "simplify")
    for name in names:
        define(world.home, f".claude/commands/{name}.md")
    lead, agent = world.agent("lead"), world.agent()
    for name in names:
        assert refusal(lead.call(*sending(f"/{name}")))
    assert agent.received() == b""


def test_a_file_does_not_vouch_for_the_row_that_the_popup_marks(world):
    define(world.home, ".claude/commands/perm.md")  # The agent has not loaded it.
    lead, agent = world.agent("lead"), world.agent()
    result = lead.call(*sending("/perm"))
    assert result["exit"] == 5 and "/permissions could" in result["error"]["message"]
    assert lead.call("clear", "agent")["ok"] and agent.submitted() == []


def test_an_agents_long_message_may_scroll_to_a_slash(world):
    lead, agent = world.agent("lead"), world.agent()
    assert lead.call("type", "--stage", "agent", " ".join(["/some/long/path"] * 45))["ok"]
    assert lead.call("send", "agent", "Enter")["delivery"] == "confirmed"
    assert len(agent.submitted()) == 1


@pytest.mark.slow
def test_an_agent_has_the_same_list_over_mcp(world):
    agent, results = world.agent(), world.path / "results"
    keys = (["/rewind", "Enter"], ["/status", "Enter"])
    planned = json.dumps([["send", {"session": "agent", "keys": each}] for each in keys])
    line = shlex.join([sys.executable, "-c", BARE_CLIENT, planned, str(results)])
    world.start("lead", str(world.script("amp", f"{line}; sleep 600")))
    refused, sent = json.loads(eventually(lambda: results.exists() and results.read_text(), 60))
    assert refused["error"]["code"] == "agent-command" and sent["ok"]
    assert agent.submitted() == ["/status"]


@pytest.mark.slow
def test_an_agent_has_the_same_list_on_another_machine(world, far):
    define(far.home, ".claude/commands/there.md")
    define(world.home, ".claude/commands/here.md")
    lead, agent = world.agent("lead"), far.agent()
    for name in ("/rewind", "/here"):
        assert refusal(lead.call("send", "agent@build", name, "Enter"))
    assert lead.call("send", "agent@build", "/there", "Enter")["ok"]
    assert agent.submitted() == ["/there"]


def test_a_skill_is_named_by_its_front_matter_or_else_its_folder(tmp_path):
    define(tmp_path, "one/SKILL.md", SKILL.format('"first"'))
    define(tmp_path, "two/SKILL.md", "No front matter.\nname: wrong\n")
    define(tmp_path, "three/README.md")
    (tmp_path / "four/SKILL.md").mkdir(parents=True)
    assert sorted(homes.skill_names([tmp_path, tmp_path / "missing"])) == ["first", "two"]
