"""A hook that fails or goes away breaks no real agent, and leaves no sender free to press."""

import os
import re
import shutil
from functools import partial

import pytest
from support.hook_faults import SmallDisk, folders, install_at, killed
from support.rig import have_it_run, say
from support.world import eventually

from surrogate.agents import profiles
from surrogate.hook import records

pytestmark = pytest.mark.agents

COMPLAINT = re.compile(r"(?i).{0,80}\b(?:error|failed|traceback|ENOENT|ENOSPC|EPIPE)\b.{0,80}")

OWN_HOOK = '{"hooks": [{"type": "command", "command": "cat >/dev/null; echo >> ~/own-hook"}]}'
OWN_PLUGIN = """import { appendFileSync } from "node:fs";
const note = async () => appendFileSync(process.env.HOME + "/own-hook", "\\n");
"""
# Each user has a hook of their own, in a file that no formatter would leave as it is.
THEIRS = {
    "claude": (".claude/settings.json", '{\r\n\t"hooks": {"PreToolUse": [OWN], "Stop": [ ]}\r\n}'),
    "codex": (".codex/hooks.json", '{ "hooks":{\n    "PreToolUse" : [OWN]\n} }\n'),
    "gemini": (
        ".gemini/settings.json",
        """{
  "security": {"auth": {"selectedType": "gemini-api-key"}}, /* a key */
  "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false},
  "hooks": {
    "BeforeTool": [OWN] // mine
  }
}""",
    ),
    "pi": (
        ".pi/agent/extensions/own.js",
        OWN_PLUGIN + 'export default (pi) => pi.on("tool_execution_start", note);',
    ),
    "opencode": (
        ".config/opencode/plugins/own.js",
        OWN_PLUGIN + 'export const Own = async () => ({ "tool.execute.before": note });',
    ),
}
AWKWARD = """it's "$HOME" \\ here"""


def hooked_from(rig, agent, venv):
    """Start the agent with the hook of an install that the test may harm."""
    python = install_at(venv)
    rig.hooked(agent)
    assert rig.call(python, "-m", "surrogate", "setup", agent).code == 0


def approve(rig, agent):
    dialog = rig.surrogate("--json", "wait", "-t", "60", agent).json["dialog"]
    rig.ok("answer", agent, "1", "--dialog", dialog["id"])


def complaints(rig, agent):
    shown = rig.tmux("capture-pane", "-p", "-J", "-S", "-", "-t", f"={agent}:")
    return [row for row in shown.splitlines() if COMPLAINT.search(row)]


def takes_a_turn(rig, agent, word):
    """Whether a command runs and its output reaches the model, with no complaint on the screen."""
    told = have_it_run(rig, agent, f"echo {word}$((6 * 7))")
    return f"{word}42" in told and complaints(rig, agent) == []


@pytest.mark.parametrize("fault", ["killed", "launcher-killed", "full", "read-only"])
def test_a_turn_outlasts_a_fault_of_the_hook_and_no_sender_is_free(rig, agent, fault):
    disk, venv = SmallDisk(rig), rig.path / "venv"
    hooked_from(rig, agent, venv)
    kill = partial(killed, venv, with_launcher=fault == "launcher-killed")
    harm = {"full": disk.full, "read-only": disk.read_only}.get(fault, kill)
    command = b"touch begun; until [ -e end ]; do sleep 0.1; done; echo $((6 * 7))"
    rig.ok("type", agent, f"MOCK:SLOW=8 MOCK:RUNESC={command.hex()} {say('Finished')}")
    eventually(rig.heard, 60)
    # A key is free before the fault, so only the hook's barring can stop the one after it.
    key = "F5" if profiles.named(agent).holds_dialogs else "1"  # There, a digit is safely pasted.
    if not profiles.named(agent).defers_messages:
        rig.ok("send", "--dry-run", agent, key)
    with harm():
        approve(rig, agent)
        eventually((rig.demo / "begun").exists, 60)
    assert not any(mark.tool for mark in records.marks(*folders(rig, agent)).values())
    assert rig.refused("send", agent, key) == "turn"
    with harm():
        (rig.demo / "end").touch()
        assert rig.ok("wait", "-t", "60", agent)["reply"] == "Finished"
        assert "42" in rig.tool_results()[0]
        # An agent sees the death of the launcher, which is its own child, and some say so.
        assert fault == "launcher-killed" or takes_a_turn(rig, agent, "next")


def test_the_hook_works_beside_the_users_own_and_then_goes_without_a_trace(rig, agent):
    name, text = THEIRS[agent]
    (theirs := rig.home / name).parent.mkdir(parents=True)
    theirs.write_bytes(before := text.replace("OWN", OWN_HOOK).encode())
    (home := rig.path / AWKWARD).symlink_to(rig.home)  # The entries name the launcher through this.
    rig.env |= {"CLAUDE_CONFIG_DIR": f"{home}/.claude", "CODEX_HOME": f"{home}/.codex"}
    rig.env |= {"GEMINI_CLI_HOME": str(home)}
    hooked_from(rig, agent, venv := home / "venv")

    target = rig.recorder()
    told = have_it_run(rig, agent, "tmux send-keys -t target raw Enter")
    assert "use surrogate instead" in told
    target.expect_nothing()
    rig.ok("send", agent, "/new" if agent in ("codex", "pi", "opencode") else "/clear", "Enter")
    rig.tmux("clear-history", "-t", f"={agent}:")
    eventually(lambda: "send-keys" not in rig.screen(agent) and rig.status(agent) == "idle", 60)

    def takes_a_turn_with_their_hook(word):
        (rig.home / "own-hook").unlink(missing_ok=True)
        return takes_a_turn(rig, agent, word) and (rig.home / "own-hook").exists()

    assert takes_a_turn_with_their_hook("hooked") and rig.ok("explain", agent)["hooked"]
    shutil.rmtree(venv)
    assert takes_a_turn_with_their_hook("uninstalled") and not rig.ok("explain", agent)["hooked"]
    removed = rig.ok("setup", agent, "--remove")["files"]
    assert theirs.read_bytes() == before and not folders(rig, agent)
    assert all(theirs.samefile(file) for file in removed if os.path.exists(file))
    assert takes_a_turn_with_their_hook("removed")


def test_a_turn_works_outside_any_session(rig, agent):
    rig.hooked(agent)  # Codex's person trusts the hook here.
    rig.end(agent)
    option = {"gemini": ["-i"], "opencode": ["--prompt"]}.get(agent, [])
    prompt = f"go MOCK:TOOL=marker {say('Finished')}"
    person = rig.person(*rig.inside, "env", "-C", str(rig.demo), agent, *option, prompt)
    eventually(lambda: rig.heard() and re.search(b"Yes|Allow", person.output), 120)

    def is_approved():
        person.press("\r")
        return (rig.demo / "marker").exists()

    eventually(is_approved, 60)
    person.sees("Finished", 60)
    assert COMPLAINT.findall(person.output.decode(errors="replace")) == []
    assert any(map(records.state, folders(rig, agent)))
