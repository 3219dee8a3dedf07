"""Codex's hook, which a daemon runs for all of its sessions, and only with its person's trust."""

import re
import sys

import pytest
from support.rig import call, say
from support.world import eventually

from surrogate.hook import records

pytestmark = pytest.mark.agents


def is_hooked(rig, name):
    return rig.ok("explain", name)["hooked"]


def marks(rig):
    folders = records.folders(records.root(rig.env))
    return [mark for folder in folders for mark in records.marks(folder).values()]


def streaming(rig, name, words="", seconds=10):
    """Begin a turn in which the model writes for a while."""
    before = len(rig.heard())
    rig.ok("type", name, f"{words} MOCK:SLOW={seconds}")
    eventually(lambda: len(rig.heard()) > before and rig.status(name) == "running")


def joins(rig, name, word):
    """Whether a message goes in at once, and reaches the model before the turn has ended."""
    turns = ended_turns(rig)
    result = rig.ok("type", name, say(word))
    assert rig.ok("wait", name)["reply"].endswith(word)
    return result["delivery"] == "confirmed" and ended_turns(rig) == turns + 1


def ended_turns(rig):
    rollouts = (rig.home / ".codex/sessions").rglob("*.jsonl")
    return sum(each.read_text().count('"type":"task_complete"') for each in rollouts)


def answer(rig, name, choice):
    dialog = eventually(lambda: rig.ok("explain", name).get("dialog"), 60)
    return rig.ok("answer", name, choice, "--dialog", dialog["id"])


def test_a_message_joins_the_turn_after_calls_of_every_kind(rig_on_each_host):
    rig = rig_on_each_host
    name = rig.hooked("codex")
    assert not is_hooked(rig, name)  # Codex says nothing before its first prompt.
    streaming(rig, name, 'two  "lines"\nof é | and · in a name')
    assert is_hooked(rig, name) and joins(rig, name, "First")

    rig.ok("type", name, "MOCK:TOOL=one MOCK:THEN=two MOCK:PARALLEL=1")
    eventually(lambda: [mark.asked for mark in marks(rig)] == [True, True])
    rig.shows(name, "Would you like to run")
    assert is_hooked(rig, name)
    answer(rig, name, "no")
    eventually(lambda: not marks(rig))

    rig.ok("type", name, call("multi_agent_v1.spawn_agent", message="MOCK:SLOW=2 MOCK:TOOL=three"))
    eventually(lambda: [mark for mark in marks(rig) if mark.subagent and mark.asked], 60)
    answer(rig, name, "no")
    rig.ok("wait", name)
    assert rig.surrogate("type", "--wait", name, "MOCK:FAIL=400").code == 8
    streaming(rig, name)
    assert joins(rig, name, "Second") and not [*rig.demo.iterdir()]
    assert "surrogate-hook" not in (rig.path / "mock.jsonl.last-main").read_text()


def test_each_of_two_sessions_in_one_folder_has_its_own_record(rig):
    one, two = rig.hooked("codex", "one"), rig.hooked("codex", "two")
    rig.ok("type", one, "MOCK:TOOL=marker")
    rig.shows(one, "Would you like to run")
    assert is_hooked(rig, one) and not is_hooked(rig, two)
    streaming(rig, two)
    assert joins(rig, two, "Beside")
    answer(rig, one, "no")

    rig.ok("send", two, "/new", "Enter")
    eventually(lambda: "Beside" not in rig.screen(two) and not is_hooked(rig, two))
    streaming(rig, two)
    assert joins(rig, two, "Anew")

    for name in one, two:  # Two threads of one name cannot be told apart.
        rig.press(name, "\x1b[200~/rename twin\x1b[201~")
        rig.shows(name, "/rename twin")
        rig.press(name, "\r")
    eventually(lambda: not is_hooked(rig, one) and not is_hooked(rig, two))


def test_only_a_person_trusts_the_hook_and_a_part_of_it_frees_no_sender(rig):
    assert "Hooks need review" in rig.ok("setup", "codex")["warnings"][0]
    name = rig.start("codex", str(rig.bin / "codex"), cwd=rig.demo)
    eventually(lambda: "Hooks need review" in rig.screen(name), 180)
    dialog = rig.ok("explain", name)["dialog"]["id"]
    for choice in "1", "2":
        assert rig.refused("answer", name, choice, "--dialog", dialog) == "reserved-choice"
    rig.ok("answer", name, "3", "--dialog", dialog)
    streaming(rig, name)
    assert not is_hooked(rig, name) and not joins(rig, name, "Untrusted")

    name, config = rig.hooked("codex", "trusting"), rig.home / ".codex/config.toml"
    streaming(rig, name)
    assert is_hooked(rig, name)
    config.write_text(re.sub(r"(:pre_tool_use:.*\n)", r"\1enabled = false\n", config.read_text()))
    assert not is_hooked(rig, name) and not joins(rig, name, "Partly")


def test_the_offer_to_carry_out_a_plan_waits_for_a_sender(rig):
    name = rig.hooked("codex")
    rig.ok("send", name, "/plan", "Enter")
    rig.shows(name, "Plan mode")
    streaming(rig, name, say("\n<proposed_plan>\nDo it\n</proposed_plan>"), seconds=5)
    (folder,) = records.folders(records.root(rig.env))
    claim = records.new_path(folder, records.CLAIM)
    records.write(claim, records.new_claim(rig.terminal_of(name), 60))
    eventually(lambda: any(map(records.is_locked, records.marks(folder))), 60)
    assert rig.status(name) == "running"
    records.remove(claim)
    rig.shows(name, "Implement this plan?")
    assert not marks(rig)


@pytest.mark.parametrize("words", ["also", "a long one " * 400], ids=["short", "long"])
def test_a_message_that_a_decline_puts_back_still_reaches_the_model_once(rig, words):
    name = sent_as_a_call_begins(rig, words)
    assert "submitted it again" in answer(rig, name, "no")["warnings"][0]
    assert rig.ok("wait", name)["reply"] == "Heard" and not (rig.demo / "marker").exists()
    assert (rig.path / "mock.jsonl.last-main").read_text().count(say("Heard")) == 1


def test_the_sender_learns_of_a_message_that_a_decline_in_the_pane_has_put_back(rig):
    name = sent_as_a_call_begins(rig, "joined")
    sent = rig.ok("audit", "--action", "type")["actions"][-1]["id"]
    eventually(lambda: [*rig.state.glob("hooks/*/shown-*")], 60)
    rig.press(name, "\x1b")
    eventually(lambda: "box, unsent" in rig.ok("audit", "show", sent)["transcript_evidence"], 60)
    assert say("Heard") not in (rig.path / "mock.jsonl.last-main").read_text()
    rig.end(name)
    eventually(lambda: rig.ok("audit", "show", sent).get("undelivered"), 60)
    assert [note["id"] for note in rig.ok("queue")["undelivered"]] == [sent]


def sent_as_a_call_begins(rig, words):
    """The hook is slow to mark here, as when a call begins just under the Enter."""
    rig.ok("setup", "codex")
    launcher, gate = rig.home / ".codex/surrogate-hook", rig.path / "go-on"
    delay = f'[ "$1" = call ] && touch {gate}.waits && until [ -e {gate} ]; do sleep 0.1; done\n'
    launcher.write_text(launcher.read_text().replace("exec 2>", f"{delay}exec 2>", 1))
    name = rig.real("codex", trusts_hook=True)
    rig.ok("type", name, "MOCK:TOOL=marker")
    eventually(gate.with_suffix(".waits").exists, 60)
    # The transcript has told of the call by now, so this sender has to overlook that.
    blind = "import sys, surrogate, surrogate.detect.hooked as h; h.is_clear = lambda seen: True"
    script = f"{blind}; print(surrogate.Client().type('codex', sys.argv[1]).delivery)"
    assert rig.call(sys.executable, "-c", script, f"{words} {say('Heard')}").out == "confirmed\n"
    gate.touch()
    return name
