"""An agent that is killed at a dialog leaves its frame around the prompt of its shell."""

import os
import shlex
import signal

import pytest
from support.captures import captured, read
from support.world import eventually, json_lines

from surrogate.model.screen import Screen


def killed_at_a_dialog(world, shell, at_dialog=lambda: None):
    argv, agent = world.agent_command("shell")
    world.shell("shell", shell)
    world.press("shell", shlex.join(argv) + "\r")
    world.shows("shell", "manual mode")
    assert world.surrogate("type", "--wait", "shell", "MOCK:TOOL=x").code == 7
    at_dialog()
    os.kill(agent.pid, signal.SIGKILL)
    world.runs("shell", shell)
    eventually(lambda: world.status("shell") in ("idle", "awaiting-input"))


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_shell_of_a_killed_agent_is_a_shell_that_takes_commands(host, shell):
    killed_at_a_dialog(host, shell)
    listing = host.ok("who")
    (row,) = listing["sessions"]
    assert row["ui_hint"] == "shell" and "dialog" not in row and "warnings" not in listing
    assert "esc to cancel" not in row["snippet"]
    (row,) = host.ok("who", "--needs-person")["sessions"]
    assert [need["kind"] for need in row["needs"]] == ["cut-off"]
    if shell != "zsh":  # Only zsh erases the rows after its prompt.
        refusal = host.surrogate("--json", "run", "shell", "echo hi").json
        assert "has ended" in refusal["error"]["message"]
        host.follow(next(way for way in refusal["next"] if way.endswith("C-l")))
    # zsh leaves the terminal raw, so its rows do not start at the left edge.
    assert host.surrogate("run", "shell", "echo hi").out.lstrip() == "hi\n"


def test_events_tell_that_the_agent_died(world):
    file = world.path / "events"

    def follow():
        with file.open("w") as out:
            world.spied_on("surrogate", "--json", "events", stdout=out)
        world.press("shell", "4")
        world.ok("wait", "shell")
        assert world.surrogate("type", "--wait", "shell", "MOCK:TOOL=y").code == 7
        eventually(lambda: any("touch y" in str(each.get("need")) for each in json_lines(file)))

    killed_at_a_dialog(world, "bash", follow)
    eventually(lambda: json_lines(file)[-1].get("need", {}).get("kind") == "cut-off")
    assert [each["event"] for each in json_lines(file)[-3:-1]] == ["resolved", "turn-failed"]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode", "pi"])
def test_behind_ssh_a_login_prompt_under_a_dialog_is_a_shells(monkeypatch, tmp_path, agent):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    frame, prompt = captured(f"{agent}/permission-dialog"), "me@box:~/demo$ "
    rows = [*frame.styled_rows[2:], "Killed", prompt]
    seen = read(Screen(rows, (len(prompt), len(rows) - 1), 100, frame.modes), program="ssh")
    assert (seen.kind, seen.status, seen.dialog) == ("shell", "idle", None)
