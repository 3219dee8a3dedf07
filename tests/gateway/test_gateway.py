"""The core refuses by default, and knows a caller only from what it is given."""

import os

import pytest
from support.world import eventually

from surrogate import hosts
from surrogate.gateway.gate import Gate
from surrogate.gateway.guards.call import Request
from surrogate.model.actions import TRAITS, Action, Trait
from surrogate.model.caller import Caller, Context, Via
from surrogate.model.errors import Refused
from surrogate.model.session import Stroke, Variables
from surrogate.model.settings import Settings
from surrogate.verbs.names import whoami
from surrogate.verbs.send import send
from surrogate.verbs.submit import clear, submit

ENTER = Stroke(b"\r")


def context_of(world, pid=None):
    """Nothing of the world is in this process's own environment."""
    home = str(world.home)
    return Context(Caller(Via.API, pid or os.getpid(), home), Settings(world.env, world.home, home))


def invented(name):
    """What a new member of Action is, before anyone gives it traits."""
    action = str.__new__(Action, name)
    action._name_, action._value_ = name.upper(), name
    return action


def refusal(world, action, target, *strokes):
    with (
        pytest.raises(Refused) as refused,
        Gate(context_of(world), Request(action, target)) as gate,
    ):
        channel = gate.authorize(strokes)
        for stroke in strokes:
            channel.write(stroke)
    return refused.value.code


def test_an_action_that_declares_nothing_is_refused(host):
    agent, target = host.agent(), host.recorder()
    agent.open_dialog()
    assert refusal(host, invented("wipe"), "agent", ENTER) == "undeclared"
    assert refusal(host, invented("wipe"), "target", Stroke(b"x")) == "undeclared"
    assert refusal(host, invented("wipe"), "target") == "undeclared"
    logged = [(r["action"], r["decision"], r["reason"]) for r in host.records()]
    assert logged == [("wipe", "deny", "undeclared")] * 3
    target.expect_nothing()
    assert host.status("agent") == "awaiting-approval" and not agent.harm()


def test_keys_need_the_one_effect_of_pressing_keys(world, monkeypatch):
    target, wipe = world.recorder(), invented("wipe")
    for traits in ({Trait.ANSWERS}, {Trait.RENAMES}, {Trait.PRESSES_KEYS, Trait.KILLS}):
        monkeypatch.setitem(TRAITS, wipe, traits)
        assert refusal(world, wipe, "target", ENTER) == "undeclared"
    assert refusal(world, Action.PAUSE, "target", ENTER) == "undeclared"
    target.expect_nothing()


def test_keys_with_no_stated_purpose_meet_the_strictest_guards(world, monkeypatch):
    agent, poke = world.agent(), invented("poke")
    monkeypatch.setitem(TRAITS, poke, {Trait.PRESSES_KEYS})
    assert refusal(world, poke, "agent", Stroke(b"hello", paste=True), ENTER) == "prose"
    assert refusal(world, poke, "agent", Stroke(b"\x03")) == "reserved-key"
    assert refusal(world, poke, "agent", Stroke(b"!")) == "agent-command"
    agent.open_dialog()
    assert refusal(world, poke, "agent", Stroke(b"1")) == "dialog"
    assert agent.received() == b""


def test_a_permit_is_for_one_write_and_no_other_change(host):
    target, stroke = host.recorder(), Stroke(b"x")
    with Gate(context_of(host), Request(Action.SEND, "target")) as gate:
        channel = gate.authorize([stroke])
        permit = channel._last_look(stroke)
        for misuse in (
            lambda: hosts.kill(permit),
            lambda: hosts.interrupt(permit, host.pid_of("target")),
            lambda: hosts.start(permit, ["true"], "/", Variables({}, {}, ())),
        ):
            with pytest.raises(Refused, match="is not for this change"):
                misuse()
        hosts.write(permit)
        with pytest.raises(Refused, match="is not for this change"):
            hosts.write(permit)
        with pytest.raises(Refused, match="not part of the call"):
            channel.write(Stroke(b"y"))
        with pytest.raises(Refused, match="not part of the call"):
            channel.permit()
    host.ok("send", "target", "z")
    target.expect(b"xz")


def test_an_action_that_presses_no_keys_gets_one_permit_and_cannot_type(world):
    target = world.recorder()
    with Gate(context_of(world), Request(Action.PRUNE, "target")) as gate:
        channel = gate.authorize()
        permit = channel.permit()
        for misuse in (channel.permit, lambda: hosts.write(permit), lambda: channel.write(ENTER)):
            with pytest.raises(Refused):
                misuse()
    target.expect_nothing()


def test_a_gate_opens_once_and_never_for_a_dry_run(world):
    target, context = world.recorder(), context_of(world)
    with Gate(context, Request(Action.SEND, "target")) as gate:
        gate.authorize([ENTER])
        with pytest.raises(Refused, match="opens once"):
            gate.authorize([ENTER])
    with (
        pytest.raises(Refused, match="never for a dry run"),
        Gate(context, Request(Action.SEND, "target", dry_run=True)) as gate,
    ):
        gate.authorize([ENTER])
    target.expect_nothing()


def test_a_pause_after_the_guards_still_stops_a_signal(world):
    world.ok("new", "--name", "job", "--", "sleep", "600")
    context = context_of(world)
    with Gate(context, Request(Action.INTERRUPT, "job")) as gate:
        channel = gate.authorize()
        world.ok("pause", "job")
        with pytest.raises(Refused, match="is paused"):
            channel.permit()
    assert world.status("job") == "running"


def test_the_caller_is_the_one_that_was_given(world):
    agent, target = world.agent(), world.recorder()
    as_agent = context_of(world, pid=agent.pid)
    assert whoami(as_agent).session == "agent" and whoami(context_of(world)).session is None
    with pytest.raises(Refused, match="your own session"):
        send(as_agent, "agent", ["Up"], dry_run=False)
    send(as_agent, "target", ["x"], dry_run=False)
    target.expect(b"x")
    last = world.records()[-1]
    assert (last["actor_session"], last["actor_kind"], last["via"]) == ("agent", "agent", "api")


def test_one_process_serves_several_settings(make_world):
    worlds = [
        make_world(),
        make_world(host="zmx", zmx="0.7.0"),
        make_world(host="zmx", zmx="0.4.1"),
    ]
    targets = [world.recorder() for world in worlds]
    for world, key in zip(worlds, "abc", strict=True):
        send(context_of(world), "target", [key], dry_run=False)
    assert [eventually(target.received) for target in targets] == [b"a", b"b", b"c"]
    assert [len(world.records()) for world in worlds] == [2, 2, 2]


@pytest.mark.parametrize("verb", [submit, clear])
def test_a_courier_touches_only_its_own_message_in_a_box(world, verb):
    agent = world.agent()
    staged = world.ok("type", "--stage", "agent", "another sender's")["id"]
    before = agent.received()
    with pytest.raises(Refused, match="no longer holds"):
        verb(context_of(world), "agent", message_id="0" * 12)
    assert agent.received() == before
    assert verb(context_of(world), "agent", message_id=staged).delivery == "confirmed"
