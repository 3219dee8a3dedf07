"""A process is known again after the wall clock has stepped, as in a VM after sleep."""

import os
import sys
import time

import pytest
from support.served import Served, link_in

from surrogate.system import processes

# To a process on Linux, a step moves the present and every start that is counted from the boot.
_STEPPED = """
import time
from surrogate.frontends.entry import main
from surrogate.system import processes
now, started = time.time, processes.started
time.time, processes.started = lambda: now() + 3600, lambda pid: started(pid) + 3600
main()
"""
AFTER_STEP = (sys.executable, "-c", _STEPPED)


def test_follow_stays_with_a_job_from_before_the_step(host):
    gate = host.path / "go"
    script = f"echo first; until [ -e {gate} ]; do sleep 0.05; done; echo last"
    host.ok("new", "--name", "job", "--", "sh", "-c", script)
    follower = host.spawn(*AFTER_STEP, "log", "job", "--follow")
    assert follower.stdout.readline() == "first\n"
    (row,) = host.call(*AFTER_STEP, "--json", "log").json["journals"]
    assert not row["ended"]
    gate.touch()
    assert follower.communicate(timeout=30)[0] == "last\n"


def test_a_link_is_made_for_a_server_from_before_the_step(world):
    served = Served(world)
    assert link_in(world.person(*AFTER_STEP, "serve", "--link"))[0] == served.address


def test_a_session_out_of_reach_is_not_taken_for_lost(world):
    world.ok("new", "--name", "job", "--", "sleep", "600")
    elsewhere = {"TMUX_TMPDIR": str(world.home)}
    (recipe,) = world.state.glob("recipes/*.json")
    pruned = world.call(*AFTER_STEP, "--json", "prune-sessions", recipe.stem, env=elsewhere)
    assert pruned.error == "not-found" and recipe.exists()


def test_another_process_with_the_pid_is_told_apart():
    pid, now = os.getpid(), time.time()
    assert processes.still_runs(pid, 0, processes.identity(pid))
    assert not processes.still_runs(pid, now, processes.identity(os.getppid()))


@pytest.mark.linux_only(reason="elsewhere a step does not move a process's start")
def test_a_record_with_only_a_time_outlasts_a_step(monkeypatch):
    pid, now = os.getpid(), time.time
    started = processes.started(pid)
    monkeypatch.setattr(time, "time", lambda: now() + 3600)
    assert processes.still_runs(pid, started)
    assert not processes.still_runs(pid, started - 60)
