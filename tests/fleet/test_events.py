"""`events`: each thing that happens comes once."""

import signal
import sys

from support.stream import Events
from support.world import eventually, stall


def test_an_agents_life(host):
    host.shell("older")
    events = Events(host)
    agent = host.new_agent(options=("--tag", "team=a"))
    sent = host.ok("type", "--wait", "agent", "MOCK:SAY=Done")
    ended = events.until("turn-ended")
    assert (ended["id"], ended["reply"], ended["alias"]) == (sent["id"], "Done", sent["alias"])
    assert (ended["tags"], ended["agent"], ended["ts"][-1]) == ({"team": "a"}, "claude", "Z")
    host.ok("type", "agent", "MOCK:TOOL=marker")
    asked = events.until("needs-person")
    assert asked["need"] == {
        "kind": "dialog",
        "id": asked["dialog"]["id"],
        "detail": "Do you want to proceed? touch marker",
    }
    host.ok("answer", "agent", "1", "--dialog", asked["need"]["id"])
    events.until("turn-ended", 2)
    host.ok("type", "agent", "MOCK:FAIL=400")
    assert "The mock refuses" in events.until("turn-failed")["message"]
    agent.kill()
    assert events.until("ended")["exit_code"] == 137
    host.ok("prune-sessions", "agent")
    host.shell("last")
    events.until("started", 2)
    assert events.kinds() == [
        *("started", "turn-started", "turn-ended"),
        *("turn-started", "needs-person", "resolved", "turn-ended"),
        *("turn-started", "turn-failed", "ended", "started"),
    ]


def test_a_reader_that_was_stalled_misses_no_turn_and_no_command(world):
    world.agent()
    world.shell()
    world.ok("type", "--wait", "agent", "MOCK:SAY=Old")
    events = Events(world)
    stall(events.process)
    for number in range(3):
        world.ok("type", "--wait", "agent", f"MOCK:SAY=R{number}")
        world.surrogate("run", "shell", f"(exit {number})")
    world.press("agent", "MOCK:SAY=Person")
    world.shows("agent", "=Person")
    world.press("agent", "\r")
    world.shows("agent", "● Person")
    events.process.send_signal(signal.SIGCONT)
    events.until("turn-ended", 4)
    events.until("command-ended", 3)
    assert [e.get("reply") for e in events.all("agent")] == [
        None,
        "R0",
        None,
        "R1",
        None,
        "R2",
        None,
        "Person",
    ]
    assert [(e["event"], e["exit_code"]) for e in events.all("shell")] == [
        ("command-ended", n) for n in range(3)
    ]


def test_commands_end_though_nobody_waits_for_them(host):
    gate = host.path / "go"
    hold = host.script("hold", f"until [ -e {gate} ]; do sleep 0.05; done; exit 4")
    for name in ("ran", "typed"):
        host.shell(name)
    host.press("typed", "hold\r")
    host.runs("typed", "sleep")
    events = Events(host)
    ran = host.surrogate("--json", "run", "-t", "0", "ran", "hold").json
    host.ok("new", "--name", "job", "--host", host.host, "--", str(hold))
    gate.touch()
    ended = events.until("command-ended", session="ran")
    assert (ended["id"], ended["exit_code"], ended["command"]) == (ran["id"], 4, "hold")
    assert events.until("command-ended", session="typed")["exit_code"] is None
    events.until("ended")
    assert events.kinds("job") == ["started", "command-ended", "ended"]
    assert events.kinds("ran") == events.kinds("typed") == ["command-ended"]


def test_named_sessions_are_followed_through_a_restart_and_others_left_out(world):
    agent = world.new_agent()
    world.agent("other")
    events = Events(world, "agent")
    for name in ("other", "agent"):
        world.ok("type", "--wait", name, "hello")
    agent.kill()
    world.ok("restart", "agent")
    world.ok("type", "--wait", "agent", "MOCK:SAY=Back")
    assert events.until("turn-ended", 2)["reply"] == "Back" and not events.all("other")
    turn = ["turn-started", "turn-ended"]
    assert events.kinds() == [*turn, "ended", "started", *turn]
    assert world.surrogate("events", "nobody").code == 1


def test_passwords_handoffs_and_lost_messages(world):
    world.shell()
    world.agent().open_dialog()
    world.script("login", "import getpass; getpass.getpass()", sys.executable)
    events = Events(world)
    world.ok("type", "shell", "login")
    assert events.until("needs-person")["need"]["kind"] == "secret"
    world.surrogate("handoff", "-t", "0", "--reason", "log in", "shell")
    assert events.until("needs-person", 2)["need"]["detail"] == "log in"
    world.press("shell", "hunter2\r")
    events.until("resolved", 2)
    message = world.ok("type", "--queue", "--expires", "100ms", "agent", "late")["id"]
    lost = events.until("undelivered")
    assert (lost["id"], lost["reason"], lost["sender"]) == (message, "expired", "outside")
    assert events.kinds("agent") == ["undelivered"] and events.kinds().count("resolved") == 2


def test_a_turn_that_is_under_way_ends_without_starting(world):
    world.agent()
    world.ok("type", "agent", "MOCK:SLOW=300")
    events = Events(world)
    world.ok("cancel", "agent")
    assert events.until("turn-ended")["interrupted"] and events.kinds() == ["turn-ended"]


def test_an_agent_with_no_transcript_has_turns_by_its_screen(world):
    world.agent("agent", "--style", "boxed", program="aider")
    events = Events(world)
    world.ok("type", "agent", "MOCK:SLOW=1 MOCK:SAY=Seen")
    assert "Seen" in events.until("turn-ended")["reply"]
    assert events.kinds() == ["turn-started", "turn-ended"]


def test_a_host_that_hangs_ends_no_session(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.shell()
    events = Events(world)
    daemon = world.program_of("shell").parent()
    daemon.suspend()
    world.start("first", "cat", host="tmux")
    events.until("started")
    daemon.resume()
    world.ok("run", "shell", "true")
    events.until("command-ended")
    assert events.kinds("shell") == ["command-ended"]


def test_text_stays_text_and_the_client_has_the_same_stream(world):
    world.agent()
    plain = world.person("surrogate", "events")
    plain.sees("following")
    hostile = "a\u202eb\nc".encode().hex()
    script = (
        "import surrogate; client = surrogate.Client(); stream = client.events('agent');"
        f"client.type('agent', 'MOCK:SAY={hostile}');"
        "print(next(stream).event, next(stream).to_dict()['reply'].count('\\n'))"
    )
    assert world.call(sys.executable, "-c", script).out == "turn-started 1\n"
    eventually(lambda: b"turn-ended  a\\u202eb\\nc" in plain.output)


def test_a_stalled_reader_gets_each_turn_once_across_a_restart(world):
    world.new_agent()
    events = Events(world)
    stall(events.process)
    world.ok("type", "--wait", "agent", "MOCK:SAY=Before")
    world.ok("restart", "--force", "agent")
    world.ok("type", "--wait", "agent", "MOCK:SAY=After")
    events.process.send_signal(signal.SIGCONT)
    events.until("started")
    world.ok("prune-sessions", "agent")
    events.until("ended", 2)
    said = [event.get("reply") or event["event"] for event in events.all()]
    assert said == ["turn-started", "Before", "ended", "started", "turn-started", "After", "ended"]


def test_a_message_from_before_a_restart_is_the_restarted_sessions(world):
    agent = world.new_agent(options=("--tag", "a=b"))
    agent.open_dialog()
    _, second = (world.ok("type", "--queue", "agent", t)["id"] for t in ("one", "two"))
    (courier,) = eventually(world.couriers)
    courier.suspend()
    world.ok("restart", "--force", "agent")
    events = Events(world, "agent")
    world.ok("queue", "--cancel", second)
    assert events.until("undelivered")["tags"] == {"a": "b"}


def test_an_agent_that_dies_in_a_shell_fails_its_turn(world):
    world.shell("agent")
    script, agent = world.launcher("agent")
    world.ok("type", "agent", script)
    world.shows("agent", "──")
    events = Events(world)
    world.ok("type", "agent", "MOCK:SLOW=300")
    events.until("turn-started")
    world.program_of("agent").terminate()
    world.runs("agent", "bash")
    world.press("agent", "reset\r")
    assert "ended in the middle" in events.until("turn-failed")["message"]
    assert len(agent.submitted()) == 1
