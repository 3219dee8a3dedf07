"""A real agent that is killed at a dialog leaves a shell that can be listed and used."""

import os
import signal

import pytest
from support.world import SHELLS, eventually

pytestmark = pytest.mark.agents


def test_its_shell_is_listed_as_one_and_takes_commands(rig, agent):
    rig.start("pane", *SHELLS["bash"], cwd=rig.demo)
    eventually(lambda: rig.status("pane") == "idle")
    rig.press("pane", f"{agent}\r")

    def row():
        return next(each for each in rig.ok("who")["sessions"] if each["session"] == "pane")

    eventually(lambda: (row()["ui_hint"], rig.status("pane")) == ("agent", "idle"), 180)
    asked = rig.surrogate("--json", "type", "--wait", "pane", "go MOCK:TOOL=x").json
    assert {row()["dialog"]["id"] for _ in range(10)} == {asked["dialog"]["id"]}
    os.killpg(os.getpgid(rig.pid_of("pane")), signal.SIGKILL)
    eventually(lambda: row()["ui_hint"] == "shell" and row()["status"] != "running")
    needs = [need for each in rig.ok("who", "--needs-person")["sessions"] for need in each["needs"]]
    # Codex's daemon goes on with the turn.
    left = [] if agent == "codex" else [("cut-off", asked["id"])]
    assert [(need["kind"], need["id"]) for need in needs] == left
    first = rig.surrogate("--json", "run", "pane", "true").json
    if not first["ok"]:
        rig.follow(next(way for way in first["next"] if way.endswith("C-l")))
    assert rig.surrogate("run", "pane", "echo hi").out == "hi\n"
    assert not (rig.demo / "x").exists()
