"""A turn lasts until its subagents have reported, on the real agents."""

import json

import pytest
from support.rig import call, delegation, say
from support.stream import Events
from support.world import eventually

pytestmark = pytest.mark.agents

STARTED = "MOCK:SAY=I-will-report-back"
STEERS_REPLY = say(
    "MOCK:SAY=Reported"
)  # A subagent that says this chooses the reply to its report.


def begin_waiting(rig, agent, text):
    """Start `type --wait`, and let the model say that it will report back."""
    waiting = rig.spawn("surrogate", "--json", "type", "--wait", "-t", "90", agent, text)

    def has_stopped():
        messages = rig.ok("read", agent, "--conversation").get("messages", ())
        return any(m["role"] == "assistant" and "report-back" in m["text"] for m in messages)

    eventually(has_stopped, 60)
    return lambda: json.loads(waiting.communicate(timeout=100)[0])


@pytest.mark.parametrize(
    ("agent", "reply"),
    [
        ("claude", "Reported"),
        ("codex", "I-will-report-back\n\nIts subagent reported: "),
        ("opencode", "Reported"),
    ],
    ids=["claude", "codex", "opencode"],
)
def test_a_turn_lasts_until_its_background_subagent_has_reported(rig_on_each_host, agent, reply):
    rig, options = rig_on_each_host, {}
    if agent == "opencode":  # Its subagents work in the foreground unless its user asks for this.
        launcher, options = rig.bin / agent, {"background": True}
        background = "EXTRA_ENV='OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS=true "
        launcher.write_text(launcher.read_text().replace("EXTRA_ENV='", background))
    rig.real(agent)
    events = Events(rig)
    task = delegation(agent, f"MOCK:SLOW=20 {STEERS_REPLY}", **options)
    result_of_type = begin_waiting(rig, agent, f"{task} {STARTED}")
    assert rig.surrogate("wait", agent, "-t", "3").code == 3
    assert rig.status(agent) == "running" and rig.refused("cancel", agent) == "subagent"
    waited, typed = rig.ok("wait", agent), result_of_type()
    assert waited["reply"].startswith(reply) and waited["reply"].endswith("Reported")
    assert (typed["reply"], typed["interrupted"]) == (waited["reply"], False)
    ended = events.until("turn-ended", session=agent)
    assert (ended["id"], ended["reply"]) == (typed["id"], waited["reply"])
    assert [event["event"] for event in events.all(agent)] == ["turn-started", "turn-ended"]


@pytest.mark.parametrize("agent", ["gemini", "opencode"])
def test_a_subagent_in_the_foreground_is_part_of_the_turn(rig, agent):
    rig.real(agent)
    task = delegation(agent, "MOCK:SLOW=3 MOCK:SAY=Inner")
    result = rig.ok("type", "--wait", agent, f"{task} MOCK:SAY=Outer")
    assert (result["reply"], result["source"]) == ("Outer", "transcript")
    assert "SAY=Inner" in json.dumps(rig.heard())


def test_a_report_that_comes_while_claude_code_still_writes_is_waited_for(rig):
    task = delegation("claude", STEERS_REPLY)
    result = rig.ok("type", "--wait", rig.real("claude"), f"{task} MOCK:LINGER=3 {STARTED}")
    assert result["reply"] == "Reported"


def test_a_dev_server_is_no_subagent_and_a_message_beside_one_gets_its_own_reply(rig):
    agent = rig.real("claude")
    server = call("Bash", command="sleep 600", description="serve", run_in_background=True)
    assert rig.ok("type", "--wait", "-t", "30", agent, f"{server} MOCK:SAY=Up")["reply"] == "Up"
    assert rig.ok("wait", "-t", "10", agent)["reply"] == "Up"
    task = delegation(agent, f"MOCK:SLOW=15 {STEERS_REPLY}")
    result_of_first = begin_waiting(rig, agent, f"{task} {STARTED}")
    beside = rig.ok("type", "--wait", agent, "MOCK:SAY=Meanwhile")
    assert (beside["reply"], beside["status"]) == ("Meanwhile", "running")
    assert result_of_first()["reply"] == "Reported"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_cancel_stops_the_agents_own_turn_and_tells_of_its_subagent(rig, agent):
    rig.ok("type", rig.real(agent), f"{delegation(agent, 'MOCK:SLOW=300')} MOCK:LINGER=300")
    rig.shows(agent, "word7")
    result = rig.ok("cancel", agent)
    assert result["interrupted"] and "goes on working" in result["warnings"][-1]


def test_a_subagent_that_a_person_stops_ends_the_wait(rig):
    agent = rig.real("claude")
    result = begin_waiting(rig, agent, f"{delegation(agent, 'MOCK:SLOW=300')} {STARTED}")
    rig.press(agent, "\x18\x0b")
    rig.shows(agent, "again to stop background agents")
    rig.press(agent, "\x18\x0b")
    assert result()["reply"].startswith("Mock reply")
    assert "stopped by the user" in rig.heard()[-1][-1]


def test_an_agent_that_dies_with_its_subagent_gives_no_reply(rig):
    agent = rig.real("claude")
    result = begin_waiting(rig, agent, f"{delegation(agent, 'MOCK:SLOW=300')} {STARTED}")
    rig.program_of(agent).kill()
    assert result()["error"]["code"] == "ended"


def test_a_sweep_spares_a_codex_whose_subagent_works_in_silence(rig):
    agent = rig.started("codex", "codex")["session"]
    rig.ok("type", "--wait", agent, "MOCK:SAY=Ready")

    def stale():
        rig.make_quiet(agent, 48)
        return rig.ok("stale")["count"]

    eventually(stale)
    begin_waiting(rig, agent, f"{delegation(agent, 'MOCK:SLOW=300')} {STARTED}")
    eventually(lambda: "subagent" in rig.ok("explain", agent)["status_rule"], 60)
    assert stale() == 0


def test_a_subagent_that_dies_with_codexs_daemon_holds_up_nothing(rig):
    agent = rig.real("codex")
    result = begin_waiting(rig, agent, f"{delegation(agent, 'MOCK:SLOW=300')} {STARTED}")
    eventually(lambda: "subagent" in rig.ok("explain", agent)["status_rule"], 60)
    for process in [each for each in set(rig.processes()) if "app-server" in each.cmdline()]:
        process.kill()
    eventually(lambda: rig.status(agent) == "starting")
    rig.real(agent, "other")  # This starts another daemon.
    assert result()["interrupted"]
    eventually(lambda: "Reconnecting" not in rig.screen(agent), 60)
    assert rig.ok("type", "--wait", "-t", "60", agent, "MOCK:SAY=Next")["reply"] == "Next"
