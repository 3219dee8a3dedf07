"""An agent that the shell block has started can be restarted, and stays its person's."""

import json

import psutil
import pytest
from support.histories import history_of
from support.shell_block import PROMPT, at_prompt, write
from support.world import eventually

from surrogate.agents import arguments
from surrogate.verbs import block_agents

SECRET = "sk-ant-api03-" + "Zq8" * 20


def specs(world):
    return [json.loads(file.read_text()) for file in world.state.glob("recipes/*.json")]


class Started:
    """The fake agent, as a person starts it from their shell in the folder `project`."""

    def __init__(self, world, words="--draw-lag 0", **env):
        script, self.agent = world.launcher("agent")
        (world.bin / "claude").symlink_to(script)
        (world.home / "project").mkdir()
        world.ok("shell-setup", "--install")
        write(world, ".bashrc", PROMPT["bash"] + (world.home / ".bashrc").read_text())
        self.person = at_prompt(world, "bash", **env)
        self.person.press(f"cd project; claude {words}; echo status=$?\r")
        self.name = self.agent.name = eventually(lambda: specs(world))[0]["name"]
        eventually(lambda: (history_of(world, self.name) or {}).get("agents"))

    def conversation(self, world):
        (file,) = eventually(lambda: [*world.home.glob(".claude/projects/*/*.jsonl")])
        return file.stem


def lost(world):
    return [row["session"] for row in world.ok("who", "--lost")["sessions"]]


@pytest.mark.slow
def test_it_comes_back_after_its_host_has_died_and_nothing_private_was_kept(host):
    settings = str(host.home / ".claude")
    words = "--draw-lag 0 'the confidential task'"
    started = Started(host, words, CLAUDE_CONFIG_DIR=settings, ANTHROPIC_API_KEY=SECRET)
    conversation = started.conversation(host)
    host.ok("wait", started.name)
    host.end(started.name)
    eventually(lambda: lost(host) == [started.name])
    assert "confidential" not in host.stored() and SECRET not in host.stored()
    again = host.ok("restart", started.name)
    assert again["conversation"] == conversation and "ANTHROPIC_API_KEY" in again["warnings"][0]
    assert started.agent.starts()[1] == f"--resume {conversation} --draw-lag 0"
    program = host.program_of(started.name)
    assert program.cwd() == str(host.home / "project")
    assert program.environ()["CLAUDE_CONFIG_DIR"] == settings


@pytest.mark.slow
@pytest.mark.parametrize("is_in_turn", [False, True])
def test_one_that_its_person_quits_is_not_lost_and_can_be_restarted(world, is_in_turn):
    started = Started(world)
    world.ok(
        "type", *([] if is_in_turn else ["--wait"]), started.name, f"MOCK:SLOW={600 * is_in_turn}"
    )
    conversation = started.conversation(world)
    started.person.press("/exit")
    world.shows(started.name, "/exit")
    started.person.press("\r")
    started.person.sees("status=0")
    eventually(lambda: not world.ok("list")["sessions"])
    assert lost(world) == [] and world.ok("who", "--needs-person")["sessions"] == []
    end = history_of(world, started.name)["runs"][0]["end"]
    assert (end["how"], end["is_exact"]) == ("exited", True)
    assert not [*world.state.glob("sessions/*.exit")]
    assert world.ok("restart", started.name)["conversation"] == conversation


@pytest.mark.slow
def test_no_agent_gains_a_right_to_it_or_a_say_in_what_is_recorded(world):
    other = world.new_agent("other")
    (world.state / "recipes").rename(world.path / "of-the-other")
    started, shell = Started(world), world.shell()
    before = specs(world)
    for pid in (world.pid_of(shell), psutil.Process(started.agent.pid).ppid()):
        assert world.surrogate("shell-setup", "--note", str(pid)).code == 0
    assert specs(world) == before
    world.detach(started.person)
    started.person.sees("status=0")
    assert other.call("restart", "--force", started.name)["error"]["code"] == "not-yours"


@pytest.mark.parametrize(
    ("agent", "words", "stored"),
    [
        ("claude", ["--model", "m", "-w", "fix it"], ["--model", "m", "-w", "fix it"]),
        ("claude", ["--resume", "id", "fix it"], ["--resume", "id", block_agents.PROMPT]),
        ("claude", ["--new-switch", "fix it", "-w"], ["-w", "--new-switch"]),
        ("claude", ["mcp", "add", "--env", "KEY=k"], None),
        ("codex", ["login", "--api-key", "k"], None),
        ("gemini", ["-i", "fix it"], ["-i", block_agents.PROMPT]),
        ("opencode", ["--prompt=fix it", "src"], [f"--prompt={block_agents.PROMPT}", "src"]),
        ("aider", ["--model", "m"], ["--model", "m"]),
        ("aider", ["--message", "fix it"], None),
    ],
)
def test_a_stored_command_has_no_prompt(agent, words, stored):
    assert block_agents._without_prompts(arguments.syntax(agent), words, "/") == stored
