"""A command that never ends is a stall on the real agents, and a wait at its dialog is none."""

import time

import pytest
from support.rig import call
from support.stream import Events
from support.world import eventually

pytestmark = pytest.mark.agents

LIMIT = 8
ENDLESS = "touch begun && tail -f /dev/null"


def endless(agent):
    if agent == "codex":  # It would give the model a running command back after 10 s.
        why = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return call("exec_command", cmd=ENDLESS, yield_time_ms=30000, **why)
    return f"MOCK:RUN={ENDLESS.encode().hex()}"


def row_of(rig, agent, *words):
    return next((row for row in rig.ok("who", *words)["sessions"] if row["session"] == agent), {})


def kinds(rig, agent):
    return [need["kind"] for need in row_of(rig, agent, "--needs-person").get("needs", ())]


def told(events):
    return [(each["event"], each["need"]["kind"]) for each in events.all() if "need" in each]


@pytest.mark.parametrize("hooked", [True, False], ids=["hooked", "unhooked"])
def test_a_command_that_never_ends_stalls_only_after_its_dialog(rig, agent, hooked):
    (rig.hooked if hooked else rig.real)(agent)
    events = Events(rig)
    rig.ok("type", agent, endless(agent))
    dialog = events.until("needs-person", timeout=90)["dialog"]
    # A busy machine can take longer than the limit to get this far.
    rig.ok("set", agent, "--stall", str(LIMIT))
    eventually(lambda: (row_of(rig, agent)["turn_seconds"] or 0) > 2 * LIMIT, 60)
    assert kinds(rig, agent) == ["dialog"]
    answered = time.time()
    rig.ok("answer", agent, "yes", "--dialog", dialog["id"])
    stall = events.until("needs-person", 2, timeout=60)["need"]
    assert time.time() - answered >= LIMIT and (rig.demo / "begun").exists()
    assert stall["kind"] == "stalled" and kinds(rig, agent) == ["stalled"]
    if hooked or agent != "gemini":  # It records a call only once that has ended.
        assert ENDLESS in stall["detail"] and ENDLESS in row_of(rig, agent)["doing"]
    assert rig.ok("cancel", agent)["interrupted"]
    events.until("turn-ended")
    assert told(events) == [
        *(("needs-person", "dialog"), ("resolved", "dialog")),
        *(("needs-person", "stalled"), ("resolved", "stalled")),
    ]
