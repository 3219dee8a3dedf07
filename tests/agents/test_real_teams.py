"""`cancel`, `restart`, the queue and events on each real agent."""

import pytest
from support.rig import call
from support.stream import Events
from support.world import eventually

pytestmark = pytest.mark.agents


def test_cancel_stops_a_turn_at_its_start_and_in_its_middle(rig_on_each_host, agent):
    rig = rig_on_each_host
    rig.real(agent)
    assert not rig.ok("cancel", agent)["interrupted"]
    for number, shown in enumerate(("", "word7")):
        rig.ok("type", agent, f"task {number} MOCK:SLOW=90")
        rig.shows(agent, shown)
        assert rig.ok("cancel", agent)["delivery"] == "confirmed"
        assert rig.status(agent) == "idle"
        reply = rig.ok("type", "--wait", agent, f"MOCK:SLOW=0 MOCK:SAY=Next{number}")["reply"]
        assert reply == f"Next{number}"
    assert rig.surrogate("type", "--wait", agent, "MOCK:TOOL=marker").code == 7
    assert rig.refused("cancel", agent) == "dialog"


def test_a_restart_has_its_conversation_its_alias_and_its_queue(rig_on_each_host, agent):
    rig = rig_on_each_host
    prompt = ["--prompt"] * (agent == "opencode") + ["-i"] * (agent == "gemini")
    first = rig.started(agent, "lead", *prompt, "the first prompt MOCK:SAY=Begun")
    rig.shows("lead", "Begun")
    rig.started(agent, "other")
    rig.ok("type", "--wait", "lead", "remember the apple MOCK:SAY=Noted")
    rig.ok("type", "--wait", "other", "remember the pear")
    rig.ok("pause", "lead")
    rig.ok("type", "--queue", "lead", "a report MOCK:SAY=Thanks")
    rig.program_of("lead").kill()
    eventually(lambda: rig.status("lead") == "ended")
    rig.person("surrogate", "resume").sees("resumed")

    again = rig.inside_ok("restart", "-t", "90", "lead")
    assert again["alias"] == first["alias"] and again["conversation"]
    assert rig.ok("wait", "-t", "60", "lead")["reply"] == "Thanks"
    request = (rig.path / "mock.jsonl.last-main").read_text()
    assert "the apple" in request and "the pear" not in request
    assert sum("the first prompt" in text for new in rig.heard() for text in new) == 1

    rig.inside_ok("restart", "-t", "90", "--force", "--fresh", "lead")
    rig.ok("type", "--wait", "lead", "hello")
    request = (rig.path / "mock.jsonl.last-main").read_text()
    assert "the apple" not in request and "the first prompt" not in request


@pytest.mark.parametrize("how", ["quit", "lost"])
def test_a_conversation_with_no_message_from_surrogate_is_found(rig, agent, how):
    prompt = ["--prompt"] * (agent == "opencode") + ["-i"] * (agent == "gemini")
    rig.started(agent, "lead", *prompt, "remember the apple MOCK:SAY=Noted")
    eventually(lambda: rig.ok("wait", "lead").get("reply") == "Noted", 60)
    if how == "quit":
        rig.press("lead", "/quit")
        rig.shows("lead", "/quit")
        eventually(lambda: rig.press("lead", "\r") or rig.status("lead") == "ended", 30)
    else:
        rig.end("lead")
        eventually(lambda: rig.surrogate("queue", "lead").code == 0)
    assert rig.ok("restart", "-t", "90", "lead")["conversation"]
    rig.ok("type", "--wait", "lead", "hello")
    assert "the apple" in (rig.path / "mock.jsonl.last-main").read_text()


def test_each_event_comes_once_and_a_queued_message_follows_a_dialog(rig, agent):
    events = Events(rig)
    rig.started(agent, "worker")
    asked = rig.surrogate("--json", "type", "--wait", "worker", "MOCK:TOOL=marker MOCK:SAY=Made")
    events.until("needs-person")
    rig.ok("type", "--queue", "--follow-up", "worker", "MOCK:SAY=Later")
    rig.ok("answer", "worker", "1", "--dialog", asked.json["dialog"]["id"])
    assert [events.until("turn-ended", count)["reply"] for count in (1, 2)] == ["Made", "Later"]
    rig.ok("type", "worker", "MOCK:FAIL=400")
    events.until("turn-failed")
    eventually(lambda: rig.ok("who", "--needs-person")["count"] == 1)
    rig.ok("type", "worker", "MOCK:SLOW=90")
    rig.shows("worker", "word7")
    rig.ok("cancel", "worker")
    assert events.until("turn-ended", 3)["interrupted"]
    rig.ok("prune-sessions", "worker")
    events.until("ended")
    assert events.kinds() == [
        *("started", "turn-started", "needs-person", "resolved", "turn-ended"),
        *("turn-started", "turn-ended", "turn-started", "turn-failed"),
        *("turn-started", "turn-ended", "ended"),
    ]
    replay = Events(rig, "--since", "1h", "worker")
    replay.until("ended")
    keys = "event", "id", "need", "reply", "interrupted", "message", "reason"
    live, past = ([[each.get(key) for key in keys] for each in it.all()] for it in (events, replay))
    assert past == live


def test_a_codex_in_its_sandbox_sends_a_file(rig):
    target = rig.recorder("target", "echo")
    (rig.demo / "note").write_text("from a file\n")
    rig.allow_codex()
    rig.real("codex")
    for command in ("surrogate type target - < note", "surrogate type --file note target"):
        rig.ok("type", "--wait", "codex", f"MOCK:RUN={command.encode().hex()}")
    assert "type --file" in rig.tool_results()[0]
    target.expect(b"from a file\r")


def test_claude_code_is_restarted_in_the_worktree_that_it_made(rig):
    rig.make_repository()
    rig.started("claude", "lead", "--worktree")
    rig.ok("type", "--wait", "lead", "remember the apple")
    folder = rig.program_of("lead").cwd()
    assert folder != str(rig.demo)
    rig.ok("restart", "--force", "lead")
    rig.ok("type", "--wait", "lead", "hello")
    assert "the apple" in (rig.path / "mock.jsonl.last-main").read_text()
    assert rig.program_of("lead").cwd() == folder


def test_a_codex_lead_keeps_its_workers_through_a_fresh_restart(rig):
    rig.allow_codex()
    rig.started("codex", "lead")

    def run(command):
        rig.ok("type", "--wait", "lead", f"MOCK:RUN={command.encode().hex()}")
        return rig.tool_results()[-1]

    run("surrogate new --name job -- sleep 600")
    rig.ok("restart", "--force", "--fresh", "lead")
    assert "pruned" in run("surrogate prune-sessions job")


def test_each_agent_hears_a_message_in_its_wait(rig, agent):
    rig.ok("type", rig.real("pi", "worker"), "MOCK:SLOW=300")
    wait = "surrogate wait --or-message -t 100 worker"
    asked = rig.surrogate(
        "--json", "type", "--wait", rig.real(agent, "lead"), f"MOCK:RUNESC={wait.encode().hex()}"
    )
    rig.ok("answer", "lead", "1", "--dialog", asked.json["dialog"]["id"])
    eventually(lambda: [*rig.state.glob("waits/*.json")], 30)
    rig.ok("type", "--queue", "lead", "please stop")
    eventually(lambda: any("end your turn to get it" in said for said in rig.tool_results()), 30)
    eventually(lambda: any("please stop" in said for new in rig.heard() for said in new), 30)


def test_codex_gets_its_receipt_before_its_own_limit_for_a_tool(rig):
    rig.real("pi", "worker")
    server = "{command='surrogate', args=['mcp'], default_tools_approval_mode='approve'}"
    rig.real("codex", "lead", "-c", f"mcp_servers.surrogate={server}")
    rig.ok("type", "--wait", "lead", "hello")
    tool = call("mcp__surrogate.type", session="worker", text="MOCK:SLOW=300", wait=True)
    rig.ok("type", "--wait", "-t", "130", "lead", tool, timeout=140)
    (said,) = rig.tool_results()
    assert all(words in said for words in ("did not finish in 110 s", "confirmed", "next_tools"))


def test_a_message_that_dies_with_its_agent_is_reported_and_a_follow_up_survives(rig, agent):
    rig.started(agent, "lead")
    rig.ok("type", "lead", "MOCK:SLOW=90")
    rig.shows("lead", "word7")
    steering = rig.ok("type", "--queue", "lead", "a steering report MOCK:SLOW=25")
    later = rig.ok("type", "--queue", "--follow-up", "lead", "MOCK:SLOW=0 MOCK:SAY=Later")
    joins_turn = "confirmed" if agent == "claude" else "queued"
    assert (steering["delivery"], later["delivery"]) == (joins_turn, "queued")
    rig.program_of("lead").kill()
    warnings = rig.ok("restart", "-t", "90", "lead").get("warnings", [])
    # Codex's daemon goes on with the turn, so both messages wait for its end.
    seconds = 200 if agent == "codex" else 80
    assert rig.ok("wait", "-t", str(seconds), "lead", timeout=seconds + 10)["reply"] == "Later"
    has_it = "a steering report" in (rig.path / "mock.jsonl.last-main").read_text()
    assert has_it != any(steering["id"] in warning for warning in warnings)
