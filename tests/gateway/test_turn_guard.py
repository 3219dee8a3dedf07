"""No key that could answer a dialog is pressed while one could open."""

import json
import os
import signal
import time

import pytest
from support.world import eventually

# Its dialogs take the keys whatever is in its box, and it has no profile that says otherwise.
MODAL = ("--style", "boxed", "--modal")


def at_work(world):
    agent = world.agent("agent", *MODAL, program="aider")
    world.ok("type", "agent", "work MOCK:SLOW=120")
    world.shows("agent", "esc to interrupt")
    return agent


def show_work(world, is_working):
    """Gemini CLI tells of its turn in the title."""
    world.tmux("select-pane", "-t", "agent", "-T", "✦ Working" if is_working else "Ready")


def end_turn(world):
    world.press("agent", "\x1b")


def test_messages_wait_for_the_end_of_the_turn_in_their_order(host):
    agent = at_work(host)
    before = agent.received()
    first, second = host.ok("type", "agent", "one"), host.ok("type", "agent", "two")
    assert (first["delivery"], first["waits_for"]) == ("queued", "turn")
    assert (second["delivery"], second["waits_for"]) == ("queued", "earlier")
    assert "a dialog could open" in first["warnings"][0]
    assert host.ok("queue")["messages"][0]["waits_for"] == "turn" and agent.received() == before
    end_turn(host)
    assert host.ok("type", "--wait", "agent", "three MOCK:SAY=Third")["delivery"] == "confirmed"
    assert agent.messages()[1:] == ["one", "two", "three MOCK:SAY=Third"]
    assert host.ok("audit", "show", first["id"])["outcome"] == "confirmed"


def test_a_message_joins_the_turn_of_an_agent_that_holds_its_dialogs_back(host):
    agent = host.agent()
    host.ok("type", "agent", "MOCK:SLOW=60")
    assert host.ok("type", "agent", "also")["delivery"] == "confirmed"
    host.ok("send", "agent", "/status", "Enter")
    assert agent.messages()[1:] == ["also", "/status"]
    assert host.refused("send", "agent", "C-o") == "turn"


def test_keys_that_could_choose_are_refused_in_a_turn(host):
    agent = at_work(host)
    before = agent.received()
    for keys in (["1"], ["y"], ["Space"], ["/status", "Enter"], ["C-o"], ["M-y"]):
        assert host.refused("send", "agent", *keys) == "turn"
    assert host.refused("type", "--stage", "agent", "later") == "turn"
    assert host.ok("type", "--dry-run", "agent", "later")["waits_for"] == "turn"
    assert agent.received() == before
    host.ok("send", "agent", "Escape")
    eventually(lambda: agent.events("interrupt"))


def test_staged_text_is_submitted_only_between_turns(world):
    agent = world.agent("agent", *MODAL, program="gemini")
    show_work(world, True)
    assert world.refused("type", "--stage", "agent", "1") == "turn"
    show_work(world, False)
    world.ok("type", "--stage", "agent", "later")
    show_work(world, True)
    assert world.refused("submit", "agent") == world.refused("send", "agent", "Enter") == "turn"
    assert b"\r" not in agent.received()
    show_work(world, False)
    world.ok("submit", "agent")
    assert agent.messages() == ["later"]


@pytest.mark.slow
def test_an_enter_that_may_have_emptied_the_box_is_not_repeated_in_a_turn(host):
    """The agent has read the first Enter, and draws nothing for a while."""
    agent = host.agent("agent", "MOCK:SLOW=60", "--eat-enters", "1")
    eventually(lambda: host.status("agent") == "running")
    done = host.surrogate("--json", "type", "agent", "hello")
    assert (done.code, done.json["delivery"]) == (5, "unconfirmed")
    assert host.refused("submit", "agent") == "turn"
    assert agent.received().count(b"\r") == 1
    host.ok("clear", "agent")


def test_a_turn_that_begins_under_the_paste_gets_no_enter(world):
    agent = world.agent("agent", *MODAL, program="gemini")
    slow = {"SURROGATE_TYPE_ENTER_DELAY_SECS": "3"}  # This leaves time for the turn to begin.
    call = world.spawn("surrogate", "--json", "type", "agent", "hello", env=slow)
    world.shows("agent", "hello")
    show_work(world, True)
    assert json.loads(call.communicate()[0])["delivery"] == "queued"
    assert "hello" not in world.screen("agent") and b"\r" not in agent.received()
    show_work(world, False)
    assert eventually(agent.messages) == ["hello"]


@pytest.mark.slow
def test_a_wait_behind_a_turn_ends_at_its_dialog_and_goes_on_afterwards(host):
    agent = at_work(host)
    words = ("--json", "type", "--wait", "--key", "k", "agent", "MOCK:SAY=Later")
    call = host.spawn("surrogate", *words)
    eventually(host.couriers)
    agent.open_dialog()
    asked = json.loads(call.communicate()[0])
    assert (call.returncode, asked["delivery"]) == (7, "queued") and asked["dialog"]
    assert host.refused("type", "agent", "new") == "dialog"
    agent.decline()
    assert "Later" in host.surrogate(*words).json["reply"]
    assert len(agent.messages()) == 2 and not agent.events("approve")


@pytest.mark.slow
def test_a_courier_that_must_press_enter_again_holds_up_no_wait(world):
    agent = world.agent("agent", *MODAL, "--eat-enters", "1", program="aider")
    world.ok("pause", "agent")
    world.ok("type", "--queue", "agent", "MOCK:SAY=Later")
    assert world.person("surrogate", "resume", "agent").process.wait() == 0
    assert "Later" in world.ok("wait", "agent")["reply"]
    assert agent.received().count(b"\r") == 2 and len(agent.messages()) == 1


def test_a_refusal_outranks_the_queue(world):
    at_work(world)
    world.write_policy('[[deny]]\ntext = "secret"\nreason = "no"\n')
    assert world.refused("type", "agent", "the secret") == "policy"
    world.ok("pause", "agent")
    assert world.refused("type", "agent", "hello") == "paused"
    assert world.ok("queue")["count"] == 0


@pytest.mark.slow
def test_only_a_time_that_the_sender_set_runs_out_in_a_turn(world):
    agent = at_work(world)
    kept = world.ok("type", "agent", "kept")["id"]
    (courier,) = eventually(world.couriers)
    os.kill(courier.pid, signal.SIGKILL)
    (file,) = world.state.glob(f"queue/*/*-{kept}.json")
    file.write_text(json.dumps({**json.loads(file.read_text()), "expires": time.time() - 1}))
    eventually(lambda: not world.couriers())
    brief = world.ok("type", "--queue", "--expires", "500ms", "agent", "brief")["id"]
    eventually(lambda: world.ok("audit", "show", brief)["outcome"] == "expired")
    (waiting,) = world.ok("queue")["messages"]
    assert waiting["id"] == kept and waiting["expires_in_seconds"] > 3000
    end_turn(world)
    assert eventually(lambda: agent.messages()[1:]) == ["kept"]
