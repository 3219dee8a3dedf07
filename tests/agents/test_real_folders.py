"""The real agents in folders with unusual names, and with their own files in unusual places."""

import pytest
from support.world import eventually

from surrogate.agents.claude import transcript as claude

pytestmark = pytest.mark.agents


def answers_and_resumes(rig, name):
    result = rig.ok("type", "--wait", name, "MOCK:SAY=Remembered")
    assert (result["reply"], result["source"]) == ("Remembered", "transcript")
    assert rig.inside_ok("restart", name, "--force", "-t", "90")["conversation"]
    assert rig.ok("type", "--wait", name, "MOCK:SAY=Again")["reply"] == "Again"
    assert "SAY=Remembered" in (rig.path / "mock.jsonl.last-main").read_text()


def move_to_long_folder(rig):
    parent = rig.home / ("a🙂" + "a" * 118)
    rig.demo = parent / ("b" * (272 - len(str(parent))))
    rig.demo.mkdir(parents=True)
    assert len(str(rig.demo)) == 273


def test_claude_code_in_a_folder_with_a_long_path(rig_on_each_host):
    rig = rig_on_each_host
    move_to_long_folder(rig)
    rig.started("claude", "long")
    answers_and_resumes(rig, "long")
    assert len([*claude.FORMAT.files(rig.pid_of("long"))]) == 1
    assert rig.ok("prune-sessions", "long")["count"] == 1


# pi cannot make a folder for its sessions there.
@pytest.mark.parametrize("agent", ["codex", "gemini", "opencode"])
def test_the_others_in_a_folder_with_a_long_path(rig, agent):
    move_to_long_folder(rig)
    rig.started(agent, "long")
    answers_and_resumes(rig, "long")


def test_pi_with_an_agent_dir(rig_on_each_host):
    rig = rig_on_each_host
    folder, models = rig.home / "my agent", rig.home / ".pi/agent/models.json"
    folder.mkdir()
    (folder / models.name).symlink_to(models)
    rig.started("pi", "pi", "--agent-dir", str(folder))
    answers_and_resumes(rig, "pi")
    assert [*folder.glob("sessions/*/*.jsonl")] and not [*models.parent.glob("sessions/*/*")]


def test_pi_with_a_session_dir_that_a_person_typed_at_a_shell(rig_on_each_host):
    rig = rig_on_each_host
    rig.inside_ok("new", "--name", "pi", "--host", rig.host)
    rig.press("pi", f"{rig.bin}/pi --session-dir 'my chats'\r")
    eventually(lambda: rig.ok("explain", "pi")["evidence"]["box"] == "", 90)
    result = rig.ok("type", "--wait", "pi", "MOCK:SAY=Found")
    assert (result["reply"], result["source"]) == ("Found", "transcript")
