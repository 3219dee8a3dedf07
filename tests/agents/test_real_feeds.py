"""What feeds the history of a real agent that only its person uses: its hook, or the block."""

import os
import signal
import sys
from pathlib import Path

import pytest
from support.histories import conversations_of, history_of
from support.shell_block import ORPHAN, PROMPT, write
from support.world import eventually

from surrogate.agents import profiles
from surrogate.detect.transcript import Transcript

pytestmark = pytest.mark.agents

NEW = {"claude": "/clear", "gemini": "/clear"}
QUIT = {"claude": "/exit", "opencode": "/exit"}


def enter(rig, name, line):
    """Enter a line as a person would."""
    rig.press(name, f"\x1b[200~{line}\x1b[201~")
    eventually(lambda: rig.ok("explain", name)["evidence"]["box"])
    rig.surrogate("wait", name, "--idle", "0.5", "-t", "3")  # Its popup must catch up.
    rig.press(name, "\r")


def say(rig, name, word):
    enter(rig, name, f"MOCK:SAY={word}")
    eventually(lambda: word in str(rig.heard()), 60)
    assert rig.ok("wait", name)["reply"] == word


def last_words(rig, name):
    """The last reply in each conversation that the history has."""
    (its,) = history_of(rig, name)["agents"]
    format = profiles.named(its["hints"]["profile"]).transcript
    return [Transcript(format, Path(path)).last_words() for path in its["conversations"]]


def test_a_hooked_agent_that_surrogate_never_typed_to_has_all_its_conversations(rig, agent):
    rig.hooked(agent)
    say(rig, agent, "First")
    eventually(lambda: conversations_of(rig, agent), 60)
    enter(rig, agent, NEW.get(agent, "/new"))
    eventually(lambda: rig.ok("wait", agent)["reply"] is None, 60)
    say(rig, agent, "Second")
    eventually(lambda: last_words(rig, agent) == ["First", "Second"], 60)
    assert history_of(rig, agent)["agents"][0]["hooked"]
    assert not [record for record in rig.records() if record["action"] == "type"]


def from_block(rig, line):
    """Enter this line in a shell that has the block. It gives the person and the session's name."""
    rig.ok("shell-setup", "--install")
    write(rig, ".bashrc", PROMPT["bash"] + (rig.home / ".bashrc").read_text())
    person = rig.person(*rig.inside, sys.executable, "-Sc", ORPHAN, "bash")
    person.sees("ready>")
    person.press(f"cd demo; {line}; echo status=$?\r")
    (file,) = eventually(lambda: [*rig.state.glob("recipes/*.json")], 120)
    return person, rig.ok("alias", file.stem)["session"]


def test_one_from_the_block_comes_back_after_its_person_has_quit(rig, agent):
    person, name = from_block(rig, agent)
    eventually(lambda: rig.status(name) == "idle", 120)
    say(rig, name, "Before")
    enter(rig, name, QUIT.get(agent, "/quit"))
    person.sees("status=0", 60)
    assert rig.ok("who", "--lost")["sessions"] == []
    assert rig.inside_ok("restart", name, "-t", "90")["conversation"]
    eventually(lambda: rig.ok("wait", name)["reply"] == "Before", 60)  # opencode draws it late.


def test_one_from_the_block_comes_back_with_its_prompts_conversation_after_a_kill(rig, agent):
    option = {"gemini": "-i", "opencode": "--prompt"}.get(agent, "")
    _, name = from_block(rig, f"{agent} {option} 'a private task MOCK:SAY=Before'")
    eventually(lambda: conversations_of(rig, name), 120)
    eventually(lambda: last_words(rig, name) == ["Before"], 60)
    os.killpg(os.getpgid(rig.pid_of(name)), signal.SIGKILL)
    eventually(lambda: [row["session"] for row in rig.ok("who", "--lost")["sessions"]] == [name])
    assert "private" not in rig.stored()
    assert rig.inside_ok("restart", name, "-t", "90")["conversation"]
    eventually(lambda: rig.ok("wait", name)["reply"] == "Before", 60)  # opencode draws it late.
    assert str(rig.heard()).count("a private task") == 1
