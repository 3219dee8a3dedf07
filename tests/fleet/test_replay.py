"""`events --since`, and what the live stream takes from the history and gives to it."""

import signal
import sys
from collections import Counter

import pytest
from support.stream import Events
from support.world import SHELLS, eventually, json_lines, stall

from surrogate.system import spool

# A screen's state is not kept, and a replay has the time of the thing and not that of a look.
OF_A_LOOK = {"ts", "status", "ui_hint", "dialog", "guessed"}


def replayed(world, *words):
    done = world.surrogate("events", "--json", "--since", "1h", "--no-follow", *words)
    assert done.code == 0, done
    (file := world.path / "replayed").write_text(done.out)
    return json_lines(file)


def told(events):
    return [(event["event"], event.get("reason") or event.get("reply")) for event in events]


def facts(events):
    return [{key: event[key] for key in event.keys() - OF_A_LOOK} for event in events]


@pytest.mark.slow
def test_the_live_events_the_replay_and_the_report_give_one_account(world):
    events = Events(world)
    agent = world.new_agent(options=("--tag", "team=a"))
    events.until("started")
    world.ok("type", "--wait", "agent", f"MOCK:SAY={b'API_KEY=abcdef123456'.hex()}")
    world.ok("type", "agent", "MOCK:TOOL=marker")
    world.ok("answer", "agent", "1", "--dialog", events.until("needs-person")["need"]["id"])
    events.until("turn-ended", 2)
    world.ok("type", "agent", "MOCK:FAIL=400")
    events.until("turn-failed")
    world.ok("type", "agent", "MOCK:SLOW=300")
    events.until("turn-started", 4)
    world.ok("cancel", "agent")
    events.until("turn-ended", 3)
    last = world.ok("type", "agent", "MOCK:SLOW=300")
    events.until("turn-started", 5)
    world.ok("type", "--queue", "--follow-up", "--expires", "100ms", "agent", "late")
    events.until("undelivered")
    agent.kill()
    assert events.until("needs-person", 2)["need"]["kind"] == "cut-off"
    cut_off = events.until("turn-failed", 2)
    assert (cut_off["id"], cut_off["reason"]) == (last["id"], "cut-off")
    assert events.until("ended")["reason"] == "exited"

    live, past = events.all(), replayed(world)
    assert facts(past)[1:] == facts(live)[1:]  # A first look may come before the agent has begun.
    assert past[0].keys() == live[0].keys() and past[0]["event"] == "started"
    assert [event["ts"] for event in past] == sorted(event["ts"] for event in past)
    assert "API_KEY=[REDACTED]" in str(past) and "abcdef" not in str(past)

    (part,) = world.ok("report")["sessions"]
    ends = [event for event in past if event["event"] in ("turn-ended", "turn-failed")]
    counts = Counter((e["event"], e.get("interrupted") or "reason" in e) for e in ends)
    assert (
        [part["turns"][key] for key in ("answered", "interrupted", "failed", "cut_off")]
        == [
            *(counts["turn-ended", False], counts["turn-ended", True]),
            *(counts["turn-failed", False], counts["turn-failed", True]),
        ]
        == [2, 1, 1, 1]
    )
    assert len(part["approvals"]) == events.kinds().count("resolved") == 1


@pytest.mark.slow
def test_a_replay_leads_into_the_live_events_with_each_thing_once(world):
    world.new_agent()
    world.ok("type", "--wait", "agent", "MOCK:SAY=Old")
    dialog = world.surrogate("--json", "type", "--wait", "agent", "MOCK:TOOL=a").json["dialog"]
    events = Events(world, "--since", "1h")
    asked = events.until("needs-person")
    world.ok("answer", "agent", "1", "--dialog", dialog["id"])
    events.until("turn-ended", 2)
    world.ok("prune-sessions", "agent")
    assert events.until("ended")["reason"] == "pruned"
    assert asked["need"] == events.until("resolved")["need"] and asked["guessed"]
    assert events.kinds() == [
        *("started", "turn-started", "turn-ended"),
        *("turn-started", "needs-person", "resolved", "turn-ended", "ended"),
    ]
    assert told(replayed(world, "agent")) == told(events.all())


@pytest.mark.slow
def test_streams_that_begin_while_commands_end_have_each_once(world):
    world.ok("run", world.shell(), "true")
    running = world.spawn(
        "sh", "-c", 'for n in $(seq 12); do surrogate run shell "(exit $n)"; done'
    )
    streams = [Events(world, "--since", "1h") for _ in range(3)]
    running.communicate()
    world.end("shell")
    for events in streams:
        events.until("ended")
        assert [event["exit_code"] for event in events.all()[1:-1]] == [*range(13)]


@pytest.mark.slow
def test_a_session_that_came_and_went_between_two_looks_is_told_from_its_history(world):
    events = Events(world)
    stall(events.process)
    world.new_agent()
    world.ok("type", "--wait", "agent", "MOCK:SAY=Brief")
    world.ok("prune-sessions", "agent")
    events.process.send_signal(signal.SIGCONT)
    events.until("ended")
    assert told(events.all()) == [
        *(("started", None), ("turn-started", None)),
        *(("turn-ended", "Brief"), ("ended", "pruned")),
    ]


@pytest.mark.slow
def test_a_lost_session_needs_a_person_until_its_turn_is_taken_up(host):
    host.new_agent()
    events = Events(host)
    sent = host.ok("type", "agent", "MOCK:SLOW=300")
    events.until("turn-started")
    host.end("agent")
    assert events.until("needs-person")["need"]["kind"] == "lost"
    host.ok("restart", "agent")
    assert events.until("needs-person", 2)["need"]["id"] == sent["id"]
    host.ok("type", "--wait", "agent", "go on")
    events.until("resolved", 2)
    needs = [(e["event"], e["need"]["kind"]) for e in events.all() if "need" in e]
    assert needs == [
        (event, kind) for kind in ("lost", "cut-off") for event in ("needs-person", "resolved")
    ]
    assert told(events.all())[1:3] == [("turn-failed", "cut-off"), ("ended", "lost")]
    past = replayed(host)
    assert told(past)[2:5] == [("turn-failed", "cut-off"), ("ended", "lost"), ("started", None)]
    assert [event.get("guessed", False) for event in past[1:5]] == [False, True, True, False]


@pytest.mark.slow
def test_what_is_missing_from_a_history_is_said(world):
    world.new_agent()
    world.shell("untouched")
    world.ok("type", "--wait", "agent", "hello")
    world.ok("prune-sessions", "agent")
    (transcript,) = world.home.glob(".claude/projects/*/*.jsonl")
    transcript.unlink()
    gap, *others = replayed(world, "agent")
    assert gap["event"] == "unreadable" and "transcript" in gap["message"]
    assert told(others) == [("started", None), ("ended", "pruned")]
    (gap,) = replayed(world, "untouched")
    assert "no history" in gap["message"]
    assert len([*world.state.glob("history/*.json")]) == 1


@pytest.mark.slow
def test_a_stream_notes_a_persons_turns_and_prompts_only_in_sessions_with_a_history(world):
    world.new_agent()
    world.agent("stranger")
    world.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    world.script("login", "import getpass; getpass.getpass()", sys.executable)
    events = Events(world)
    for name in ("agent", "stranger"):
        world.press(name, "MOCK:SAY=Mine")
        world.shows(name, "=Mine")
        world.press(name, "\r")
        events.until("turn-ended", session=name)
    world.press("shell", "login\r")
    events.until("needs-person")
    world.press("shell", "hunter2\r")
    events.until("resolved")
    eventually(lambda: "until" in world.stored(journals=False))
    events.process.kill()
    for name in ("agent", "shell"):
        world.end(name)
    past = replayed(world)
    assert ("turn-ended", "Mine") in told(past) and "stranger" not in str(past)
    assert [e["need"] for e in past if "need" in e] == [events.until("resolved")["need"]] * 2


@pytest.mark.slow
def test_a_damaged_history_a_bad_transcript_and_a_trimmed_log_are_said_and_end_nothing(world):
    world.new_agent()
    world.ok("type", "--wait", "agent", "hello")
    world.ok("prune-sessions", "agent")
    (transcript,) = world.home.glob(".claude/projects/*/*.jsonl")
    transcript.unlink()
    transcript.mkdir()
    (world.state / "history/tmux-1-2-3.json").write_text("{")
    world.log.rename(world.log.with_name(f"{world.log.name}.000000000001"))
    assert world.ok("audit", "trim", "--older-than", "0")["count"] == 1
    past = replayed(world)
    gaps = " ".join(event["message"] for event in past if event["event"] == "unreadable")
    assert all(words in gaps for words in ("tmux-1-2-3", "could not be read", "audit trim")), gaps
    assert told(past)[-2:] == [("started", None), ("ended", "pruned")]


def test_a_commands_end_that_nobody_watched_is_marked(world):
    world.ok("run", world.shell(), "true")
    world.surrogate("run", "-t", "0", "shell", "until [ -e go ]; do sleep 0.05; done")
    (world.home / "go").touch()
    eventually(lambda: world.status("shell") == "idle")
    ends = [event for event in replayed(world) if event["event"] == "command-ended"]
    assert [event.get("guessed") for event in ends] == [None, True]


def test_bad_times_and_names_are_refused(world):
    for words in (["--no-follow"], ["--since", "soon"]):
        assert world.surrogate("events", *words).code == 2
    assert world.surrogate("--json", "events", "--since", "1h", "nobody").error == "not-found"


def test_items_that_outgrow_the_memory_come_back_in_order():
    keyed = [((-(n // 2),), f"{n} " * 100_000) for n in range(20)]
    assert [*spool.in_order(keyed)] == [item for _, item in sorted(keyed, key=lambda it: it[0])]
