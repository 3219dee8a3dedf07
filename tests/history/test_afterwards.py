"""What `audit`, `audit show` and `read --conversation` tell later on."""

import json

import pytest
from support.world import eventually

from surrogate.audit import timeline
from surrogate.model.results import audit_log

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def turn_of(world, record_id):
    return world.ok("audit", "show", record_id)["turn"]


def said(world, name):
    return [each["text"] for each in world.ok("read", name, "--conversation")["messages"]]


@pytest.mark.slow
def test_show_gives_the_outcome_of_each_messages_turn_after_a_restart_and_a_prune(world):
    agent = world.new_agent("w1")
    failed = world.surrogate("--json", "type", "--wait", "w1", "MOCK:FAIL=429").json["id"]
    assert "429" in world.surrogate("audit", "show", failed).out.partition("turn:       failed")[2]
    answered = world.ok("type", "--wait", "w1", "one")["id"]
    cut_off = world.ok("type", "w1", "MOCK:SLOW=300")["id"]
    turn = eventually(lambda: turn_of(world, cut_off))
    assert (turn["outcome"], turn["ended"]) == ("under_way", None)
    agent.kill()
    world.ok("restart", "w1")
    later = world.ok("type", "--wait", "w1", "two")["id"]
    world.ok("prune-sessions", "w1")
    turns = [turn_of(world, each) for each in (failed, answered, cut_off, later)]
    assert [each["outcome"] for each in turns] == ["failed", "answered", "cut_off", "answered"]
    assert "429" in turns[0]["message"] and turns[1]["message"] is None


@pytest.mark.slow
def test_a_message_that_joined_a_turn_has_that_turns_outcome(world):
    world.agent()
    first, second = (world.ok("type", "--wait", "agent", words)["id"] for words in ("one", "two"))
    # The fake agent gives each message a turn, so this writes what Claude Code would have.
    (transcript,) = world.home.glob(".claude/projects/*/*.jsonl")
    lines = transcript.read_text().splitlines(keepends=True)
    one, two = (next(n for n, line in enumerate(lines) if each in line) for each in (first, second))
    typed = json.loads(lines[two])
    taken_up = {"type": "queued_command", "prompt": typed.pop("message")["content"]}
    joining = json.dumps({**typed, "type": "attachment", "attachment": taken_up})
    transcript.write_text("".join([*lines[: one + 1], f"{joining}\n", *lines[two + 1 :]]))
    began, joined = turn_of(world, first), turn_of(world, second)
    assert joined == {**began, "joined": True} != began and began["outcome"] == "answered"


@pytest.mark.slow
def test_another_machine_tells_of_a_session_that_has_gone(world, far):
    far.new_agent("w1")
    sent = world.surrogate("--json", "type", "--wait", "w1@build", "MOCK:FAIL=429").json["id"]
    far.ok("prune-sessions", "w1")
    assert "429" in turn_of(world, sent)["message"]
    assert "429" in said(world, "w1@build")[-1]


@pytest.mark.slow
def test_show_tells_of_a_message_that_died_unread_with_no_other_call_before(world):
    agent = world.new_agent("w1")
    world.ok("type", "w1", "MOCK:SLOW=300")
    unread = world.ok("type", "w1", "never read")["id"]
    agent.kill()
    shown = world.ok("audit", "show", unread)
    assert (shown["delivery"], shown["in_transcript"], shown["turn"]) == ("rejected", False, None)


@pytest.mark.slow
def test_a_first_prompt_has_its_turn(world):
    script, _ = world.launcher("w1")
    started = world.ok("new", "--name", "w1", "--", script, f"MOCK:FAIL=503 with {TOKEN}")["id"]
    eventually(lambda: (turn_of(world, started) or {}).get("outcome") == "failed")
    bare = world.ok("new", "--name", "w2", "--", world.launcher("w2")[0])["id"]
    world.ok("type", "--wait", "w2", "w2")
    assert turn_of(world, bare) is None


@pytest.mark.slow
def test_a_message_that_waited_out_a_pause_is_listed_after_it_with_both_times(world):
    world.agent()
    world.ok("pause", "agent")
    queued = world.ok("type", "--queue", "agent", "later")["id"]
    world.person("surrogate", "resume", "agent").sees("resumed")
    eventually(lambda: world.ok("audit", "show", queued)["outcome"] == "confirmed", 30)
    pause, resume, message = world.ok("audit")["actions"]
    assert pause["ts"] < message["ts"] == message["queued_at"] < resume["ts"]
    assert resume["ts"] < message["delivered_at"]
    assert "type (queued at " in world.surrogate("audit").out.splitlines()[-1]
    shown = world.surrogate("audit", "show", queued).out
    assert "\nqueued: " in shown and "\ndelivered: " in shown


def queued_records(*later):
    steps = [("m", "queued", {}), ("r", "allow", {}), *(("m", *each) for each in later)]
    return [
        {"id": name, "decision": decision, "ts": f"2026-03-0{n + 1}T12:00:00.000Z", **more}
        for n, (name, decision, more) in enumerate(steps)
    ]


def test_a_message_that_was_never_typed_has_no_time_of_delivery():
    by_courier = {"via": "queue"}
    records = queued_records(("attempt", by_courier), ("deny", {**by_courier, "delivery": "none"}))
    actions, _ = timeline.select(timeline.Query(), reversed(records), None)
    assert [(each.id, each.delivered_at) for each in actions] == [("m", None), ("r", None)]


def test_a_line_gives_the_day_on_which_a_message_was_queued_if_that_was_another():
    records = queued_records(("attempt", {"via": "queue"}), ("allow", {"delivery": "confirmed"}))
    (_, message), _ = timeline.select(timeline.Query(), reversed(records), None)
    queued, typed = (audit_log.local_time(records[n]["ts"]) for n in (0, 2))
    line = audit_log.line(message.to_dict())
    assert line.startswith(typed) and f"(queued at {queued})" in line


@pytest.mark.slow
@pytest.mark.parametrize("end", ["exit", "prune", "host"])
def test_a_conversation_outlasts_its_agent_and_its_session(world, end):
    agent = world.new_agent("w1")
    world.ok("type", "--wait", "w1", "MOCK:SAY=first")
    before = said(world, "w1")
    if end == "prune":
        world.ok("prune-sessions", "w1")
    else:
        agent.kill() if end == "exit" else world.tmux("kill-server")
    eventually(
        lambda: (
            world.surrogate("--json", "read", "w1", "--conversation").json.get("status") == "ended"
        )
    )
    eventually(lambda: said(world, "w1") == before)
    assert before[-1] == "first"
    for transcript in world.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    done = world.surrogate("--json", "read", "w1", "--conversation")
    if end == "exit":
        assert done.json["source"] == "screen" and "is not at" in done.json["warnings"][0]
    else:
        assert done.error == "no-transcript" and "is not at" in done.json["error"]["message"]


@pytest.mark.slow
def test_a_name_means_the_live_session_and_an_alias_the_one_that_has_gone(world):
    world.new_agent("w1")
    alias = world.ok("type", "--wait", "w1", "MOCK:SAY=old")["alias"]
    world.ok("prune-sessions", "w1")
    world.shell("w1")
    assert world.ok("read", "w1", "--conversation")["source"] == "screen"
    assert said(world, alias)[-1] == "old"
    assert world.surrogate("--json", "read", "w2", "--conversation").error == "not-found"
