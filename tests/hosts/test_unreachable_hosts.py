"""A host that cannot be asked is never taken for one with no sessions."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.world import eventually

from surrogate import hosts, system
from surrogate.hosts import backoff
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.system import processes

# A tmux of a later release, whose server the one on PATH cannot talk to: 3.6 or later for 3.3.
LATER_TMUX = os.environ.get("SURROGATE_TEST_LATER_TMUX")
CALLS = ["list", "who", "who --needs-person", "live", "find x", "stale", "read target"]
CALLS += ["type target lost", "new", "restart target", "prune-sessions target", "sweep --yes"]


def assert_each_call_says(world, *words, calls=CALLS):
    for call in calls:
        done = world.surrogate("--json", *call.split())
        assert (done.code, done.error) == (1, "unresponsive"), done
        assert all(word in done.json["error"]["message"] for word in words), done


def assert_doctor_says(world, *words):
    done = world.surrogate("--json", "doctor")
    check = next(check for check in done.json["checks"] if check["name"] == "tmux")
    assert done.code and check["status"] == "fail", done
    assert all(word in check["detail"] for word in words), check


def socket_of(world):
    if world.host == "zmx":
        return world.path / "zmx/target"
    return world.path / f"tmux-{os.getuid()}/default"


def test_a_client_of_another_release_is_named_with_its_server(world):
    target, release = world.recorder("target", "echo"), world.tmux("-V").strip()
    # A 3.3 client says no more than this to a 3.6 server.
    lost = "echo server exited unexpectedly >&2; exit 1"
    older = world.script("tmux", f'case "$*" in *-V) echo tmux 3.2-old;; *) {lost};; esac')
    assert_each_call_says(world, release, "tmux 3.2-old", str(older))
    assert_doctor_says(world, release, "tmux 3.2-old")
    older.unlink()
    target.expect_nothing()


@pytest.mark.skipif(not LATER_TMUX, reason="there is no second tmux")
def test_the_real_pair_is_named_and_the_advice_works(world):
    later = world.bin / "tmux"
    later.symlink_to(LATER_TMUX)
    target, its = world.recorder("target", "echo"), world.tmux("-V").strip()
    later.unlink()
    words = its, world.tmux("-V").strip(), f"put {Path(LATER_TMUX).parent} first on PATH"
    assert_each_call_says(world, *words)
    assert_doctor_says(world, *words)
    world.env["PATH"] = f"{Path(LATER_TMUX).parent}:{world.env['PATH']}"
    target.expect_nothing()


def test_a_server_whose_socket_was_deleted_is_named_with_the_cure(world):
    target, server = world.recorder("target", "echo"), world.program_of("target").parent()
    socket_of(world).unlink()
    assert_each_call_says(world, f"kill -USR1 {server.pid}", calls=["new"])
    server.send_signal(signal.SIGUSR1)
    eventually(socket_of(world).exists)
    target.expect_nothing()


def test_a_host_that_is_not_on_the_callers_path_is_not_empty(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.recorder()
    (world.bin / "zmx").unlink()
    assert_each_call_says(world, "zmx", "PATH", calls=["who --needs-person", "type target lost"])


def test_nobody_is_said_to_be_needed_only_if_every_host_has_answered(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.shell()
    world.shell("pane", host="tmux")
    world.script("tmux", "echo protocol version mismatch >&2; exit 1")
    assert_each_call_says(world, "tmux", calls=["who --needs-person"])


def test_a_daemon_that_zmx_leaves_out_is_unresponsive(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.recorder()
    (world.bin / "zmx").rename(world.bin / "zmx-working")
    world.script("zmx", '[ "$1" = list ] && echo a form of a later day || exec zmx-working "$@"')
    (row,) = world.ok("list")["sessions"]
    assert (row["session"], row["status"]) == ("target", "unknown")
    assert world.surrogate("--json", "type", "target", "lost").error == "unresponsive"


@contextmanager
def refusing_as_on_macos(world, monkeypatch):
    """The host's socket refuses while its process lives, as on macOS once its queue is full."""
    monkeypatch.setattr(system, "REFUSES_WHEN_FULL", True)
    path = socket_of(world)
    path.rename(kept := path.parent.parent / "kept")
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.bind(str(path))
    try:
        yield path
    finally:
        kept.rename(path)


def listed(settings):
    """Each session with whether it answers, or else the code of the error."""
    try:
        return [(session.name, session.responsive) for session in hosts.sessions(settings)]
    except Error as failure:
        return failure.code


def test_a_refusal_is_believed_only_once_the_process_has_gone(host, monkeypatch):
    host.recorder()
    settings, server = Settings(host.env, host.home, "/"), host.program_of("target").parent()
    monkeypatch.setattr(backoff, "LONGEST_INTERVAL", 0)
    with refusing_as_on_macos(host, monkeypatch) as path:
        backoff.note(settings, str(path), answered=False)  # It hung before its queue filled.
        assert listed(settings) == ([("target", False)] if host.host == "zmx" else "unresponsive")
        assert path.exists()
        server.kill()
        eventually(lambda: not processes.get(server.pid))
        eventually(lambda: listed(settings) == [])


def test_a_silent_host_is_asked_less_and_less_often(host, monkeypatch):
    host.recorder()
    settings, path = Settings(host.env, host.home, "/"), str(socket_of(host))
    (session,) = hosts.sessions(settings)
    monkeypatch.setattr(system, "REFUSES_WHEN_FULL", True)
    clock, asked = [0.0], 0
    monkeypatch.setattr(backoff, "time", type("Clock", (), {"time": lambda: clock[0]}))
    for clock[0] in range(600):
        if not backoff.is_left_alone(settings, path):
            backoff.note(settings, path, answered=False)
            asked += 1
    assert asked < 20

    # It is healthy, so a call that had connected would have got an answer.
    assert listed(settings) == ([("target", False)] if host.host == "zmx" else "unresponsive")
    with pytest.raises(Error, match="not answer"):
        hosts.of(session).screen(session)
    clock[0] += backoff.LONGEST_INTERVAL
    assert listed(settings) == [("target", True)] and not backoff.is_on_record(settings, path)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["attach", "--labels", "a=b c=d", "work", "bash"], "work"),
        (["a", "--labels=a=b", "--labels", "attach", "--labels=", "work"], "work"),
        (["attach", "work", "--labels", "a=b"], "work"),
        (["attach", "--labels", "a=b"], None),
    ],
)
def test_labels_do_not_hide_the_session_that_a_client_is_in(tmp_path, words, name):
    (tmp_path / "zmx").write_text("print(flush=True); input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / "zmx", *words], env={}, **pipes) as client:
        client.stdout.readline()
        found = zmx_cli.attached_to(processes.get(client.pid))
        client.communicate(b"\n")
    assert found == name
