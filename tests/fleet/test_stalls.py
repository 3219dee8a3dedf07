"""The need `stalled`: a turn that makes no progress, whatever its screen does."""

import json
import os
import time

import pytest
from support.dashboard import Dashboard
from support.served import Served
from support.stream import Events
from support.world import LIKE_PI, eventually

from surrogate.model.settings import Settings
from surrogate.store import time_awake

SECRET = "ghp_" + "a1B2" * 9


def needs(world, name="agent"):
    rows = world.ok("who", "--needs-person")["sessions"]
    return [need for row in rows if row["session"] == name for need in row["needs"]]


def hang(world, words="", name="agent"):
    """Begin a turn that lasts until there is a file `go`."""
    line = "until [ -e go ]; do sleep 0.1; done"
    world.ok("type", name, f"MOCK:RUN={line.encode().hex()} {words}")


@pytest.mark.slow
def test_a_stall_is_told_once_and_resolved_once_though_its_time_grows(world):
    world.hooked_agent()
    events = Events(world)
    hang(world, f"MOCK:BESIDE={SECRET} MOCK:BESIDE_FOR=600")
    assert not needs(world)
    world.ok("set", "agent", "--stall", "1")
    world.make_quiet("agent", 1)
    told = events.until("needs-person")
    assert (told["need"]["kind"], told["status"]) == ("stalled", "running")
    (later,) = eventually(lambda: [n for n in needs(world) if n != told["need"]])
    assert later["id"] == told["need"]["id"]
    assert later["detail"].startswith("no progress for "), later
    assert ", in Bash: touch " in later["detail"] and SECRET not in later["detail"]
    (world.home / "go").touch()
    events.until("turn-ended")
    assert events.kinds() == ["turn-started", "needs-person", "resolved", "turn-ended"]
    assert not needs(world)
    past = world.surrogate("events", "--json", "--since", "1h", "--no-follow").out.splitlines()
    stalls = [(e["event"], e["need"]) for e in map(json.loads, past) if "need" in e]
    assert stalls == [("needs-person", told["need"]), ("resolved", told["need"])]


def age(world, name="agent", hours=1):
    """Make it seem that the transcripts and the session's terminal were last used so long ago."""
    then = time.time() - hours * 3600
    for file in world.home.glob(".claude/projects/*/*.jsonl"):
        os.utime(file, (then, then))
    world.make_quiet(name, hours)


def stalled(world, name="agent"):
    """A fake agent whose turn has stalled, with a limit of a second."""
    agent = world.agent(name)
    world.ok("set", name, "--stall", "1")
    hang(world, name=name)
    world.make_quiet(name, 1)
    eventually(lambda: needs(world, name))
    return agent


@pytest.mark.slow
def test_a_subagents_progress_ends_a_stall_with_no_sign_on_the_screen(world):
    stalled(world)
    (first,), events = needs(world), Events(world)
    (own,) = world.home.glob(".claude/projects/*/*.jsonl")
    (theirs := own.with_suffix("") / "subagents").mkdir(parents=True)
    (theirs / "agent-1.jsonl").write_text("{}\n")
    second = events.until("needs-person")["need"]
    assert events.kinds() == ["resolved", "needs-person"]
    assert events.until("resolved")["need"]["id"] == first["id"] != second["id"]
    world.ok("set", "agent", "--stall", "0")
    events.until("resolved", 2)
    assert not needs(world) and world.status("agent") == "running"


@pytest.mark.slow
def test_time_at_a_dialog_is_no_stall(world):
    agent = stalled(world)
    agent.open_dialog()
    (dialog,) = needs(world)
    assert dialog["kind"] == "dialog"
    world.press("agent", "1")
    eventually(lambda: world.status("agent") == "running")
    # A real agent records nothing until its command has ended, so only the key tells of the answer.
    age(world)
    os.utime(world.terminal_of("agent"), (time.time() + 60, time.time()))
    assert not needs(world)
    age(world)
    assert [need["kind"] for need in needs(world)] == ["stalled"]


@pytest.mark.slow
@pytest.mark.parametrize("awaited", ["worker", "worker@build", "job"])
def test_a_lead_that_waits_for_an_agent_has_not_stalled(world, awaited, request):
    workers = request.getfixturevalue("far") if "@" in awaited else world
    lead, _ = world.agent("lead"), stalled(workers, "worker")
    world.start("job", "sleep", "600")
    world.ok("set", "lead", "--stall", "1")
    lead.begin_call("wait", awaited, "never printed", "-t", "10min")
    eventually(lambda: [*world.state.glob("waits/*.json")])

    def is_past_its_limit():
        rows = world.ok("who")["sessions"]
        return any(row["session"] == "lead" and (row["turn_seconds"] or 0) >= 2 for row in rows)

    eventually(is_past_its_limit)
    age(world, "lead")
    assert bool(needs(world, "lead")) == (awaited == "job") and needs(workers, "worker")


@pytest.mark.slow
def test_a_turn_with_no_transcript_is_not_known_to_have_stalled(world):
    world.agent("agent", *LIKE_PI, program="pi")
    world.ok("set", "agent", "--stall", "1")
    hang(world)
    found = eventually(lambda: (it := world.ok("who", "--needs-person")).get("warnings") and it)
    assert found["count"] == 0 and "whether agent has stalled is not known" in found["warnings"][0]


@pytest.mark.slow
def test_a_stall_on_another_machine_shows_in_who_watch_and_the_page(world, far):
    stalled(far)
    (row,) = world.ok("who", "--needs-person", "--machine", "build")["sessions"]
    assert [need["kind"] for need in row["needs"]] == ["stalled"]
    Dashboard(world).shows("1 needs a person", "agent@build", "stalled")
    served = Served(world).sign_in()
    served.card("agent@build", lambda card: [n["kind"] for n in card["needs"]] == ["stalled"])
    assert "has stalled" in far.surrogate("report").out
    assert served.act("cancel", "agent@build")["interrupted"]
    served.card("agent@build", lambda card: not card["needs"])


@pytest.mark.parametrize(
    ("last_seen_awake", "booted", "awake"),
    [(-8500, -20000, 1000), (-9400, -20000, 1400), (-20000, -30000, 9000), (-8500, -8000, 9000)],
    ids=["just-before", "before-the-start", "long-before", "earlier-boot"],
)
def test_only_a_sleep_that_must_have_come_after_the_start_is_taken_off(
    tmp_path, monkeypatch, last_seen_awake, booted, awake
):
    """The start was 9,000 s ago, and the machine has slept for 8,000 s since it was last seen."""
    settings, now, lead = Settings({}, tmp_path, None), time.time(), time_awake._lead()
    time_awake.note(settings)
    (file,) = settings.state_dir.glob("awake/[0-9]*")
    os.utime(file, (now + last_seen_awake,) * 2)
    monkeypatch.setattr(time_awake, "_lead", lambda: lead + 8000)
    found = time_awake.seconds_since(settings, now - 9000, now + booted)
    assert found == pytest.approx(awake, abs=100)
