"""Waiting on shells and other programs: patterns, prompts and silence."""

import os
import sys
import time

import pytest
from support.world import SHELLS, eventually


@pytest.mark.parametrize("shell", SHELLS)
def test_the_echo_and_older_output_do_not_match(host, shell):
    host.shell("shell", shell)
    host.ok("type", "--wait", "shell", "echo DONE old")
    gate = "until test -e go; do sleep 0.05; done"
    host.ok("type", "shell", f"sh -c '{gate}; : {'padding ' * 20}; echo DONE new'")
    assert host.surrogate("wait", "shell", "DONE", "-t", "0.5").code == 3
    assert host.ok("wait", "--all", "shell", "^DONE")["line"] == "DONE old"
    (host.home / "go").touch()
    assert host.surrogate("wait", "shell", "DONE").out == "DONE new\n"


def test_the_same_command_twice_is_two_outputs(host):
    host.shell()
    command = "seq 60; until test -e go; do sleep 0.05; done; rm go; echo fin$((1+1))"
    for _ in range(3):
        host.ok("type", "shell", command)
        assert host.surrogate("wait", "shell", "fin2", "-t", "0.3").code == 3
        (host.home / "go").touch()
        host.ok("wait", "shell", "fin2")


def test_a_full_scrollback_hides_no_new_line_and_shows_no_old_one(host):
    host.shell()
    host.ok("type", "--wait", "shell", "seq 12000 | sed s/^/old/")
    host.ok("type", "--wait", "shell", "seq 350 | sed s/^/new/")
    assert host.ok("wait", "shell", r"^(old|new)\d")["line"] == "new1"


def test_with_no_input_the_scrollback_counts_and_text_is_literal(host):
    host.start("log", "sh", "-c", "echo 'a (b) c'; seq 100; sleep 60")
    assert host.ok("wait", "--text", "log", "(b)")["line"] == "a (b) c"


def test_a_wait_ends_with_the_session(host):
    host.shell("keep")
    host.start("brief", "sh", "-c", "until test -e go; do sleep 0.05; done")
    waiting, _ = host.spied_on("surrogate", "wait", "brief", "never")
    (host.home / "go").touch()
    assert waiting.wait() == 6


def test_a_wait_holds_no_lock(host):
    host.shell()
    waiting, _ = host.spied_on("surrogate", "wait", "shell", "^ping$")
    host.ok("type", "shell", "echo ping")
    assert waiting.communicate()[0] == "ping\n"


@pytest.mark.slow
@pytest.mark.parametrize("pattern", [[], ["^done"]])
def test_a_wait_on_a_journal_sleeps_until_there_is_output(host, pattern):
    os.mkfifo(host.home / "go")
    host.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    assert host.surrogate("run", "-t", "0", "shell", "cat go; echo done").code == 124
    waiting, looks = host.spied_on("surrogate", "wait", "shell", *pattern, "-t", "90")
    # A wait that polls looks at least every two seconds.
    eventually(lambda: time.time() - looks.stat().st_mtime > 3, 60)
    (host.home / "go").write_text("")
    assert waiting.communicate()[0].startswith("done\n")


def test_silence_is_awaited(host):
    host.shell()
    host.ok("type", "shell", "for n in 1 2 3 4; do echo $n; sleep 0.2; done; echo quiet; sleep 60")
    assert host.ok("wait", "--idle", "1.5s", "shell")["status"] == "running"
    assert host.surrogate("read", "shell", "-n", "1").out == "quiet\n"


@pytest.mark.each_host
@pytest.mark.parametrize(
    ("program", "status"),
    [
        pytest.param(
            "input('続行しますか ')",
            "awaiting-input",
            marks=pytest.mark.linux_only(reason="only the blocked read shows that this asks"),
        ),
        (
            "import select; print('Go on? [y/N] ', end='', flush=True); select.select([0], [], [])",
            "awaiting-input",
        ),
        ("import os, tty; print('Press any key'); tty.setraw(0); os.read(0, 1)", "awaiting-input"),
        ("import getpass; getpass.getpass('Mot de passe')", "awaiting-secret"),
    ],
)
def test_a_prompt_ends_the_wait_with_its_status(host, program, status):
    (host.home / "ask.py").write_text(program)
    host.shell()
    asked = host.surrogate("--json", "type", "--wait", "shell", f"{sys.executable} ask.py")
    assert (asked.code, asked.json["status"], asked.json["delivery"]) == (7, status, "sent")
    offers_typing = any(" type" in way or " send" in way for way in asked.json["next"])
    assert offers_typing == (status != "awaiting-secret")


def test_a_silent_program_is_running(host):
    host.shell()
    late = host.surrogate(
        "--json", "type", "--wait", "-t", "0.7", "shell", "printf 'Name: '; sleep 60"
    )
    assert (late.code, late.json["status"]) == (3, "running")
    explained = host.ok("explain", "shell")
    assert (
        explained["evidence"]["foreground"] == "sleep" and "not reading" in explained["status_rule"]
    )


def test_an_unclosed_quote_is_a_question(world):
    world.shell()
    assert world.surrogate("type", "--wait", "shell", "echo 'open").code == 7


def test_the_python_repl_is_driven_to_a_result(host):
    host.ok("new", "--name", "repl", "--", sys.executable, "-q")
    assert host.ok("type", "--wait", "repl", "x = 6")["output"] == ""
    slow = "import time; time.sleep(0.7); print(x * 7)"
    assert host.surrogate("type", "--wait", "repl", slow).out == "42\n"
    host.shell()
    started = host.surrogate("--json", "run", "shell", f"{sys.executable} -q")
    assert (started.code, started.json["status"]) == (124, "awaiting-input")
    assert host.surrogate("type", "--wait", "shell", "2 ** 10").out == "1024\n"
    assert host.ok("type", "--wait", "shell", "exit(5)")["exit_code"] == 5


def test_vim_is_driven_to_a_saved_file(host):
    host.shell()
    assert host.surrogate("run", "shell", "vim -u NONE -N note.txt").code == 124
    host.ok("send", "shell", "i", "one", "Enter", "three", "Escape", "Up", "o")
    host.ok("type", "--stage", "shell", "two; and a half")
    host.ok("send", "shell", "Escape", ":wq", "Enter")
    assert host.ok("wait", "shell")["exit_code"] == 0
    assert (host.home / "note.txt").read_text() == "one\ntwo; and a half\nthree\n"


def test_less_is_searched_and_left(host):
    host.shell()
    paged = host.surrogate("--json", "run", "shell", "seq 1000 | less")
    assert (paged.code, paged.json["status"]) == (124, "awaiting-input")
    assert paged.json["next"][-1].endswith(" q")
    host.ok("type", "shell", "/^777")
    assert host.ok("wait", "shell", "^778$")["line"] == "778"
    host.ok("send", "shell", "q")
    assert host.ok("wait", "shell")["exit_code"] == 0


def test_behind_a_relay_the_screen_decides(world):
    relay = "import pty, sys; pty.spawn(sys.argv[1:])"
    (world.bin / "ssh").symlink_to(os.path.realpath(sys.executable))
    world.start("far", "ssh", "-c", relay, *SHELLS["bash"])
    world.tmux("resize-window", "-t", "far", "-x", "100", "-y", "30")  # tmux 3.2 starts at 80x24
    eventually(lambda: world.status("far") == "idle")
    assert world.surrogate("run", "far", "stty rows 30 cols 100; false").code == 1
    argv, agent = world.agent_command("far")
    world.ok("type", "far", " ".join(argv))
    eventually(lambda: world.ok("explain", "far")["ui_hint"] == "agent")
    assert world.ok("type", "--message", "far", "hello")["delivery"] == "confirmed"
    assert len(agent.submitted()) == 1
