"""Commands with threads end when they are told to. Python joins threads as it exits."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.dashboard import Dashboard
from support.mcp_clients import RawClient
from support.served import Served
from support.stream import Events
from support.world import eventually

STOPS = pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)


def stopped_by(stop):
    return 128 + stop, -stop


@STOPS
def test_serve_answers_the_action_under_way_and_ends(world, stop):
    world.start("busy", "sleep", "600")
    served = Served(world).sign_in()
    served.frame("busy")
    with ThreadPoolExecutor(1) as browser:
        slow = f"sh -c 'touch {world.path}/began; sleep 3; exec bash --norc'"
        action = browser.submit(served.act, "new", name=None, command=slow)
        eventually((world.path / "began").exists)
        served.terminal.process.send_signal(stop)
        assert served.terminal.process.wait(30) == 0
        assert action.result()["alias"]
    assert b"Traceback" not in served.terminal.output


@STOPS
def test_mcp_ends_in_the_middle_of_a_wait(world, stop):
    world.start("busy", "sleep", "600")
    client = RawClient(world)
    client.start("wait", session="busy", pattern="never", timeout=600)
    assert client.call("read", session="busy")["ok"]
    client.server.send_signal(stop)
    assert client.server.wait(30) in stopped_by(stop)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGPIPE], ids=lambda s: s.name)
@pytest.mark.slow
def test_mcp_finishes_a_delivery_and_ends_though_its_stdin_stays_open(world, stop):
    agent, client = world.agent("agent", "--paste-delay", "3"), RawClient(world)
    client.start("type", session="agent", text="MOCK:SLOW=600", wait=True)
    eventually(world.records)
    if stop == signal.SIGINT:
        client.server.send_signal(stop)
    else:
        client.server.stdout.close()
        client.request("ping", {})
    assert client.server.wait(30) == 128 + stop
    assert len(agent.submitted()) == 1 and world.records()[-1]["delivery"] == "confirmed"


@pytest.mark.parametrize("stop", ["Ctrl-C", "SIGTERM"])
def test_watch_ends(world, build, far, stop):
    world.shell("here"), far.shell("there")
    dashboard = Dashboard(world)
    dashboard.shows("here", "there@build")
    person = dashboard.person
    person.press("\x03") if stop == "Ctrl-C" else person.process.terminate()
    assert person.process.wait(30) == (0 if stop == "Ctrl-C" else -signal.SIGTERM)
    eventually(lambda: not build.far_ends())


@STOPS
def test_events_of_all_machines_end_and_so_does_the_far_end(world, build, far, stop):
    world.shell("here"), far.shell("there")
    events = Events(world, "--machine", "all")
    events.process.send_signal(stop)
    assert events.process.wait(30) in stopped_by(stop)
    eventually(lambda: not build.far_ends())


def test_events_of_all_machines_end_when_their_reader_has_gone(world, build, far):
    argv = ("surrogate", "events", "--machine", "all")
    with world.spawn(*argv, stderr=subprocess.PIPE) as stream:
        assert "following" in stream.stderr.readline()
        stream.stdout.close()
        far.shell("there")
        assert (stream.wait(30), stream.stderr.read()) == (1, "")
    eventually(lambda: not build.far_ends())
