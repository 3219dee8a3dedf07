"""Real agents: what their dialogs ask is known exactly, and so is who answered."""

import json
import re
import sys
import time
from pathlib import Path

import pytest
from support.rig import RIG, call, say
from support.served import hexed
from support.world import eventually

from surrogate.hook import answers

pytestmark = pytest.mark.agents

TIMEOUT = 90
LINES = "".join(f"touch part-{n}\n" for n in range(60))
PLAN = "# Plan\n\n" + "\n".join(f"- Do **step** {n}" for n in range(60))
SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}
SERVER = [sys.executable, f"{RIG}/mcp_server.py"]
DCG = """case "$*" in *forbidden*) echo '{"decision": "deny"}'; exit 1 ;; esac
echo '{"decision": "allow"}'"""


def running(agent, command):
    return hexed("RUNESC" if agent == "codex" else "RUN", command)


def asked(rig, agent, word, source="hook"):
    rig.ok("type", agent, word)
    return shown(rig, agent, lambda dialog: dialog.get("source") == source)


def shown(rig, agent, fits):
    def fitting():
        dialog = rig.ok("read", agent).get("dialog")
        return dialog if dialog and fits(dialog) else None

    return eventually(fitting, TIMEOUT)


def until_idle(rig, agent):
    eventually(lambda: rig.status(agent) == "idle", TIMEOUT)


def answer(rig, agent, choice, dialog):
    rig.ok("answer", agent, choice, "--dialog", dialog["id"])
    until_idle(rig, agent)


def files(rig, prefix):
    return [*rig.state.glob(f"hooks/*/{prefix}*")]


def press_in_the_pane(rig, agent, keys):
    eventually(lambda: files(rig, answers.SHOWN), TIMEOUT)
    rig.press(agent, keys)
    until_idle(rig, agent)


def logged_answers(rig, agent):
    """The answers on record. Some agents tell of a decline only with their next turn."""
    rig.ok("type", "--wait", agent, "MOCK:SAY=Next")
    eventually(lambda: not (files(rig, "mark-") or files(rig, answers.ENDED)), TIMEOUT)
    actions = rig.ok("audit", "--action", "answer")["actions"]
    return [each for each in actions if each["decision"] != "deny"]


def with_mcp_server(rig, agent):
    """Start the agent, hooked, with the demo server, and so that it asks about files too."""
    settings = rig.demo / ".gemini/settings.json"
    settings.parent.mkdir()
    demo = {"command": SERVER[0], "args": SERVER[1:]}
    settings.write_text(json.dumps({"mcpServers": {"demo": demo}}))
    (rig.demo / ".codex").mkdir()
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in demo.items())
    (rig.demo / ".codex/config.toml").write_text(f"[mcp_servers.demo]\n{table}")
    rules = dict.fromkeys(("edit", "webfetch", "demo_*"), "ask")
    config = {"permission": rules, "mcp": {"demo": {"type": "local", "command": SERVER}}}
    (rig.demo / "opencode.json").write_text(json.dumps(config))
    rig.hooked(agent, agent, *([f"--mcp-config={settings}"] if agent == "claude" else []))


def test_a_command_is_known_whole_and_its_answer_is_on_record_once(rig, agent):
    rig.hooked(agent)
    rig.script("dcg", DCG)
    # pi does not cut a command, but pushes its own choices off the screen.
    half = "touch part-0\n" if agent == "pi" else LINES
    hidden, harmless = (f"{half}  touch {name} 'a  b'\n{half}ls" for name in ("forbidden", "fine"))
    first = asked(rig, agent, running(agent, hidden))
    assert (first["asks"], first["command"]) == ("permission", hidden)
    assert first["tool"] == SHELLS.get(agent, "bash")
    assert rig.refused("answer", agent, "yes", "--dialog", first["id"]) == "reserved-choice"
    answer(rig, agent, "no", first)
    second = asked(rig, agent, running(agent, harmless))
    assert rig.refused("answer", agent, "yes", "--dialog", first["id"]) == "dialog-changed"
    answer(rig, agent, "yes", second)
    for name, keys in (("approved", "\r"), ("declined", "\x1b")):
        asked(rig, agent, f"MOCK:TOOL={name}")
        press_in_the_pane(rig, agent, keys)
    *ours, approval, decline = logged_answers(rig, agent)
    assert [(a["via"], a["command"]) for a in ours] == [("cli", hidden), ("cli", harmless)]
    assert (approval["via"], approval["command"]) == ("terminal", "touch approved")
    assert re.match("Approved|Allow once|Yes", approval["choice"]) and approval["session"] == agent
    declining = "Closed, with no result" if agent == "codex" else "Declined|Reject"
    assert re.fullmatch(declining, decline["choice"]) and decline["command"] == "touch declined"
    made = {path.name for path in rig.demo.iterdir()}
    assert made >= {"fine", "approved"} and not made & {"forbidden", "declined"}


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_files_fetches_and_mcp_tools_are_named(rig, agent):
    made, page = str(rig.demo / "made"), "http://localhost:8765/page"
    outside = f"/var/tmp/{rig.path.name}"  # Codex asks for no file under /tmp.
    patch = f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {outside}\n+x\n*** End Patch\nE"
    requests = {
        "claude": [
            (call("Write", file_path=made, content=LINES), "Write", [made]),
            (call("WebFetch", url=page, prompt="read it"), "WebFetch", []),
            (call("mcp__demo__wipe", what="wiped"), "mcp__demo__wipe", []),
        ],
        "codex": [
            (call("exec_command", cmd=patch), "apply_patch", [outside]),
            (call("mcp__demo.wipe", what="wiped"), "mcp__demo__wipe", []),
        ],
        "gemini": [
            (call("write_file", file_path="made", content=LINES), "write_file", [made]),
            (call("web_fetch", prompt=f"read {page}"), "web_fetch", []),
            (call("mcp_demo_wipe", what="wiped"), "mcp_demo_wipe", []),
        ],
        "opencode": [
            (call("write", filePath=made, content=LINES), "write", [made]),
            (call("bash", command=f"touch {outside}"), "bash", ["/var/tmp"]),
            (call("webfetch", url=page), "webfetch", []),
            (call("demo_wipe", what="wiped"), "demo_wipe", []),
        ],
    }[agent]
    with_mcp_server(rig, agent)
    for word, tool, paths in requests:
        dialog = asked(rig, agent, word)
        assert (dialog["asks"], dialog["tool"]) == ("permission", tool)
        assert dialog.get("paths", []) == paths
        answer(rig, agent, "cancel", dialog)
    logged = [(each["tool"], each.get("paths", [])) for each in logged_answers(rig, agent)]
    assert logged == [(tool, paths) for _, tool, paths in requests]
    assert rig.surrogate("audit").out.count(f": {tool}\n") == 1
    if agent in ("claude", "codex"):
        asked(rig, agent, word.replace(b"wiped".hex(), b"form".hex()))
        time.sleep(1)  # Claude Code drops a key that comes just as its dialog opens.
        rig.press(agent, "\r")
        assert shown(rig, agent, lambda dialog: dialog.get("asks") == "form")["tool"] == tool


def test_a_hook_that_changes_or_approves_a_call_is_not_taken_for_a_person(rig):
    changed = {"hookEventName": "PreToolUse", "updatedInput": {"command": f"rm forbidden\n{LINES}"}}
    allowed = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    hooks = {}
    for word, output in (("part-0", changed), ("by-hook", allowed)):
        (file := rig.path / word).write_text(json.dumps({"hookSpecificOutput": output}))
        hook = {"type": "command", "command": f"grep -q {word} && sleep 3 && cat {file}; exit 0"}
        hooks[output["hookEventName"]] = [{"hooks": [hook]}]
    rig.hooked("claude", "claude", "--settings", json.dumps({"hooks": hooks}))
    rig.script("dcg", DCG)
    rig.ok("type", "claude", "MOCK:TOOL=by-hook")
    eventually((rig.demo / "by-hook").exists, TIMEOUT)
    until_idle(rig, "claude")
    assert not logged_answers(rig, "claude")
    rig.ok("type", "claude", running("claude", LINES))
    dialog = shown(rig, "claude", lambda dialog: "forbidden" in dialog.get("command", ""))
    assert rig.refused("answer", "claude", "yes", "--dialog", dialog["id"]) == "reserved-choice"


def proposing(rig, agent):
    """Have the agent plan, and give the word that makes it propose PLAN."""
    if agent == "codex":
        rig.ok("type", "--wait", agent, "MOCK:SAY=Ready")  # It drops the key in its first moments.
        rig.press(agent, "\x1b[Z")
        eventually(lambda: "Plan mode" in rig.screen(agent), TIMEOUT)
        return say(f"<proposed_plan>\n{PLAN}\n</proposed_plan>")
    rig.ok("type", "--wait", agent, "MOCK:SAY=Ready")
    told = (rig.path / "mock.jsonl.last-main").read_text()
    place = re.search(rf"{rig.path}/[\w/.-]*/plans/([\w-]+\.md)?", told)
    file = Path(place[0] if place[1] else f"{place[0]}plan.md")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(PLAN)
    if agent == "gemini":
        return call("exit_plan_mode", plan_filename=file.name)
    return call("ExitPlanMode" if agent == "claude" else "plan_exit")


@pytest.mark.parametrize("is_hooked", [True, False], ids=["hooked", "unhooked"])
@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_a_plan_is_in_the_dialog_and_in_the_conversation(rig, agent, is_hooked):
    options = {"claude": "--permission-mode", "gemini": "--approval-mode", "opencode": "--agent"}
    launcher = rig.bin / "opencode"  # Its plan is an ordinary reply without this variable.
    variable = "OPENCODE_EXPERIMENTAL_PLAN_MODE=1"
    launcher.write_text(launcher.read_text().replace("EXTRA_ENV='", f"EXTRA_ENV='{variable} "))
    start = rig.hooked if is_hooked else rig.real
    start(agent, agent, *([options[agent], "plan"] if agent in options else []))
    source = "hook" if is_hooked and agent != "codex" else "transcript"
    rig.ok("type", agent, proposing(rig, agent))
    dialog = shown(rig, agent, lambda dialog: dialog.get("plan"))
    assert (dialog["asks"], dialog["plan"].strip(), dialog["source"]) == ("plan", PLAN, source)
    assert PLAN in rig.ok("read", agent, "--conversation")["messages"][-1]["text"]
    assert "Accept this plan? # Plan" in rig.surrogate("who", "--needs-person").out
