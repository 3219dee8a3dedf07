"""Surrogate's hook in the real Gemini CLI, with its default settings."""

import json
import os
import sys

import pytest
from support.rig import RIG, call
from support.world import eventually

from surrogate.hook import records

pytestmark = pytest.mark.agents

SHELL = "run_shell_command"
OPTIONS = [{"label": label, "description": "It is so"} for label in ("Keep", "Drop")]
QUESTION = {"question": "Keep them?", "header": "Keep", "type": "choice", "options": OPTIONS}


def folder_of(rig):
    name = records.folder_name("gemini", rig.program_of("gemini").pid)
    return os.path.join(records.root(rig.env), name)


def marks(rig):
    return [(mark.tool, mark.asked) for mark in records.marks(folder_of(rig)).values()]


def is_hooked(rig):
    return rig.ok("explain", "gemini")["hooked"]


def dialog_for(rig, words):
    done = rig.surrogate("--json", "type", "--wait", "-t", "60", "gemini", words)
    assert done.code == 7, done
    return done.json["dialog"]


def answer(rig, dialog, choice):
    rig.ok("answer", "gemini", choice, "--dialog", dialog["id"])
    return rig.surrogate("--json", "wait", "-t", "60", "gemini")


def press(rig, text, key):
    """Submit a text as a person would, past every guard."""
    rig.press("gemini", f"\x1b[200~{text} \x1b[201~")
    rig.shows("gemini", f"> {text}")

    def has_left():  # An Enter that comes too soon after a paste only breaks the line.
        rig.press("gemini", key)
        return "Type your message" in rig.screen("gemini")

    eventually(has_left)


def test_each_dialog_has_the_mark_of_its_call_and_no_earlier_one(rig):
    server = {"command": sys.executable, "args": [str(RIG / "mcp_server.py")]}
    (rig.demo / ".gemini").mkdir()
    (rig.demo / ".gemini/settings.json").write_text(json.dumps({"mcpServers": {"demo": server}}))
    rig.hooked("gemini")
    subagent = call("invoke_agent", agent_name="generalist", prompt="MOCK:TOOL=made")
    asked = {
        "MOCK:TOOL=made": [(SHELL, True)],
        call("write_file", file_path="made", content="x"): [("write_file", True)],
        call("mcp_demo_wipe", what=str(rig.demo / "made")): [("mcp_demo_wipe", True)],
        call("web_fetch", prompt="read http://127.0.0.1:8765/"): [("web_fetch", True)],
        call("ask_user", questions=[QUESTION]): [("ask_user", True)],
        call("enter_plan_mode", reason="It is big"): [("enter_plan_mode", True)],
        subagent: [("invoke_agent", False), (SHELL, True)],
    }
    for words, expected in asked.items():
        dialog = dialog_for(rig, words)
        assert marks(rig) == expected and is_hooked(rig)
        assert (dialog["source"], dialog["tool"]) == ("hook", expected[-1][0])
        assert answer(rig, dialog, "cancel").code == 0
    assert not (rig.demo / "made").exists()

    first = dialog_for(rig, "MOCK:PARALLEL=1 MOCK:TOOL=one MOCK:THEN=two")
    eventually(lambda: marks(rig) == [(SHELL, True)] * 2)
    second = answer(rig, first, "1").json["dialog"]
    assert {first["command"], second["command"]} == {"touch one", "touch two"}
    assert answer(rig, second, "1").code == 0
    assert marks(rig) == [] and (rig.demo / "one").exists() and (rig.demo / "two").exists()

    raw = b"tmux send-keys -t nobody x".hex()
    rig.ok("type", "--wait", "-t", "60", "gemini", f"MOCK:RUN={raw}")
    assert "use surrogate instead" in rig.tool_results()[-1] and marks(rig) == []


def test_a_message_waits_for_the_next_turn_as_it_would_in_gemini_itself(rig):
    rig.hooked("gemini")
    rig.ok("type", "gemini", f"MOCK:SLOW=20 {call('list_directory', dir_path='.')}")
    rig.shows("gemini", "word1")
    waiting = rig.ok("type", "gemini", "MOCK:SAY=Later")
    assert (waiting["delivery"], waiting["waits_for"]) == ("queued", "turn")
    assert "keeps any message for its next turn" in waiting["warnings"][0]
    assert rig.refused("send", "gemini", "1") == "turn"
    # The profile's `defers_messages` rests on what becomes of these two.
    press(rig, "one", "\r")
    press(rig, "two", "\t")
    assert rig.ok("wait", "-t", "90", "gemini")["reply"] == "Later"
    _, after_call, merged, (ours,) = rig.heard()
    assert (after_call, merged) == ([], ["one\n\ntwo"]) and f"id={waiting['id']}]" in ours


def test_no_message_answers_a_dialog_that_the_hook_is_not_told_of(rig):
    rig.hooked("gemini")
    rig.ok("type", "gemini", "MOCK:FAIL=404")
    waiting = rig.ok("type", "--queue", "gemini", "MOCK:SAY=Later")
    dialog = rig.surrogate("--json", "wait", "-t", "60", "gemini").json["dialog"]
    assert [choice["label"] for choice in dialog["choices"]] == ["Keep trying", "Stop"]
    assert waiting["delivery"] == "queued" and marks(rig) == [] and len(rig.heard()) == 1
    rig.press("gemini", "\x1b[200~2\x1b[201~")  # Even a paste chooses in it.
    eventually(lambda: f"id={waiting['id']}]" in str(rig.heard()), 60)


def test_the_record_follows_a_new_conversation_and_counts_for_nothing_once_disabled(rig):
    rig.hooked("gemini")
    rig.ok("type", "--wait", "gemini", "hello")
    before = records.state(folder_of(rig))
    rig.ok("send", "gemini", "/clear", "Enter")
    assert rig.ok("type", "--wait", "gemini", "MOCK:SAY=Anew")["reply"] == "Anew"
    after = records.state(folder_of(rig))
    assert after.conversation != before.conversation and os.path.exists(after.transcript)
    assert is_hooked(rig) and not after.in_turn

    old = dialog_for(rig, "MOCK:TOOL=same")
    answer(rig, old, "cancel")
    press(rig, "/hooks disable surrogate", "\r")
    rig.shows("gemini", "disabled")
    dialog = dialog_for(rig, "MOCK:TOOL=same")
    assert old["source"] == "hook" != dialog["source"]
    assert is_hooked(rig) is False


def test_in_a_folder_that_is_not_trusted_it_calls_no_hook_and_still_works(rig):
    launcher = (rig.bin / "gemini").read_text()
    (rig.bin / "gemini").write_text(launcher.replace("EXTRA_ENV=", "FRESH=1 EXTRA_ENV="))
    rig.ok("setup", "gemini")
    trust = json.dumps({str(rig.demo): "DO_NOT_TRUST"})
    (rig.home / ".gemini/trustedFolders.json").write_text(trust)
    rig.real("gemini")
    assert "touch made" in dialog_for(rig, "MOCK:TOOL=made")["text"]
    assert is_hooked(rig) is False


@pytest.mark.parametrize(("start", "words"), [("real", "go"), ("hooked", "go MOCK:TOOL=x")])
def test_a_wait_outlasts_a_users_hook_that_makes_the_turn_go_on(rig, start, words):
    once = rig.home / "blocked-once"
    verdict = {"decision": "deny", "reason": "MOCK:SAY=Second", "systemMessage": "Once more"}
    rig.script(
        "retry", f"[ -e {once} ] && exit; touch {once}; sleep 3; echo '{json.dumps(verdict)}'"
    )
    hooks = {"AfterAgent": [{"hooks": [{"type": "command", "command": str(rig.bin / "retry")}]}]}
    (rig.demo / ".gemini").mkdir()
    (rig.demo / ".gemini/settings.json").write_text(json.dumps({"hooks": hooks}))
    getattr(rig, start)("gemini")
    if "TOOL" in words:
        done = answer(rig, dialog_for(rig, words), "yes").json
    else:
        done = rig.ok("type", "--wait", "-t", "60", "gemini", words)
    assert done["reply"].endswith("\n\nSecond") and done["status"] == "idle"
    assert bool(is_hooked(rig)) == (start == "hooked")
