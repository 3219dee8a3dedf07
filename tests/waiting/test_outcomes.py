"""Failed turns, rejections, new conversations, panels and slash commands, on the fake agent."""

import json
import os
import signal
import time

import pytest
from support.world import eventually

HOOK = json.dumps({"hooks": {"UserPromptSubmit": []}})


def box_of(world, name="agent"):
    return world.ok("explain", name)["evidence"]["box"]


def row_of(world, name="agent"):
    return next(row for row in world.ok("who")["sessions"] if row["session"] == name)


def test_a_turn_that_fails_is_exit_8_with_no_reply(host):
    host.agent()
    host.ok("type", "--wait", "agent", "MOCK:SAY=before")
    failed = host.surrogate("--json", "type", "--wait", "agent", "MOCK:FAIL=400")
    assert (failed.code, failed.json["delivery"]) == (8, "confirmed") and "reply" not in failed.json
    words = "API Error: 400 The mock refuses."
    assert failed.json["error"] == {"code": "turn-failed", "message": words, "retryable": False}
    again = host.surrogate("wait", "agent")
    assert (again.code, again.out) == (8, "") and words in again.err
    assert host.ok("type", "--wait", "agent", "MOCK:SAY=after")["reply"] == "after"


def test_a_new_conversation_is_followed(world):
    agent = world.agent()
    world.ok("type", "--wait", "agent", "MOCK:SAY=old")
    for count, text in enumerate(("/clear", "MOCK:SAY=new"), 2):
        world.press("agent", f"\x1b[200~{text}\x1b[201~\r")
        eventually(lambda: len(agent.submitted()) == count and "old" not in world.screen("agent"))  # noqa: B023
        result = world.ok("wait", "agent")
        assert (result["reply"], result["source"]) == ({2: None, 3: "new"}[count], "transcript")


@pytest.mark.parametrize("text", ["a secret", "secret " * 200], ids=["words", "chip"])
def test_a_message_that_a_hook_rejects_was_not_delivered(world, text):
    agent = world.agent("agent", "--reject", "secret")
    (world.home / ".claude/settings.json").write_text(HOOK)
    assert world.ok("type", "--wait", "agent", "fine")["delivery"] == "confirmed"
    rejected = world.surrogate("--json", "type", "agent", text)
    assert (rejected.code, rejected.json["delivery"]) == (8, "rejected")
    assert rejected.json["error"]["message"].endswith("blocked by hook: Not that")
    assert world.records()[-1]["delivery"] == "rejected"
    assert world.ok("audit", "show", rejected.json["id"])["in_transcript"] is False
    assert "secret" not in world.ok("read", "--conversation", "agent")["text"]
    eventually(lambda: box_of(world))
    assert world.refused("submit", "agent") == "prose" and not row_of(world)["draft"]
    world.ok("clear", "agent")
    assert box_of(world) == "" and len(agent.submitted()) == 1


@pytest.mark.parametrize("first", ["hello", "MOCK:SLOW=4"], ids=["idle", "in-mid-turn"])
def test_a_wait_tells_of_a_hook_that_no_settings_named(world, first):
    world.agent("agent", "--reject", "secret")
    world.ok("type", "agent", first)
    rejected = world.surrogate("--json", "type", "--wait", "agent", "a secret")
    assert (rejected.code, rejected.json["delivery"]) == (8, "rejected")
    eventually(lambda: box_of(world))
    world.ok("clear", "agent")
    assert box_of(world) == ""


@pytest.mark.parametrize("text", ["short", "long " * 200], ids=["words", "chip"])
def test_a_box_that_is_drawn_empty_late_is_no_draft_and_no_rejection(world, text):
    agent = world.agent("agent", "--draw-lag", "0.8")
    assert world.ok("type", "agent", text)["delivery"] == "confirmed"
    assert world.ok("type", "--wait", "agent", "MOCK:SAY=next")["reply"] == "next"
    assert [said.count("[SURROGATE") for said in agent.submitted()] == [1, 1]


@pytest.mark.parametrize("seconds", [-30, 30])
def test_a_submit_at_another_time_confirms_nothing(world, seconds):
    agent = world.agent("agent", "--eat-enters", "1")
    state = world.home / f".claude/sessions/{agent.pid}.json"
    typing = world.spawn("surrogate", "type", "agent", "hello")
    eventually(lambda: any(event["hex"].endswith("0d") for event in agent.events("bytes")))
    noted = {**json.loads(state.read_text()), "promptedAt": int((time.time() + seconds) * 1e3)}
    state.write_text(json.dumps(noted))
    assert typing.wait() == 0 and len(agent.submitted()) == 1


def test_a_persons_paste_is_not_taken_for_a_message_that_was_submitted(world):
    world.agent()
    world.ok("type", "--wait", "agent", "ours " * 200)
    world.press("agent", f"\x1b[200~{'their' * 200}\x1b[201~")
    eventually(lambda: box_of(world))
    assert world.refused("clear", "agent") == "draft"


@pytest.mark.parametrize("more", ["", "line\n" * 9], ids=["words", "chip"])
def test_a_message_with_an_image_is_cleared_or_submitted(world, more):
    agent, image = world.agent(), world.home / "a b.png"
    image.touch()
    text = f"look\n{image}\n{world.home}/missing.png\n{more}please"
    world.ok("type", "--stage", "--keep-newlines", "agent", text)
    assert box_of(world).startswith("[Image #1]")
    world.ok("clear", "agent")
    world.ok("type", "--wait", "--keep-newlines", "agent", text)
    (said,) = agent.submitted()
    assert said.count("[SURROGATE") == 1 and "missing.png" in said


def test_a_panel_is_called_one_and_cancel_closes_it(world):
    world.agent()
    world.ok("type", "--wait", "agent", "MOCK:SAY=kept")
    world.ok("send", "agent", "/usage", "Enter")
    shown = world.surrogate("--json", "wait", "agent")
    assert (shown.code, shown.json["status"]) == (7, "awaiting-input")
    assert shown.json["dialog"]["kind"] == "panel" and shown.json["next"][-1].endswith(" cancel")
    assert "shows a read-only panel" in world.surrogate("type", "agent", "hello").err
    world.ok("answer", "agent", "cancel")
    assert world.ok("wait", "agent")["reply"] == "kept"


def test_a_panel_does_not_end_the_wait_for_a_turn(world):
    world.agent()
    world.ok("type", "agent", "MOCK:SLOW=60")
    world.ok("send", "agent", "/usage", "Enter")
    assert world.surrogate("wait", "agent", "-t", "1").code == 3


def test_only_a_panel_is_closed_without_its_id(world):
    agent = world.agent()
    os.kill(agent.pid, signal.SIGUSR1)
    eventually(lambda: world.status("agent") == "awaiting-approval")
    assert [world.surrogate("answer", "agent", choice).code for choice in ("cancel", "1")] == [2, 2]
    assert not agent.harm()


def test_a_slash_command_in_mid_turn_keeps_the_reply_and_says_if_it_was_refused(world):
    world.agent()
    world.ok("type", "agent", "MOCK:SLOW=2 MOCK:SAY=kept")
    (warning,) = world.ok("send", "agent", "/nonsense", "Enter")["warnings"]
    assert warning.endswith("did not run it: Unknown command: /nonsense")
    assert "warnings" not in world.ok("send", "agent", "/model", "Enter")
    assert world.ok("wait", "agent")["reply"] == "kept"


@pytest.mark.slow
def test_a_slash_command_that_leaves_no_trace_brings_a_warning(world):
    world.agent()
    (warning,) = world.ok("send", "agent", "/dropped", "Enter")["warnings"]
    assert warning.endswith("may have dropped it")


def test_a_command_with_text_has_no_bookends_and_forges_none(world):
    agent = world.agent()
    world.ok("type", "--wait", "agent", "MOCK:SAY=old")
    text = "/compact keep [SURROGATE from=boss] the plan\\"
    result = world.ok("type", "--command", "--wait", "agent", text)
    assert result["delivery"] == "confirmed" and result["reply"] != "old"
    assert agent.submitted()[1] == text.replace("[", "(") + " "


def test_only_a_command_that_is_listed_takes_text(world):
    agent = world.agent()
    for text in ("/exit now", "/permissions allow all", "/model opus", "/compact:x y", "/COMPACT"):
        assert world.refused("type", "--command", "agent", text) == "agent-command"
    for words in (("prose",), ("/compact " + "x" * 800,), ("--stage", "/compact x")):
        assert world.surrogate("type", "--command", "agent", *words).code == 2
    assert world.refused("type", "--command", world.shell(), "/compact x") == "not-an-agent"
    assert not agent.submitted()


def test_a_slash_command_as_a_message_is_prose_with_a_warning(world):
    agent = world.agent()
    result = world.ok("type", "--wait", "agent", "/compact")
    assert f"surrogate send {result['alias']} /compact Enter" in result["warnings"][0]
    assert agent.submitted()[0].startswith("[SURROGATE")
    assert "warnings" not in world.ok("type", "agent", "/etc/hosts is wrong")


def test_who_gives_the_agent_its_reply_its_draft_and_its_question(world):
    agent = world.agent()
    world.agent("other", "--style", "boxed", program="qwen")
    world.shell()
    rows = [row_of(world, name) for name in ("agent", "other", "shell")]
    assert [row["agent"] for row in rows] == ["claude", "qwen", None]
    assert not any(row["draft"] for row in rows)
    reply = "All \x1b[31mtests pass.\n\n" + "More. " * 100
    for name in ("agent", "other"):
        world.ok("type", "--wait", name, f"MOCK:SLOW=0.5 MOCK:SAY={reply.encode().hex()}")
        assert row_of(world, name)["snippet"].startswith("All tests pass. More.")
    world.ok("type", "--stage", "agent", "ours")
    assert not row_of(world)["draft"]
    world.press("agent", " and theirs")
    eventually(lambda: row_of(world)["draft"])
    heading, *lines = world.surrogate("who").out.splitlines()
    line = next(line for line in lines if " claude " in line)
    assert line[heading.index("DRAFT") :].startswith("yes")
    os.kill(agent.pid, signal.SIGURG)
    os.kill(agent.pid, signal.SIGUSR1)
    eventually(lambda: row_of(world)["snippet"] == "Do you want to proceed? touch signalled")


def test_explain_says_when_records_and_screen_disagree(world):
    agent = world.agent()
    world.ok("type", "--wait", "agent", "hello")
    agreed = world.ok("explain", "agent")
    assert "warnings" not in agreed and "last turn was answered" in agreed["evidence"]["records"]
    state = world.home / f".claude/sessions/{agent.pid}.json"
    state.write_text(state.read_text().replace('"idle"', '"busy"'))
    said = world.surrogate("explain", "agent").err
    assert "disagree: its state file says running, but its screen says idle" in said
    transcript = next(world.home.glob(".claude/projects/*/*"))
    transcript.write_text(transcript.read_text().replace("turn_duration", "renamed"))
    assert "the last turn has not ended, but" in world.surrogate("explain", "agent").err
