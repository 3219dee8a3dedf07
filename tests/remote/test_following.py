"""`events`, `audit --follow`, `watch`, the page's server and notices, across machines."""

import json
import subprocess
from contextlib import closing

import pytest
from compat.mcp_tools import connected
from support.dashboard import Dashboard
from support.machine import write_machines
from support.receiver import Receiver, configure
from support.served import Served, asks_for_secret
from support.stream import Events
from support.world import eventually


@pytest.fixture
def build(world, serve_ssh):
    return serve_ssh(world, cuttable=True)


def test_events_of_all_machines(world, build, far):
    world.shell("here"), far.shell("there")
    events = Events(world, "--machine", "all")
    for name in ("here", "there@build"):
        world.ok("run", name, "true")
    assert events.until("command-ended", session="here")["machine"] == "laptop"
    assert events.until("command-ended", session="there@build")["machine"] == "build"
    build.cable.cut()
    events.until("machine-back")
    far.end("there")
    events.until("ended", session="there@build")
    assert events.kinds("@build") == ["machine-lost", "machine-back"]
    assert events.kinds().count("command-ended") == 2


def test_events_of_named_sessions(world, far):
    agent, _ = far.agent(), far.shell()
    assert world.surrogate("--json", "events", "nobody@build").error == "not-found"
    events = Events(world, "agent@build")
    far.ok("run", "shell", "true")
    agent.open_dialog()
    assert events.until("needs-person")["need"]["kind"] == "dialog"
    assert {event["session"] for event in events.all()} == {"agent@build"}


@pytest.mark.slow
def test_the_replays_of_all_machines_are_one_in_time_and_a_second_link_repeats_none(
    world, build, far
):
    world.shell("here"), far.shell("there")
    for code, name in enumerate(("there@build", "here", "there@build", "here")):
        world.surrogate("run", name, f"(exit {code})")
    past = world.surrogate("events", "--json", "--since", "1h", "--no-follow", "--machine", "all")
    events = Events(world, "--since", "1h", "--machine", "all")
    events.until("command-ended", 4)
    assert [*map(json.loads, past.out.splitlines())][2:] == events.all()[2:]
    build.cable.cut()
    events.until("machine-back")
    world.surrogate("run", "there@build", "(exit 4)")
    events.until("command-ended", 5)
    assert [each["exit_code"] for each in events.all() if "command" in each] == [*range(5)]
    assert {*events.kinds()} == {"started", "command-ended", "machine-lost", "machine-back"}


@pytest.mark.slow
def test_a_notice_tells_of_what_another_machine_lost_while_no_server_ran(world, far):
    with closing(Receiver()) as receiver:
        configure(world, urls=[receiver.url()], after=0)
        far.new_agent()
        far.tmux("kill-server")
        eventually(lambda: far.ok("who", "--lost")["count"])
        world.spawn("surrogate", "serve", "--notify-only", stderr=subprocess.DEVNULL)
        assert receiver.titles(1)[0].endswith("was lost with its host")
        way = receiver.notices[0]["message"].splitlines()[0].partition(": ")[2]
        assert way == "surrogate restart --lost --continue --machine build"


@pytest.mark.slow
def test_the_logs_of_all_machines_are_followed(world, far):
    world.shell("here"), far.shell("there")
    first = far.ok("send", "there", "a")["id"]
    with world.spawn("surrogate", "audit", "--json", "-f", "--machine", "all") as following:
        assert json.loads(following.stdout.readline())["id"] == first
        for name, machine in (("there@build", "build"), ("here", "laptop")):
            done, action = world.ok("send", name, "b"), json.loads(following.stdout.readline())
            assert (action["id"], action["machine"]) == (done["id"], machine)
        following.kill()


@pytest.mark.slow
def test_watch_shows_and_pauses_another_machine(world, far):
    asks_for_secret(far)
    watch = Dashboard(world)
    eventually(lambda: watch.shows("1 needs a person", "vault@build").count("Password:") == 2, 30)
    watch.person.press("p")
    watch.shows("paused ·")
    assert far.records()[-1]["actor_kind"] == "person"


@pytest.mark.slow
def test_the_page_acts_on_another_machine_as_a_person(world, far):
    agent, target, answer = far.agent(), far.recorder(), asks_for_secret(far)
    served = Served(world).sign_in()
    assert served.act("say", "agent@build", text="MOCK:TOOL=x", to_agent=True)["ok"]
    card = served.card("agent@build", lambda card: card["buttons"])
    assert served.act("answer", "agent@build", choice="2", dialog=card["dialog"]["id"])["ok"]
    assert agent.submitted() == ["MOCK:TOOL=x "] and agent.harm()[0]["choice"] == 2
    assert served.act("keys", "target@build", keys=[["text", "é"], ["key", "C-c"]])["ok"]
    target.expect("é\x03".encode())
    question = served.card("vault@build", lambda card: card["question"])["question"]
    assert served.act("secret", "vault@build", text="hunter2", question=question)["ok"]
    eventually(lambda: answer.exists() and answer.read_text() == "hunter2")
    assert "hunter2" not in world.stored() + far.stored()
    assert {(r["via"], r["actor_kind"]) for r in far.records()} == {("ssh", "person")}


@pytest.mark.slow
def test_the_page_tells_of_a_lost_machine_and_offers_no_old_dialog(world, build, far):
    far.agent().open_dialog()
    served = Served(world).sign_in()
    served.card("agent@build", lambda card: card["needs"])
    build.cable.is_down = True
    build.cable.cut()
    assert served.card("agent@build", lambda card: not card["needs"])["status"] == "unknown"
    assert "build cannot be reached" in served.get("live")["fleet"]["trouble"]
    build.cable.is_down = False
    served.card("agent@build", lambda card: card["needs"])
    write_machines(world).write_text("")
    eventually(lambda: not served.get("live")["fleet"]["sessions"] and not build.far_ends())


@pytest.mark.slow
def test_notices_come_from_another_machine(world, far):
    with closing(Receiver()) as receiver:
        configure(world, urls=[receiver.url()], after=1)
        asks_for_secret(far), far.shell("pruned"), far.shell("dies")
        alias = world.ok("alias", "vault@build")["alias"]
        world.spawn("surrogate", "serve", "--notify-only", stderr=subprocess.DEVNULL)
        assert receiver.titles(1) == [f"vault@build ({alias}) needs a person: secret"]
        assert receiver.notices[0]["message"].endswith(f"/sessions/{alias}")
        far.ok("prune-sessions", "pruned")
        far.end("dies")
        assert receiver.titles(2)[1].startswith("dies@build (")


@pytest.mark.slow
def test_mcp_reaches_another_machine(world, far):
    agent = far.agent()
    agent.open_dialog()
    with connected(world) as request:

        def call(tool, /, **arguments):
            return request("tools/call", name=tool, arguments=arguments)["structuredContent"]

        assert call("new", name="job", machine="build")["session"] == "job@build"
        assert call("run", session="job@build", command="echo hi")["output"] == "hi"
        assert call("who", machine="all")["count"] == 2
        assert call("wait", session=["agent@build", "job@build"])["machine"] == "build"
        (way,) = call("type", session="nobody@build", text="x")["next_tools"]
        assert call(way["tool"], **way["arguments"])["count"] == 2
