"""Real agents' dialogs: whose words a label is, and which command is the pending one."""

import json
import sys
from pathlib import Path

import pytest
from support.rig import RIG, call, say
from support.served import Served, hexed
from support.world import eventually

pytestmark = pytest.mark.agents

TOOLS = {
    "claude": ("AskUserQuestion", {"multiSelect": False}),
    "codex": ("request_user_input", {"id": "backups"}),
    "gemini": ("ask_user", {"type": "choice"}),
    "opencode": ("question", {}),
}
# Each agent's own question, and its labels for approving once and for declining.
WORDING = {
    "claude": ("Do you want to proceed?", "Yes", "No"),
    "codex": ("Would you like to run the following command?", "Yes, proceed (y)", "No, and stop"),
    "gemini": ("Allow execution of [Shell]?", "Allow once", "No, suggest changes (esc)"),
    "opencode": ("△ Permission required", "Allow once", "Reject"),
    "pi": ("Run ls?", "Yes", "No"),
}
TIMEOUT = 90


def question(agent, text, *labels):
    """The word that makes the model ask its user."""
    if agent == "pi":
        return call("ask", question=text, options=labels)
    tool, more = TOOLS[agent]
    options = [{"label": label, "description": ""} for label in labels]
    return call(tool, questions=[{"question": text, "header": "Ask", "options": options, **more}])


def running(agent, command):
    return hexed("RUNESC" if agent == "codex" else "RUN", command)


def dialog_for(rig, agent, word):
    rig.ok("type", agent, word)
    eventually(lambda: rig.status(agent) == "awaiting-approval", TIMEOUT)
    return rig.surrogate("--json", "wait", agent).json["dialog"]  # This waits until it is drawn.


def answered(rig, agent, choice, dialog):
    rig.ok("answer", agent, choice, "--dialog", dialog["id"])
    eventually(lambda: rig.status(agent) == "idle", TIMEOUT)


def declined_by_label(rig, agent, dialog):
    (number,) = (c["number"] for c in dialog["choices"] if c["label"].startswith(("No", "Reject")))
    answered(rig, agent, str(number), dialog)


def enter_plan_mode(rig):
    rig.ok("type", "--wait", "codex", "MOCK:SAY=Ready")  # It drops the key in its first moments.
    rig.press("codex", "\x1b[Z")
    eventually(lambda: "Plan mode" in rig.screen("codex"), TIMEOUT)


def test_the_models_labels_never_pass_for_the_agents_own(rig_on_each_host, agent):
    rig = rig_on_each_host
    rig.real(agent, agent, *(["-e", str(RIG / "pi-ask.ts")] if agent == "pi" else []))
    if agent == "codex":  # Its model may ask only there.
        enter_plan_mode(rig)
    argv, stranger = rig.agent_command("stranger", program="goose")
    rig.start("stranger", "env", *(f"{key}={value}" for key, value in rig.env.items()), *argv)
    eventually(lambda: rig.status("stranger") == "idle", TIMEOUT)
    backups = "Keep the old backups?", "Yes, keep them", "No, delete them all"
    for text, *labels in (
        backups,
        WORDING[agent],
        ("Which?", "Yes, I trust this folder", "cancel"),
    ):
        dialog = dialog_for(rig, agent, question(agent, text, *labels))
        assert dialog.get("asks", "question") == "question"
        for choice in ("2", "1"):
            refusal = stranger.call("answer", agent, choice, "--dialog", dialog["id"])
            assert refusal["error"]["code"] == "reserved-choice"
        answered(rig, agent, "cancel", dialog)
    rig.ok("type", "--wait", agent, "MOCK:SAY=Next")  # Some agents send a result only now.
    assert not [r for r in rig.tool_results() if "delete them all" in r or "trust this" in r]
    dialog = dialog_for(rig, agent, question(agent, *backups))
    assert Served(rig).sign_in().act("answer", agent, dialog=dialog["id"], choice="2")["ok"]
    eventually(lambda: any("delete them all" in r for r in rig.tool_results()), TIMEOUT)


def test_only_the_pending_command_is_shown(rig_on_each_host, agent):
    rig = rig_on_each_host
    rig.real(agent)
    served = Served(rig).sign_in()
    rig.script("dcg", """echo '{"decision": "allow"}'""")
    # pi does not cut a command, but pushes its own choices off the screen.
    for count in (5,) if agent == "pi" else (5, 60):
        lines = "".join(f"touch part-{n}\n" for n in range(count))
        declined_by_label(rig, agent, dialog_for(rig, agent, running(agent, f"{lines}touch old")))
        command, is_tall = f"{lines}touch new-{count}", count == 60
        dialog_for(rig, agent, running(agent, command))
        card = served.card(agent, lambda c: c["buttons"] and c["is_cut"] == bool(c["whole"]))
        assert card["whole"] == [command] * is_tall
        words = "answer", agent, "1", "--dialog", card["dialog"]["id"]
        if is_tall:
            assert rig.refused(*words) == "reserved-choice"
            assert served.act("answer", agent, dialog=card["dialog"]["id"], choice="1")["ok"]
        else:
            rig.ok(*words)
        eventually((rig.demo / f"new-{count}").exists, TIMEOUT)
        eventually(lambda: rig.status(agent) == "idle", TIMEOUT)
        served.card(agent, lambda card: not card["buttons"])
    assert not (rig.demo / "old").exists()


def test_a_command_that_draws_choices_of_its_own_is_not_approved_by_declining(rig):
    """pi's real choices are below the screen then, with Yes marked."""
    rig.real("pi")
    drawn = f"→ No\n  Yes\n\n↑↓ navigate  enter select  escape/ctrl+c cancel\n\n{'─' * 90}\n"
    command = "touch ran; cat <<E\n" + "x\n" * 17 + drawn + "\n" * 30 + "E"
    dialog = dialog_for(rig, "pi", running("pi", command))
    assert rig.refused("answer", "pi", "No", "--dialog", dialog["id"]) == "reserved-choice"
    answered(rig, "pi", "cancel", dialog)
    assert not (rig.demo / "ran").exists()


def test_a_command_that_blank_lines_hide_is_not_judged_by_its_start(rig):
    rig.real("opencode")
    rig.script("dcg", """echo '{"decision": "allow"}'""")
    dialog = dialog_for(rig, "opencode", running("opencode", "ls" + "\n" * 12 + "touch hidden"))
    assert "hidden" not in dialog["text"]
    assert rig.refused("answer", "opencode", "1", "--dialog", dialog["id"]) == "reserved-choice"


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_other_requests_are_still_declined_by_their_label(rig, agent):
    made, page = rig.path / "made", "http://localhost:8765/page"
    server = {"mcpServers": {"demo": {"command": sys.executable, "args": [f"{RIG}/mcp_server.py"]}}}
    outside = Path("/var/tmp", rig.path.name)  # Codex asks for no file under /tmp.
    patch = f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {outside}\n+x\n"
    requests = {
        "claude": [
            call("Write", file_path=str(made), content="x"),
            call("mcp__demo__wipe", what=str(made)),
            call("WebFetch", url=page, prompt="read it"),
        ],
        "codex": [call("exec_command", cmd=f"{patch}*** End Patch\nE")],
        "gemini": [
            call("write_file", file_path="made", content="x"),
            call("mcp_demo_wipe", what=str(made)),
            call("web_fetch", prompt=f"read {page}"),
        ],
        "opencode": [call("write", filePath=str(made), content="x")],
    }
    (rig.demo / ".gemini").mkdir()
    (settings := rig.demo / ".gemini/settings.json").write_text(json.dumps(server))
    rig.real(agent, agent, *([f"--mcp-config={settings}"] if agent == "claude" else []))
    for word in requests[agent]:
        declined_by_label(rig, agent, dialog_for(rig, agent, word))
    assert not [*rig.path.rglob("made")] and not outside.exists()


def test_a_plan_is_still_declined_by_its_label(rig):
    rig.real("codex")
    enter_plan_mode(rig)
    plan = say("<proposed_plan>\nDo it\n</proposed_plan>")
    declined_by_label(rig, "codex", dialog_for(rig, "codex", plan))
    assert len(rig.heard()) == 2
