"""A session that is reported as ended has no program left, but for those detached on purpose."""

import os
import shlex
import signal
import sys

import pytest
from support.world import SHELLS, eventually, relayed

from surrogate import system
from surrogate.hosts import hangup
from surrogate.model.errors import Failed
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import processes

# Like gunicorn, it survives SIGHUP and holds a resource. A second copy fails at the lock.
_SERVER = """
import fcntl, os, signal, sys, time
def stop(*_):
    time.sleep(0.7)  # This is longer than zmx waits before its own SIGKILL.
    print("stopped", file=log, flush=True)
    os._exit(0)
signal.signal(signal.SIGHUP, lambda *_: None)
signal.signal(signal.SIGTERM, signal.SIG_IGN if sys.argv[2:] else stop)
fcntl.flock(log := open(sys.argv[1], "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)
print(os.getpid(), file=log, flush=True)
time.sleep(600)
"""


class Server:
    def __init__(self, world, *flags):
        self.file = world.path / "server.log"
        self.file.touch()
        self.argv = [str(world.script("server", _SERVER, sys.executable)), str(self.file), *flags]

    def said(self):
        return self.file.read_text().split()

    def pid(self, copy=0):
        return int(eventually(lambda: [*filter(str.isdigit, self.said())][copy:])[0])


@pytest.mark.parametrize("how", ["new", "person", "shell", "relay"])
def test_a_program_that_survives_the_hangup_is_stopped(host, how):
    server = Server(host)
    if how == "new":
        host.ok("new", "--name", "job", "--", *server.argv)
    elif how == "person":
        host.start("job", *server.argv)
    else:
        host.start("job", *(relayed(*SHELLS["bash"]) if how == "relay" else SHELLS["bash"]))
        eventually(lambda: host.status("job") == "idle")
        host.ok("type", "job", shlex.join(server.argv))
    pid = server.pid()
    assert not host.ok("prune-sessions", "job").get("warnings")
    assert not processes.get(pid) and host.ok("list")["count"] == 0
    if host.host == "tmux" or system.HAS_PROC:  # Elsewhere zmx's SIGKILL comes first.
        assert server.said() == [str(pid), "stopped"]


@pytest.mark.slow
def test_a_restart_kills_a_program_that_ignores_sigterm_too(host):
    server = Server(host, "deaf")
    host.ok("new", "--name", "job", "--", *server.argv)
    first = server.pid()
    host.ok("restart", "--force", "job")
    assert not processes.get(first) and processes.get(server.pid(1))


def sleepers(world):
    return sorted(p.cmdline()[1] for p in world.running(lambda argv: argv[:1] == ["sleep"]))


def test_what_was_detached_on_purpose_is_left_and_named(host):
    host.shell()
    host.ok("type", "shell", "nohup sleep 601 & sleep 602 & disown; (trap '' HUP; sleep 603)")
    eventually(lambda: sleepers(host) == ["601", "602", "603"])
    (warning,) = host.ok("prune-sessions", "shell")["warnings"]
    assert sleepers(host) == ["601", "602"] and warning.count("sleep (pid") == 2


@pytest.mark.linux_only(reason="only /proc tells which signals a process ignores")
def test_a_scripts_nohup_is_left_though_it_shares_the_jobs_group(world):
    script = "nohup sleep 601 & trap '' HUP INT; sleep 602"
    world.ok("new", "--name", "job", "--", "sh", "-c", script)
    eventually(lambda: sleepers(world) == ["601", "602"])
    world.ok("prune-sessions", "job")
    assert sleepers(world) == ["601"]


def test_a_process_that_no_signal_ends_is_an_error(world, monkeypatch):
    world.start("job", "sleep", "600")
    world.runs("job", "sleep")
    pid = world.pid_of("job")
    session = Session(Settings({}, world.home, None), "tmux", "job", "%0", "key", pid=pid)
    job = hangup.Job(session, pid, relay=0)

    def kill(*_):
        raise PermissionError  # It is another user's, as after sudo.

    with monkeypatch.context() as patch, pytest.raises(Failed, match=rf"sleep \(pid {pid}\)") as e:
        patch.setattr(os, "kill", kill)
        for name in ("AFTER_HUP", "AFTER_TERM", "AFTER_KILL"):
            patch.setattr(hangup, name, 0)
        job.end()
    assert e.value.code == "survived" and "sleep 600" in world.follow(*e.value.next)


@pytest.mark.slow
def test_a_program_that_has_outlived_its_host_is_not_called_gone(world):
    server = Server(world)
    world.ok("new", "--name", "job", "--", *server.argv)
    pid = server.pid()
    world.tmux("kill-server")
    eventually(lambda: world.ok("list")["count"] == 0)
    for verb in ("restart", "prune-sessions"):
        assert world.surrogate("--json", verb, "job").error == "survived"
    os.kill(pid, signal.SIGKILL)
    assert world.ok("prune-sessions", "job")["count"] == 1
