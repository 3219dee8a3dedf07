"""The need `stalled`: a turn that makes no progress, whatever its screen does."""

import json

import pytest
from support.stream import Events
from support.world import eventually

pytestmark = pytest.mark.slow

SECRET = "ghp_" + "a1B2" * 9


def limit(world, name, seconds):
    pid = int(world.tmux("display", "-p", "-t", f"={name}:", "#{pane_pid}"))
    (file,) = world.state.glob(f"sessions/*-{pid}.json")
    state = json.loads(file.read_text())
    draft = file.with_name(".draft")
    draft.write_text(json.dumps({**state, "options": {"stall": seconds}}))
    draft.replace(file)


def needs(world, name="agent"):
    rows = world.ok("who", "--needs-person")["sessions"]
    return [need for row in rows if row["session"] == name for need in row["needs"]]


def hang(world, words="", name="agent"):
    """Begin a turn that lasts until there is a file `go`."""
    line = "until [ -e go ]; do sleep 0.1; done"
    world.ok("type", name, f"MOCK:RUN={line.encode().hex()} {words}")


def test_a_stall_is_told_once_and_resolved_once_though_its_time_grows(world):
    world.hooked_agent()
    events = Events(world)
    hang(world, f"MOCK:BESIDE={SECRET} MOCK:BESIDE_FOR=600")
    assert not needs(world)
    limit(world, "agent", 1)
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
