"""A hung tmux or zmx costs a bounded wait and a clear error. The hang is a real SIGSTOP.

No test reads a clock: a wait without end runs into the timeout of `World.call` or `eventually`.
"""

import fcntl
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import psutil
import pytest
from support.world import eventually

from surrogate.model.errors import Changed, Error, NotSent
from surrogate.system import processes, programs, terminal


@contextmanager
def stopped(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def server_of(world, name):
    """The tmux server, or the zmx daemon."""
    return world.program_of(name).parent()


def together(world, *commands):
    """Each command waits out a timeout, so they run side by side."""
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda words: world.surrogate("--json", *words), commands))


def assert_unresponsive(done, code=1):
    assert (done.code, done.error) == (code, "unresponsive"), done
    assert "not answer" in done.json["error"]["message"], done
    assert done.json.get("delivery", "none") == "none", done


def stop_at(world, tools, word, server, after=False):
    """Stop the server just as the host's command is first run with this word, or just after."""
    real = world.bin / f"{world.host}-working"
    if world.host == "zmx":
        (world.bin / "zmx").rename(real)
    else:
        real.symlink_to(tools / "tmux")
    mark = world.path / "stopped"
    stop = f"mkdir {mark} 2>/dev/null && kill -STOP {server.pid}"
    stop, run = f'case " $* " in *" {word} "*) {stop};; esac', f'{real} "$@"'
    world.script(world.host, f"{run} || exit\n{stop}" if after else f"{stop}\nexec {run}")
    return mark


def is_unlocked(path):
    with terminal.opened(path) as device, suppress(BlockingIOError):
        fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@pytest.mark.slow
def test_every_verb_gives_up_on_a_hung_host_and_nothing_happens_when_it_wakes(route):
    target = route.recorder("target", "echo")
    with stopped(server_of(route, "target")):
        listing, run, *others = together(
            route,
            ["list"],
            ["run", "target", "true"],
            ["read", "target"],
            ["type", "target", "lost"],
            ["send", "target", "Enter"],
            ["wait", "target", "never"],
            ["prune-sessions", "target"],
        )
    assert "unresponsive" in listing.out or "does not answer" in listing.out
    assert_unresponsive(run, 125)
    for done in others:
        assert_unresponsive(done)
    target.expect_nothing()


@pytest.mark.slow
def test_new_on_a_hung_tmux_starts_nothing_when_it_wakes(world):
    world.recorder()
    with stopped(server_of(world, "target")):
        assert_unresponsive(world.surrogate("--json", "new", "--name", "late"))
    assert world.surrogate("list", "--bare").out == "target\n"


@pytest.mark.slow
def test_new_works_beside_a_hung_daemon_and_leaves_it_its_name(zmx):
    target = zmx.recorder("target", "echo")
    with stopped(server_of(zmx, "target")):
        assert zmx.surrogate("--json", "new", "--name", "target").error == "name-taken"
        assert zmx.ok("new", "--name", "other", "--", "cat")["session"] == "other"
    target.expect_nothing()


@pytest.mark.slow
def test_a_wait_whose_host_hangs_midway_ends_and_claims_no_state(host, tools):
    host.recorder()
    server = server_of(host, "target")
    stop_at(host, tools, "list" if host.host == "zmx" else "list-panes", server, after=True)
    done = host.surrogate("--json", "wait", "target", "--timeout", "1")
    assert (done.code, done.json["status"]) == (3, "unknown"), done


@pytest.mark.slow
def test_a_hang_just_before_the_write_types_nothing_late(host, tools):
    target = host.recorder("target", "echo")
    path, server = host.terminal_of("target"), server_of(host, "target")
    stop_at(host, tools, "send" if host.host == "zmx" else "load-buffer", server)
    done = host.surrogate("--json", "type", "target", "lost")
    # zmx says that it sent nothing. A tmux client that is cut off cannot say how far it got.
    expected = (1, "none") if host.host == "zmx" else (5, "unconfirmed")
    assert (done.code, done.json["delivery"]) == expected, done
    assert is_unlocked(path)
    server.resume()
    if host.host == "tmux":
        host.ok("send", "target", "C-u")
        target.expect(b"\x15")
    else:
        target.expect_nothing()


@pytest.mark.slow
def test_a_sender_killed_during_a_hang_leaves_no_lock_and_no_late_paste(world, tools):
    target = world.recorder("target", "echo")
    path, server = world.terminal_of("target"), server_of(world, "target")
    mark = stop_at(world, tools, "load-buffer", server)
    with world.spawn("surrogate", "type", "target", "lost") as sender:
        eventually(mark.exists, 60)
        sender.kill()
    eventually(lambda: is_unlocked(path), 60)
    server.resume()
    world.ok("send", "target", "C-u")
    target.expect(b"\x15")


def test_a_daemon_that_hangs_as_the_bridge_opens_gets_nothing_late(make_world, tools):
    world = make_world(host="zmx", zmx="main", route="bridge")
    target, daemon = world.recorder("target", "echo"), server_of(world, "target")
    stop_at(world, tools, "attach", daemon)
    assert_unresponsive(world.surrogate("--json", "type", "target", "lost"))
    daemon.resume()
    assert world.ok("status")["count"] == 0
    target.expect_nothing()


def test_a_write_to_an_old_daemon_that_hangs_is_not_reported_as_sent(make_world, tools):
    world = make_world(host="zmx", zmx="0.4.1")
    world.recorder("target", "echo")
    world.ok("bridge", "target")
    stop = f'case "$*" in *load-buffer*) kill -STOP {server_of(world, "target").pid};; esac'
    world.script("tmux", f'{stop}\nexec {tools}/tmux "$@"')
    done = world.surrogate("--json", "send", "target", "x")
    assert (done.code, done.json["delivery"]) == (5, "unconfirmed"), done


@pytest.mark.slow
def test_a_hung_bridge_server_hides_no_session(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.recorder("bridged")
    target = world.recorder("target", "echo")
    world.ok("bridge", "bridged")
    (server,) = [p for p in world.processes() if p.name().startswith("tmux")]
    with stopped(server):
        world.ok("type", "target", "hello")
    target.expect(b"hello\r")


@pytest.mark.slow
def test_a_pane_of_a_hung_tmux_is_not_said_to_be_missing(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    world.recorder("other")
    world.recorder("pane", host="tmux")
    with stopped(server_of(world, "pane")):
        assert_unresponsive(world.surrogate("--json", "type", "pane", "lost"))


def test_a_timeout_holds_while_a_stranger_keeps_the_output_open(tmp_path):
    file = tmp_path / "pid"
    stray = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid"
    try:
        with pytest.raises(Error, match="did not answer"):
            code = f"{stray}, file=open({str(file)!r}, 'w'), flush=True)"
            programs.run([sys.executable, "-c", code], env={}, timeout=3)
    finally:
        os.kill(int(file.read_text()), signal.SIGKILL)


def test_an_interrupted_caller_neither_waits_for_nor_leaves_a_stuck_program(world):
    world.recorder()
    with stopped(server_of(world, "target")):
        with world.spawn("surrogate", "list", stderr=subprocess.DEVNULL) as caller:
            sender = psutil.Process(caller.pid)
            (client,) = eventually(
                lambda: [p for p in sender.children() if p.name().startswith("tmux")]
            )
            caller.send_signal(signal.SIGINT)
        eventually(lambda: not processes.get(client.pid))


class Work:
    """Work for `to_the_end`, as source, since its process cannot import this file."""

    def __init__(self, source):
        self.source = f"lambda confirm: ({source})"

    def __reduce__(self):
        return eval, (self.source.replace("os.", "__import__('os')."), {})


HANG = "os.read(os.pipe()[0], 1)"


@pytest.mark.parametrize("source", [HANG, f"os.kill(os.getpid(), {signal.SIGSTOP:d})"])
def test_a_writer_that_is_stuck_is_ended(source):
    before = psutil.Process().children()
    with pytest.raises(Error) as caught:
        programs.to_the_end(Work(source), lambda: None, (), timeout=1)
    assert caught.value.code == "unresponsive"
    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.slow
def test_a_stuck_writer_ends_even_after_its_caller_was_killed(world):
    note, lock = world.path / "writer", world.path / "lock"
    work = Work(f"print(os.getpid(), file=open('{note}', 'w'), flush=True), confirm(), {HANG}")
    code = f"""
import fcntl, os
from {programs.__name__} import to_the_end
class Work:
    __reduce__ = lambda self: (eval, {work.__reduce__()[1]!r})
fcntl.flock(lock := os.open("{lock}", os.O_CREAT), fcntl.LOCK_EX)
to_the_end(Work(), lambda: None, [lock], 5)
"""
    with world.spawn(sys.executable, "-c", code) as caller:
        writer = int(eventually(lambda: note.exists() and note.read_text()))
        os.kill(writer, signal.SIGSTOP)
        caller.kill()
    assert not is_unlocked(lock) or not processes.get(writer)
    eventually(lambda: not processes.get(writer) and is_unlocked(lock), 60)


def test_a_writer_types_nothing_unless_its_caller_confirms(tmp_path):
    def refuse():
        raise Changed

    typed = tmp_path / "typed"
    write = partial(programs.to_the_end, Work(f"confirm(), os.mkdir('{typed}')"), locks=())
    with pytest.raises(Changed):
        write(refuse)
    assert not typed.exists()
    write(lambda: None)
    assert typed.exists()


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_writer_that_dies_is_known_to_have_sent_nothing_only_before_its_confirmation(confirmed):
    with pytest.raises(Error, match="ended early") as caught:
        work = Work(f"{confirmed} and confirm(), os._exit(1)")
        programs.to_the_end(work, lambda: None, ())
    assert isinstance(caught.value, NotSent) != confirmed


@pytest.mark.parametrize("lock", [3, 4, 20])
def test_a_program_that_must_finish_gets_its_input_and_lock_and_leaves_no_process(world, lock):
    code = f"""
import os, sys
from {programs.__name__} import run
os.dup2(os.open("/", os.O_RDONLY), {lock})
check = "import os; os.fstat({lock}); print(os.getpgid(0), input()); exit(7)"
done = run([sys.executable, "-c", check], env={{}}, input=b"$(a)", finishes=True, inherit=[{lock}])
print(done.status, done.out.strip(), repr(done.err))
"""
    status, group, *printed = world.call(sys.executable, "-c", code).out.split()
    assert (status, printed) == ("7", ["$(a)", "''"])
    with pytest.raises(ProcessLookupError):
        os.killpg(int(group), 0)
