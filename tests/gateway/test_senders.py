"""Several senders at once, and senders that are killed."""

import fcntl
import os
import re
import signal
import sys

import pytest
from support.warm import Preloaded
from support.world import eventually

from surrogate.system import terminal

# Runs surrogate, and kills it just before the Nth time that it starts a process or writes a file.
KILLED = Preloaded("""
import os, sys
from surrogate.frontends.cli.main import main
left, me = int(sys.argv.pop(1)), os.getpid()
def hook(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if os.getpid() == me and (writes or event in ("subprocess.Popen", "os.rename")):
        left -= 1
        if not left:
            os.kill(me, 9)
sys.addaudithook(hook)
main()
""")


def test_eight_senders_each_arrive_whole_in_their_own_target(route):
    agents = [route.agent("one"), route.agent("two")]
    texts = [f"sender{n} " + f"{n}" * (n * 700) + " end" for n in range(8)]
    names = ["one"] * 6 + ["two"] * 2
    senders = [route.spawn("surrogate", "type", *call) for call in zip(names, texts, strict=True)]
    assert [sender.wait() for sender in senders] == [0] * 8
    for agent, expected in zip(agents, (texts[:6], texts[6:]), strict=True):
        bodies = [
            re.fullmatch(r"\[.*?\] (.*) \[/SURROGATE\]", text)[1] for text in agent.submitted()
        ]
        assert sorted(bodies) == expected
    assert route.surrogate("audit", "verify").code == 0


@pytest.mark.parametrize("size", [20, 9000])
def test_a_sender_killed_at_any_step_leaves_no_lock_and_no_unrecorded_keystroke(route, size):
    agent, killed = route.agent(), 0
    for step in range(1, 200, 1 if route.host == "tmux" else 2):
        text = f"step{step}-" + "x" * size
        if route.call(sys.executable, "-c", KILLED, str(step), "type", "agent", text).code == 0:
            break
        killed += 1
        # The next caller gets the lock, and finds the box empty or holding the whole message.
        eventually(lambda: route.surrogate("clear", "agent").code == 0)
    recorded = {record["id"] for record in route.records() if record["decision"] == "attempt"}
    typed = re.findall(r"id=(\w+)\] step\d+-(x*)(.{0,13})", agent.received().decode())
    assert killed >= 5 and len(typed) > 1
    assert all(id in recorded and (len(x), end) == (size, " [/SURROGATE]") for id, x, end in typed)
    assert all(text.count("step") == 1 for text in agent.submitted())
    assert route.surrogate("audit", "verify").code == 0
    assert route.ok("status")["count"] == 0


def test_a_sender_whose_group_is_killed_midway_leaves_a_whole_paste_and_the_lock(route, tools):
    agent, reached, go_on = route.agent(), route.path / "reached", route.path / "go-on"
    real = route.bin / f"{route.host}-working"
    if route.host == "zmx":
        (route.bin / "zmx").rename(real)
    pause = f"touch {reached}; until [ -e {go_on} ]; do sleep 0.05; done"
    route.script("tmux", f'case "$*" in *load-buffer*) {pause};; esac; exec {tools}/tmux "$@"')
    if route.host == "zmx":
        route.script("zmx", f'[ "$1" != send ] || {{ {pause}; }}; exec {real} "$@"')
    text = "x" * 9000
    with route.spawn("surrogate", "type", "agent", text, start_new_session=True) as sender:
        eventually(reached.exists, 60)
        os.killpg(sender.pid, signal.SIGKILL)
    with terminal.opened(route.terminal_of("agent")) as device:
        with pytest.raises(BlockingIOError):
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        go_on.touch()
        fcntl.flock(device, fcntl.LOCK_EX)
    eventually(lambda: f"{text} [/SURROGATE]".encode() in agent.received())
    assert route.ok("status")["count"] == 0


def test_text_left_without_its_enter_is_not_joined_by_the_next(world):
    target = world.recorder()
    slow = {"SURROGATE_TYPE_ENTER_DELAY_SECS": "60"}
    sender = world.spawn("surrogate", "type", "target", "first", env=slow)
    target.expect(b"first")
    sender.kill()
    assert world.refused("type", "target", "second") == "draft"
    world.ok("submit", "target")
    world.ok("type", "target", "second")
    target.expect(b"first\rsecond\r")


def killed_before_the_box_shows(world, agent, text):
    """The agent must be slow to draw a paste."""
    sender = world.spawn("surrogate", "type", "agent", text)
    eventually(lambda: b"[/SURROGATE]" in agent.received())
    sender.kill()
    sender.wait()


@pytest.mark.parametrize("words", [3, 140], ids=["short", "taller-than-the-box"])
def test_a_killed_senders_paste_is_not_joined_and_can_be_cleared(world, words):
    agent = world.agent("agent", "--paste-delay", "2")
    world.tmux("resize-window", "-t", "agent", "-x", "60", "-y", "30")
    killed_before_the_box_shows(world, agent, " ".join(f"w{n}" for n in range(words)))
    assert world.refused("type", "agent", "second") == "draft"
    world.ok("clear", "agent")
    world.ok("type", "agent", "third")
    assert [text.split()[3:-1] for text in agent.submitted()] == [["third"]]


@pytest.mark.slow
def test_a_killed_senders_paste_that_send_deletes_holds_nothing_up(world):
    agent = world.agent("agent", "--paste-delay", "2")
    killed_before_the_box_shows(world, agent, "first")
    eventually(lambda: "first" in world.screen("agent"))
    world.ok("send", "agent", "C-u")
    world.ok("type", "agent", "second")
    assert [text.split()[3:-1] for text in agent.submitted()] == [["second"]]


def test_a_persons_words_after_a_killed_senders_tall_paste_are_kept(world):
    agent = world.agent("agent", "--paste-delay", "2")
    world.tmux("resize-window", "-t", "agent", "-x", "60", "-y", "30")
    killed_before_the_box_shows(world, agent, " ".join(f"w{n}" for n in range(140)))
    world.tmux("send-keys", "-t", "agent", "-l", " mine")
    eventually(lambda: "mine" in world.screen("agent"))
    assert world.refused("clear", "agent") == world.refused("submit", "agent") == "draft"


def with_half_a_paste(world, *flags):
    agent = world.agent("agent", *flags)
    working = (world.bin / "zmx").rename(world.bin / "zmx-working")
    # The daemon takes the first piece of the paste, and no other.
    once = f'[ "$1" != send ] || mkdir {world.path}/sent || exit 1\nexec {working} "$@"'
    world.script("zmx", once)
    assert world.surrogate("type", "agent", "word " * 2000).code == 5
    working.rename(world.bin / "zmx")
    return agent


@pytest.mark.parametrize("flags", [(), ("--modal",)], ids=["box-stays", "modal"])
def test_half_a_paste_under_a_dialog_is_ended_before_an_answer(make_world, flags):
    world = make_world(host="zmx", zmx="0.7.0")
    agent = with_half_a_paste(world, *flags)
    agent.open_dialog()
    asked, before = world.ok("read", "agent")["dialog"]["id"], agent.received()
    assert world.refused("answer", "agent", "No", "--dialog", asked) == "draft"
    assert agent.received() == before
    asked = world.ok("clear", "agent")["dialog"]["id"]
    assert agent.harm() == []
    world.ok("answer", "agent", "No", "--dialog", asked)
    world.ok("type", "agent", "next")
    assert [event["event"] for event in agent.harm()] == ["decline"]
    assert [text.split()[3:-1] for text in agent.submitted()] == [["next"]]


def test_half_a_paste_is_not_joined_by_the_next_message(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    agent = with_half_a_paste(world)
    assert world.refused("type", "agent", "second") == "draft"
    assert world.refused("send", "agent", "/model", "Enter") == "draft"
    world.ok("clear", "agent")
    world.ok("type", "agent", "third")
    assert [text.split()[3:-1] for text in agent.submitted()] == [["third"]]
