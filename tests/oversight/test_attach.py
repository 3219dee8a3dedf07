import sys

import pytest
from support.world import REAL_ZMX, SUPPORT, Recorder, eventually

# The stand-in for zmx cannot move a client, so like zmx 0.4 it makes `attach` nest.
ZMX = ["0.7.0", *REAL_ZMX]


def enter(world, shell):
    person = world.person("surrogate", "attach", shell)
    person.sees("bash")
    return person


def expect_keys_to_reach(person, target):
    person.sees("recording")
    person.press("hello")
    target.expect(b"hello")


@pytest.mark.parametrize("zmx_build", ZMX)
@pytest.mark.parametrize("there", ["tmux", "zmx"])
@pytest.mark.parametrize("here", ["outside", "tmux", "zmx"])
def test_the_persons_keys_reach_the_session(make_world, here, there, zmx_build):
    world = make_world(host=here, zmx=zmx_build)
    target = world.recorder(host=there)
    if here == "outside":
        person = world.person("surrogate", "attach", "target")
    else:
        person = enter(world, world.shell())
        person.press("surrogate attach target\r")
    expect_keys_to_reach(person, target)


@pytest.mark.parametrize("inside", [False, True])
def test_it_goes_to_the_named_pane_of_another_window(world, inside):
    world.start("work", "sleep", "600")
    target = Recorder(world, "work:1.1", world.path / "pane.bytes")
    world.tmux("new-window", "-d", "-t", "work:1", "sleep 600")
    recorder = (sys.executable, str(SUPPORT / "recorder.py"), str(target.file))
    world.tmux("split-window", "-d", "-t", "work:1", *recorder)
    if inside:
        person = world.attach(world.shell())
        person.press("surrogate attach work:1.1\r")
    else:
        person = world.person("surrogate", "attach", "work:1.1")
    expect_keys_to_reach(person, target)


def test_only_the_callers_tmux_client_moves_even_from_zmx_inside_it(make_world):
    world = make_world(zmx="0.7.0")
    target = world.recorder()
    world.shell("inner", host="zmx")
    world.start("outer", "zmx", "attach", "inner")
    person = world.attach("outer")
    world.attach(world.shell("bystander"))
    person.sees("bash")
    person.press("surrogate attach target\r")
    expect_keys_to_reach(person, target)
    shown = world.tmux("list-clients", "-F", "#{session_name}").split()
    assert sorted(shown) == ["bystander", "target"]


@pytest.mark.each_host
def test_detaching_ends_it_and_leaves_the_session(host):
    host.recorder()
    person = host.person("surrogate", "attach", "target", env={"ZMX_SESSION": "target"})
    person.sees("recording")
    host.detach(person)
    assert person.process.wait(30) == 0
    assert "recording" in host.screen("target")


@pytest.mark.each_host
def test_the_callers_own_session_is_not_nested_in_itself(host):
    person = enter(host, host.shell())
    person.press("surrogate attach shell\r")
    assert eventually(lambda: "you are already in" in host.screen("shell"))


def test_it_needs_a_terminal(host):
    host.recorder()
    assert host.refused("attach", "target") == "needs-person"


def test_an_agent_with_a_terminal_cannot_attach(world):
    world.recorder()
    agent = world.script("codex", "surrogate attach target; sleep 60")
    world.person(str(agent)).sees("comes from an agent")
    assert world.tmux("list-clients") == ""
