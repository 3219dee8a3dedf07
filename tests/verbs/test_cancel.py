"""`cancel` presses an agent's own key during a turn, and at no other time."""

from types import SimpleNamespace

import pytest
from support.world import eventually

from surrogate.detect.agent import UNBEGUN
from surrogate.model.errors import Refused
from surrogate.verbs import cancel


def working(world, *flags, **options):
    agent = world.agent("agent", *flags, **options)
    world.ok("type", "agent", "MOCK:SLOW=300")
    return agent


def test_it_stops_a_turn_and_sees_that(host):
    agent = working(host)
    done = host.ok("cancel", "agent")
    assert (done["interrupted"], done["delivery"], done["status"]) == (True, "confirmed", "idle")
    assert agent.received().endswith(b"\r\x1b") and host.ok("wait", "agent")["interrupted"]


def test_it_presses_nothing_at_an_idle_box_a_dialog_a_draft_or_a_shell(world):
    agent, shell = world.agent(), world.recorder("other")
    idle = world.ok("cancel", "agent")
    assert (idle["interrupted"], idle["delivery"]) == (False, "none")
    agent.open_dialog()
    assert world.refused("cancel", "agent") == "dialog" and agent.received() == b""
    assert world.refused("cancel", "other") == "not-an-agent"
    shell.expect_nothing()


def test_a_dialog_that_opens_after_the_guards_gets_no_key(world):
    agent = working(world)
    real = world.call("sh", "-c", "command -v tmux").out.strip()
    once = f"mkdir {world.path}/once 2>/dev/null"
    ask = (
        f"kill -USR1 {agent.pid}; until {real} capture-pane -pt agent | grep -q proceed; do :; done"
    )
    world.script(
        "tmux", f'case "$*" in *load-buffer*) {once} && {{ {ask}; }};; esac; exec {real} "$@"'
    )
    assert world.refused("cancel", "agent") == "dialog" and not agent.harm()


def test_it_sees_the_stop_when_the_next_turn_begins_at_once(world):
    agent = working(world)
    world.ok("type", "agent", "next MOCK:SLOW=300")
    assert world.ok("cancel", "agent")["interrupted"] and len(agent.events("interrupt")) == 1


def test_a_message_that_the_agent_puts_back_is_taken_out(world):
    agent = working(world, "--put-back")
    assert "took it out" in world.ok("cancel", "agent")["warnings"][0]
    assert world.ok("type", "--wait", "agent", "MOCK:SAY=Next")["reply"] == "Next"
    assert agent.messages() == ["MOCK:SLOW=300", "MOCK:SAY=Next"]


def test_an_agent_with_no_profile_is_cancelled_by_the_key_that_it_offers(world):
    agent = working(world, "--style", "boxed", program="aider")
    eventually(lambda: world.status("agent") == "running")
    assert world.ok("cancel", "agent")["interrupted"] and agent.events("interrupt")


def test_any_agent_may_cancel_unless_a_rule_on_interrupt_denies_it(world):
    agent, stranger = working(world), world.agent("stranger")
    policy = world.home / ".config/surrogate/policy.toml"
    policy.parent.mkdir(parents=True)
    policy.write_text("[[deny]]\naction = 'interrupt'")
    assert world.refused("cancel", "agent") == "policy" and not agent.harm()
    policy.unlink()
    assert stranger.call("cancel", "agent")["interrupted"]


def test_a_first_prompt_that_is_put_back_is_taken_out_and_a_persons_is_left(world):
    world.new_agent("agent", "--put-back", "first MOCK:SLOW=300")
    assert "its first prompt" in world.ok("cancel", "agent")["warnings"][0]
    world.press("agent", "by hand MOCK:SLOW=300")
    world.shows("agent", "by hand")
    world.press("agent", "\r")
    world.shows("agent", "esc to interrupt")  # Its state file says busy before its box is empty.
    assert "a person must" in world.ok("cancel", "agent")["warnings"][0]
    assert world.refused("type", "agent", "next") == "draft"


def test_no_key_is_planned_for_an_agent_that_has_yet_to_begin():
    seen = SimpleNamespace(status="running", status_rule=UNBEGUN, profile=None)
    with pytest.raises(Refused) as raised:
        cancel._strokes(SimpleNamespace(seen=seen, title="agent", command=str))
    assert raised.value.code == "not-begun"
