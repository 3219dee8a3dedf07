"""The holder leaves word of an exit that nobody saw, and none of a death with the host."""

import time

import psutil
import pytest
from support.histories import history_of
from support.world import eventually

pytestmark = pytest.mark.slow


def end_of(world, name):
    eventually(lambda: world.ok("who", "--lost") and "gone" in history_of(world, name)["runs"][0])
    return history_of(world, name)["runs"][0]["end"]


def test_a_program_that_exited_unseen_before_its_host_died_is_not_lost(host):
    go = host.path / "go"
    host.ok(
        "new", "--name", "job", "--", "sh", "-c", f"until [ -e {go} ]; do sleep .05; done; exit 3"
    )
    holder, before = (
        psutil.Process(history_of(host, "job")["runs"][0]["session"]["pid"]),
        time.time(),
    )
    go.touch()
    eventually(lambda: "-exit-3" in " ".join(holder.cmdline()))
    after = time.time()
    host.end("job")
    end = end_of(host, "job")
    assert (end["how"], end["exit_code"], end["is_exact"]) == ("exited", 3, True)
    assert before - 0.05 <= end["at"] <= after  # A file's time comes from a coarser clock.
    assert not [*host.state.glob("sessions/*.exit*")]


def test_one_that_exits_cleanly_at_the_hang_up_is_lost(host):
    host.ok("new", "--name", "job", "--", "sh", "-c", "trap 'exit 0' HUP; echo up; read line")
    host.end("job")
    assert end_of(host, "job")["how"] == "lost"


@pytest.mark.parametrize("outlives", [False, True])
def test_a_signal_counts_as_an_exit_only_if_the_holder_outlives_it(world, outlives):
    world.ok("new", "--name", "job", "--", "sleep", "600")
    program = world.program_of("job")
    holder = program.parent()
    if outlives:
        program.terminate()
        eventually(lambda: [*world.state.glob("sessions/*.exit")])
    else:  # As in a shutdown that comes to the program first.
        program.terminate()
        eventually(lambda: [*world.state.glob("sessions/*.exit*")])
        holder.kill()
        if [*world.state.glob("sessions/*.exit")]:
            pytest.skip("this machine is so busy that the holder has outlived it")
    world.call("tmux", "kill-server")
    end = end_of(world, "job")
    assert (end["how"], end["exit_code"]) == (("exited", 143) if outlives else ("lost", None))
