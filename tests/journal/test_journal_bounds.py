"""What a journal loses, it says: limits, a full disk, a writer that is killed or cut off."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support.world import SHELLS, eventually

from surrogate.journal import catalog, files
from surrogate.model.settings import Settings

DAY = 24 * 3600


def journaled_shell(world):
    world.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    world.ok("run", "shell", "echo before")
    [writer] = world.writers()
    return writer


def print_past_a_stopped_writer(world, command):
    writer = journaled_shell(world)
    writer.send_signal(signal.SIGSTOP)
    world.press("shell", f"{command}; touch done\r")
    eventually((world.home / "done").exists, 60)
    writer.send_signal(signal.SIGCONT)


def said(result):
    return " ".join(result.get("warnings", []))


@pytest.mark.each_host
def test_a_killed_writer_costs_a_gap_and_the_next_run_starts_another(host):
    writer = journaled_shell(host)
    writer.kill()
    eventually(lambda: "the writer was killed" in said(host.ok("log", "shell")))
    assert host.ok("type", "--wait", "shell", "echo during$((1+1))")["output"] == "during2"
    assert host.ok("run", "shell", "echo after")["output"] == "after"
    host.ok("type", "--wait", "shell", "echo typed")
    found = host.ok("log", "shell", "--grep", "^(before|during2|after|typed)$|not kept")
    kept = [line.partition(":")[2] for line in found["text"].split("\n")]
    assert kept == [
        "before",
        "[… any output here not kept: the writer was killed …]",
        "after",
        "typed",
    ]
    assert "killed" in said(found)


def test_a_writer_killed_in_mid_command_leaves_the_end_to_the_scrollback(host):
    writer = journaled_shell(host)
    command = "echo one; until test -e go; do sleep 0.05; done; echo two"
    assert host.surrogate("run", "-t", "0", "shell", command).code == 124
    writer.kill()
    (host.home / "go").touch()
    assert host.ok("wait", "shell", "^two")["line"] == "two"
    assert host.ok("wait", "shell")["output"] == "one\ntwo"


def test_a_stopped_writer_does_not_hold_up_the_program(host):
    print_past_a_stopped_writer(host, "yes $(printf %090d 0) | head -n 4000")
    eventually(lambda: host.ok("log", "shell", "--grep", "^0{90}$")["matches"] == 4000)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_costs_a_gap_and_not_the_session(host):
    writer = journaled_shell(host)
    subprocess.run(["prlimit", f"--pid={writer.pid}", "--fsize=4096:"], check=True)
    assert host.ok("run", "shell", "seq 3000")["output"].endswith("\n3000")
    full = host.ok("log", "shell")
    assert full["dropped_lines"] > 1000 and "could not be written" in said(full)
    subprocess.run(["prlimit", f"--pid={writer.pid}", "--fsize=unlimited:"], check=True)
    assert host.ok("run", "shell", "echo after")["output"] == "after"
    found = host.ok("log", "shell", "--all")
    kept = sum(line.isdigit() for line in found["text"].split("\n"))
    assert kept + found["dropped_lines"] == 3000 and "File too large" in said(found)
    assert "\nafter\n" in found["text"] and host.writers() == [writer]


def test_a_pipe_that_takes_the_writers_place_is_reported_also_after_the_end(world):
    journaled_shell(world)
    world.tmux("pipe-pane", "-t", "shell", "cat >/dev/null")
    eventually(lambda: not world.writers())
    world.end("shell")
    assert "pipe-pane" in said(world.ok("log", "shell"))


def test_after_zmx_detach_the_writer_goes_on(host):
    if host.host != "zmx":
        pytest.skip("only zmx detaches all its clients")
    writer = journaled_shell(host)
    host.call("zmx", "detach", env={"ZMX_SESSION": "shell"})
    eventually(
        lambda: (
            host.ok("type", "--wait", "shell", "echo a")
            and "detach" in said(host.ok("log", "shell"))
        )
    )
    assert host.ok("run", "shell", "echo after")["output"] == "after"
    assert host.writers() == [writer] and not host.ok("list")["sessions"][0]["attached"]


def test_a_late_writer_does_not_follow_its_name_to_a_restart(host):
    host.ok("new", "--host", host.host, "--name", "shell")
    host.ok("run", "shell", "true")
    (old,) = host.writers()
    old.suspend()
    host.ok("restart", "--force", "shell")
    old.resume()
    eventually(lambda: old not in host.writers())
    assert not host.ok("active")["count"]


@pytest.mark.slow
def test_the_cap_keeps_the_end_and_says_what_it_dropped(world):
    journaled_shell(world)
    ran = world.ok("run", "-t", "80", "shell", "seq -f %0110.0f 640000")
    found = world.ok("log", "shell", "--cmd", "last")
    assert ran["start_lost"] and ran["output"].endswith("0640000") and "64 MiB" in said(found)
    assert int(found["text"][:110]) == found["dropped_lines"] + 1
    kept = sum(file.stat().st_size for file in world.journal_of("shell").glob("*.txt"))
    assert 62 * files.MIB < kept <= 64 * files.MIB


@pytest.mark.slow
def test_a_burst_after_a_stall_loses_nothing(world):
    print_past_a_stopped_writer(world, "seq -f %0110.0f 170000")
    eventually(lambda: world.ok("log", "shell", "--grep", "0170000$")["matches"])
    assert world.ok("log", "shell", "--grep", "^[0-9]{110}$")["matches"] == 170_000


@pytest.mark.slow
def test_a_writer_that_cannot_keep_up_drops_output_and_says_how_much(world):
    slow_start = r"yes a | head -n 5000000 | tr '\n' '\b'; echo"
    # The 22 MB reach the writer before it has drawn the slow start.
    print_past_a_stopped_writer(world, f"{slow_start}; seq -f %0110.0f 200000")
    eventually(lambda: world.ok("log", "shell", "--grep", "0200000$")["matches"])
    found = world.ok("log", "shell", "--grep", "^[0-9]{110}$", "-n", "1")
    assert "faster than it could be drawn" in said(found)
    assert 200_000 <= found["matches"] + found["dropped_lines"] <= 200_003


def test_a_huge_line_costs_its_middle(world):
    journaled_shell(world)
    ran = world.ok("run", "shell", "printf start; head -c 5000000 /dev/zero | tr '\\0' x; echo end")
    assert ran["output"].startswith("startx") and ran["output"].endswith("xend")
    assert "lost its middle" in said(ran) and "characters left out" in world.follow(*ran["next"])


def ended_journal(world, name, days):
    world.ok("new", "--wait", "--name", name, "--", "echo", name)
    world.ok("prune-sessions", name)
    eventually(lambda: not world.writers())
    return aged(world.journal_of(name), days)


def aged(folder, days):
    for path in (folder, *folder.iterdir()):
        os.utime(path, (time.time() - days * DAY,) * 2)
    return folder


def names(world):
    return [row["session"] for row in world.ok("log")["journals"]]


def test_a_journal_goes_a_week_after_its_session(host):
    host.shell("alive")
    host.ok("run", "alive", "true")
    young, old = ended_journal(host, "young", 6), ended_journal(host, "old", 0)
    aged(host.journal_of("alive"), 30), aged(young, 6), aged(old, 8)
    assert names(host) == ["young", "alive"]


def test_a_new_journal_checks_only_a_few_of_the_others(tmp_path):
    settings = Settings({}, tmp_path, None)
    for number in range(100):
        (folder := settings.journals_dir / f"tmux-1-{number}-0").mkdir(parents=True)
        aged(folder, 8)
    left = []
    for _ in range(3):
        catalog.expire(settings, most=40)
        left.append(len(os.listdir(settings.journals_dir)))
    assert left == [60, 20, 0]


@pytest.mark.slow
def test_past_a_gibibyte_the_oldest_go_first(world):
    for name, days in (("oldest", 3), ("older", 2), ("newest", 1)):
        folder = ended_journal(world, name, days)
    world.ok("new", "--name", "writing")
    for days, name in enumerate(("newest", "older", "oldest", "writing"), 1):
        folder = next(
            f
            for f in world.state.glob("journals/*")
            if f'"{name}"' in (f / "about.json").read_text()
        )
        with (folder / "sparse").open("w") as file:
            file.truncate(400 * files.MIB)
        aged(folder, days)
    assert names(world) == ["writing", "newest"]


def test_deleting_ends_the_writer_and_is_logged(host):
    journaled_shell(host)
    cursor = host.ok("log", "shell")["cursor"]
    deleted = host.ok("log", "--delete", "shell")
    assert not names(host) and not list(host.state.glob("journals/*"))
    assert host.ok("audit", "show", deleted["id"])["action"] == "log-delete"
    eventually(lambda: not host.writers())
    assert host.ok("run", "shell", "echo again")["output"] == "again"
    assert host.surrogate("--json", "log", "shell", "--since", cursor).error == "bad-cursor"
    host.end("shell")
    eventually(lambda: not host.ok("list")["sessions"])
    host.ok("log", "--delete", "shell")
    assert host.surrogate("--json", "log", "--delete", "shell").error == "not-found"
