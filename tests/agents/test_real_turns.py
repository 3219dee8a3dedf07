"""Turns, replies and dialogs on the real agents."""

import sys

import psutil
import pytest
from support.manual import example
from support.rig import AGENTS
from support.world import eventually

pytestmark = pytest.mark.agents


def test_the_relay_script_passes_a_reply_on(rig_on_each_host, agent):
    rig = rig_on_each_host
    other = AGENTS[AGENTS.index(agent) - 1]
    passed_on = b"MOCK:SAY=Verified".hex()
    script = example("docs/scripting.md", "Pass one agent's reply to another")
    done = rig.call(
        "sh", "-c", script, "-", rig.real(agent), rig.real(other), f"MOCK:SAY={passed_on}"
    )
    assert (done.code, done.out) == (0, "Verified\n")


def test_the_orchestrator_script_answers_dialogs_and_collects_replies(rig_on_each_host):
    rig = rig_on_each_host
    for agent in AGENTS:
        rig.script(agent, "export FRESH=1\n" + (rig.bin / agent).read_text())
    # Codex asks for trust only in a git checkout, and pi only where the folder has settings.
    rig.call("git", "init", "codex")
    (rig.home / "pi/.pi").mkdir(parents=True)
    (rig.home / "pi/.pi/settings.json").write_text("{}")
    script = example("docs/scripting.md", "Run several agents")
    task = "MOCK:TOOL=made MOCK:SAY=Done"
    done = rig.call(*rig.inside, sys.executable, "-c", script, task, *AGENTS, timeout=240)
    assert sorted(done.out.splitlines()) == [f"{agent}: Done" for agent in sorted(AGENTS)], done
    assert all((rig.home / agent / "made").exists() for agent in AGENTS)
    answers = [r for r in rig.records() if (r["action"], r["decision"]) == ("answer", "allow")]
    assert len(answers) == 9  # opencode never asks for trust.
    assert {row["host"] for row in rig.ok("list")["sessions"] if row["agent"]} == {rig.host}


def test_two_agents_in_one_folder_keep_their_own_replies(rig, agent):
    # As it starts, Gemini CLI deletes each transcript in the folder that has no turn yet.
    rig.ok("type", "--wait", rig.real(agent, "one"), "MOCK:SAY=One")
    rig.real(agent, "two")
    for round in range(2):
        rig.ok("type", "one", f"MOCK:SLOW=2 MOCK:SAY=One{round}")
        rig.ok("type", "two", f"MOCK:SAY=Two{round}")
        for name in ("two", "one"):
            result = rig.ok("wait", name)
            assert result["reply"].endswith(f"{name.title()}{round}")
            assert result["source"] == "transcript"
    conversation = rig.ok("read", "--conversation", "two")
    assert conversation["source"] == "transcript" and "One" not in conversation["text"]
    assert conversation["text"].count("## User") == 2


def test_a_slow_turn_steering_and_a_follow_up(rig, agent):
    rig.real(agent)
    rig.ok("type", agent, "MOCK:SLOW=6 MOCK:SAY=Slow")
    rig.shows(agent, "word1")
    late = rig.surrogate("--json", "wait", "-t", "1", agent)
    assert (late.code, late.json["status"]) == (3, "running")
    assert rig.ok("type", "--follow-up", "--wait", agent, "MOCK:SAY=After")["reply"] == "After"
    assert "Slow\n\n## User" in rig.ok("read", "--conversation", agent)["text"]
    rig.ok("type", agent, "MOCK:SLOW=3")
    steered = rig.ok("type", "--steering", "--wait", agent, "MOCK:SAY=Steered")
    assert steered["reply"].endswith("Steered") and steered["status"] == "idle"


def test_a_dialog_is_approved_once_and_the_next_declined(rig, agent):
    rig.real(agent)
    first = rig.surrogate("--json", "type", "--wait", agent, "MOCK:TOOL=yes MOCK:THEN=no").json
    assert first["status"] == "awaiting-approval" and "touch yes" in first["dialog"]["text"]
    rig.ok("answer", agent, "1", "--dialog", first["dialog"]["id"])
    second = rig.surrogate("--json", "wait", agent).json["dialog"]
    assert rig.refused("answer", agent, "1", "--dialog", first["dialog"]["id"]) == "dialog-changed"
    if agent != "pi":
        assert rig.refused("answer", agent, "2", "--dialog", second["id"]) == "reserved-choice"
    rig.ok("answer", agent, str(len(second["choices"])), "--dialog", second["id"])
    assert rig.ok("wait", agent)["status"] == "idle"
    assert [path.name for path in rig.demo.iterdir() if path.is_file()] == ["yes"]


@pytest.mark.parametrize("choice", ["cancel", "last"])
def test_a_dialog_is_declined(rig_on_each_host, agent, choice):
    rig = rig_on_each_host
    rig.real(agent)
    dialog = rig.surrogate("--json", "type", "--wait", agent, "MOCK:TOOL=marker").json["dialog"]
    label = dialog["choices"][-1]["label"] if choice == "last" else choice
    rig.ok("answer", agent, label, "--dialog", dialog["id"])
    result = rig.ok("wait", agent)
    # pi tells its model of the refusal, and goes on.
    assert result["interrupted"] == (agent != "pi") and not (rig.demo / "marker").exists()


def test_an_agent_that_dies_in_mid_turn_has_ended(rig, agent):
    rig.ok("new", "--name", agent, "--cwd", str(rig.demo), "--", agent)
    pid = rig.ok("explain", agent)["evidence"]["foreground_pid"]
    waiting = rig.spawn("surrogate", "--json", "type", "--wait", agent, "MOCK:SLOW=60")
    eventually(rig.heard)
    psutil.Process(pid).kill()
    assert '"status":"ended"' in waiting.communicate()[0] and waiting.returncode == 6
