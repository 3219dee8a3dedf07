"""Claude Code's hook, through each way in which a call, a turn or a conversation can end."""

import json

import pytest
from support.rig import call, say
from support.world import eventually

from surrogate.hook import records

pytestmark = pytest.mark.agents

OPTIONS = [{"label": label, "description": label} for label in ("Keep them", "Drop them")]
QUESTION = {"question": "Old rows?", "header": "Rows", "multiSelect": False, "options": OPTIONS}


def folder(rig):
    (only,) = records.folders(records.root(rig.env))
    return only


def marks(rig):
    return [*records.marks(folder(rig)).values()]


def has_ended(rig):
    state = records.state(folder(rig))
    return state and not state.in_turn and not marks(rig)


def answer(rig, name, choice, command):
    def shown():
        dialog = rig.ok("explain", name).get("dialog", {})
        return dialog.get("command") == command and dialog.get("source") == "hook" and dialog

    rig.ok("answer", name, choice, "--dialog", eventually(shown, 60)["id"])


def test_its_records_follow_calls_turns_and_conversations_and_nothing_shows(rig):
    name = rig.hooked("claude")
    assert rig.surrogate("type", "--wait", name, "MOCK:FAIL=400").code == 8
    eventually(lambda: has_ended(rig))

    rig.ok("type", name, "MOCK:TOOL=one MOCK:THEN=two MOCK:PARALLEL=1")
    answer(rig, name, "yes", "touch one")
    answer(rig, name, "no", "touch two")
    rig.ok("wait", name)
    task = call("Agent", subagent_type="general-purpose", description="look", prompt="MOCK:TOOL=x")
    rig.ok("type", name, task)
    eventually(lambda: [mark for mark in marks(rig) if mark.subagent and mark.asked], 60)
    answer(rig, name, "no", "touch x")
    rig.ok("wait", name)
    eventually(lambda: has_ended(rig))
    assert [file.name for file in rig.demo.iterdir()] == ["one"]

    assert "hook" not in rig.screen(name).lower()
    request = (rig.path / "mock.jsonl.last-main").read_text()
    assert "surrogate-hook" not in request and "PreToolUse:" not in request

    first = records.state(folder(rig)).conversation
    rig.ok("send", name, "/clear", "Enter")
    eventually(lambda: (state := records.state(folder(rig))) and state.conversation != first)
    assert rig.ok("type", "--wait", name, say("Anew"))["reply"] == "Anew"
    assert rig.ok("explain", name)["hooked"]


def test_no_message_is_pasted_while_a_question_is_on_its_way(rig):
    """Another hook holds the question back here, so that the message is sure to meet it."""
    gate = rig.path / "go-on"
    slow = {"type": "command", "command": f"until [ -e {gate} ]; do sleep 0.1; done"}
    settings = {"hooks": {"PreToolUse": [{"hooks": [slow]}]}}
    name = rig.hooked("claude", None, "--settings", json.dumps(settings))

    rig.ok("type", name, f"MOCK:RUN={b'true'.hex()}")
    eventually(lambda: marks(rig), 60)
    assert rig.ok("type", name, "beside a command")["delivery"] == "confirmed"
    gate.touch()
    rig.ok("wait", name)
    gate.unlink()

    rig.ok("type", name, call("AskUserQuestion", questions=[QUESTION]))
    eventually(lambda: marks(rig), 60)
    assert rig.ok("type", name, say("Later"))["delivery"] == "queued"
    gate.touch()
    dialog = eventually(lambda: rig.ok("explain", name).get("dialog"), 60)
    rig.ok("answer", name, "Keep them", "--dialog", dialog["id"])
    assert rig.ok("wait", name)["reply"].endswith("Later")
