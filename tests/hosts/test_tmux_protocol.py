"""Looks go over tmux's own socket. They must give what the `tmux` program gives, and do no harm.

Run this on a release of tmux before it joins `protocol.KNOWN_RELEASES`.
"""

import os
import re
import signal
import socket
import sys
import threading

import pytest
from support.world import eventually

from surrogate.hosts.tmux import server as tmux_server


@pytest.fixture
def server(world):
    """Its socket and its pid. It has a session `s`."""
    world.shell("s")
    about = world.tmux("display-message", "-p", "#{socket_path} #{pid} #{version}").split()
    if not re.fullmatch(tmux_server.KNOWN_RELEASES, about[2]):
        pytest.skip("this release of tmux is asked through its program alone")
    return about[0], int(about[1])


def looks(world, code):
    """How a Client made each of its calls to tmux."""
    program = f"import os, surrogate; client = surrogate.Client()\n{code}"
    done = world.call(sys.executable, "-c", program, env={"SURROGATE_DEBUG": "1"})
    assert done.code == 0, done
    return done.out, re.findall(r"tmux [a-z, -]+: (asked|status)", done.err)


@pytest.mark.parametrize(
    "words",
    [
        ["list-panes", "-a", "-F", "#{pane_id}\t#{session_name}\té"],
        ["capture-pane", "-p", "-e", "-S", "-", "-t", "=s:"],
        ["display-message", "-p", "one", ";", "display-message", "-p", "two\\;"],
        ["display-message", "-p", "one", ";", "capture-pane", "-p", "-t", "%99"],
        ["display-message", "-p", ""],
        ["no-such-command"],
    ],
    ids=lambda words: words[0],
)
def test_an_answer_on_the_socket_is_that_of_the_program(world, server, words):
    world.ok("run", "s", r"for n in {1..1500}; do printf '\e[31m漢字 é\e[0m %060d\n' $n; done")
    done = world.call("tmux", "-u", *words)
    answer = tmux_server.ask_over_socket(server[0], words, 10)
    assert answer == (done.code, done.out, done.err) or (answer is None and done.code)


def test_a_look_is_no_attached_client_and_changes_no_size(world, server):
    seen = world.path / "hooks"
    for hook in ("client-attached", "client-session-changed", "client-resized"):
        world.tmux("set-hook", "-g", hook, f"run-shell 'echo {hook} >> {seen}'")
    facts = "#{session_attached} #{session_last_attached} #{pane_width} #{pane_height}"
    before = world.tmux("list-panes", "-a", "-F", facts)
    for _ in range(200):
        assert (
            tmux_server.ask_over_socket(server[0], ["list-panes", "-a", "-F", facts], 10).out
            == before
        )
        assert tmux_server.ask_over_socket(server[0], ["list-clients"], 10) == (0, "", "")
    assert not seen.exists()


def test_a_server_outlives_a_caller_that_leaves_at_any_byte(world, server):
    said = []

    def listen(listener):
        with listener.accept()[0] as link:
            said.append(link.recv(65536))

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := str(world.path / "listener"))
        listener.listen()
        (thread := threading.Thread(target=listen, args=[listener])).start()
        assert tmux_server.ask_over_socket(path, ["capture-pane", "-p", "-t", "=s:"], 10) is None
        thread.join()
    for length in range(len(said[0]) + 1):
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(server[0])
            link.sendall(said[0][:length])
    assert int(world.tmux("display-message", "-p", "#{pid}")) == server[1]


def test_a_stopped_server_is_silent_and_answers_again_later(world, server):
    os.kill(server[1], signal.SIGSTOP)
    try:
        with pytest.raises(TimeoutError):
            tmux_server.ask_over_socket(server[0], ["list-panes", "-a"], 0.2)
    finally:
        os.kill(server[1], signal.SIGCONT)
    assert tmux_server.ask_over_socket(server[0], ["list-sessions", "-F", "#S"], 10).out == "s\n"


def test_only_the_first_look_of_a_client_starts_tmux(world, server):
    _, ways = looks(world, "client.read('s'); client.read('s')")
    assert ways[0] == "status" and set(ways[1:]) == {"asked"}


def test_a_new_server_on_the_same_socket_must_say_what_it_is(world, server):
    again = f"tmux kill-server; while kill -0 {server[1]}; do sleep 0.01; done; tmux new -d -s t"
    out, ways = looks(
        world,
        f"client.list(); client.list(); os.system({again!r})\n"
        "print(*(row.session for row in client.list().sessions))",
    )
    assert out == "t\n" and ways.count("status") == 2


def test_a_script_in_the_place_of_tmux_gets_every_call(world, server):
    real = world.call("sh", "-c", "command -v tmux").out.strip()
    world.script("tmux", f'exec {real} "$@"')
    eventually(lambda: world.status("s") == "idle")
    assert set(looks(world, "client.read('s'); client.read('s')")[1]) == {"status"}
