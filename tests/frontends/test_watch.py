import os
import shutil
import signal
import sys

import pytest
from support.dashboard import Dashboard
from support.prompts import TWO_PARTS, answers, asker
from support.questioning_agent import planning
from support.served import hexed
from support.world import eventually

MARKUP = "[bold]x[/nope] [@click=app.quit]y"


def ask_for_password(world, name):
    world.start(name, sys.executable, "-c", "import getpass; getpass.getpass('Vault key: ')")


def test_with_no_sessions_it_says_so_and_its_keys_do_no_harm(world):
    watch = Dashboard(world, (80, 24))
    watch.shows("0 sessions", "surrogate new")
    watch.person.press("ap\rq")
    assert watch.person.process.wait(30) == 0


def test_a_session_that_needs_a_person_comes_first_and_its_screen_is_shown(host):
    ask_for_password(host, "vault")
    eventually(lambda: host.status("vault") == "awaiting-secret")
    host.shell("newer")
    text = Dashboard(host).shows("1 needs a person", f"{host.host}:vault", "newer")
    assert text.index("vault") < text.index("newer")
    assert text.count("Vault key:") == 2


def test_screens_handoffs_and_the_log_are_live_and_never_markup(world):
    world.recorder("[b]name", "echo")
    watch = Dashboard(world)
    watch.shows("tmux:[b]name", "recording")
    world.ok("type", "[b]name", MARKUP)
    eventually(lambda: watch.text().count(MARKUP) == 3)  # the row, the screen and the log
    world.spawn("surrogate", "handoff", "[b]name", "--reason", "[red]look[/]")
    assert watch.shows("handoff: [red]look[/]")


def test_the_pause_key_hits_the_selected_session_after_rows_have_moved(world):
    target = world.recorder()
    watch = Dashboard(world)
    watch.shows("tmux:target")
    ask_for_password(world, "vault")
    watch.shows("awaiting-secret")
    watch.person.press("p")
    watch.shows("paused ·")
    assert world.refused("type", "target", "hello") == "paused"
    watch.person.press("p")
    watch.shows("resumed")
    target.expect_nothing()
    watch.person.press("P")
    watch.shows("ALL INPUT IS PAUSED")
    assert world.refused("new") == "paused"


def test_the_attach_key_enters_the_session_and_detaching_comes_back(host):
    target = host.recorder()
    watch = Dashboard(host)
    watch.shows(f"{host.host}:target")
    watch.person.press("a")
    eventually(lambda: "q quit" not in watch.text() and "recording" in watch.text())
    watch.person.press("hello")
    target.expect(b"hello")
    host.detach(watch.person)
    watch.shows("q quit")
    watch.person.press("q")
    assert watch.person.process.wait(30) == 0


def test_it_does_not_show_itself(world):
    world.recorder()
    world.start("dashboard", "surrogate", "watch")
    eventually(lambda: "tmux:target" in world.screen("dashboard"), 30)
    world.shows("dashboard", "1 session")  # The summary can be drawn a frame after the panels.


def test_quiet_screens_are_not_read_again(world):
    world.recorder()
    device = world.tmux("display-message", "-p", "-t", "target", "#{pane_tty}").strip()
    world.call("touch", "-t", "202001010000", device)
    calls, tmux = world.path / "calls", shutil.which("tmux", path=world.env["PATH"])
    world.script("tmux", f'echo "$*" >> {calls}; exec {tmux} "$@"')
    Dashboard(world).shows("recording")
    eventually(lambda: calls.read_text().count("list-panes") >= 3)
    assert calls.read_text().count("capture-pane") == 1


def test_without_a_terminal_it_points_to_who(world):
    done = world.surrogate("watch")
    assert (done.code, "surrogate who" in done.err) == (2, True)


def test_a_person_answers_the_dialog_that_it_shows_and_no_other(world):
    agent, watch = world.agent(), Dashboard(world)
    watch.shows("tmux:agent")
    watch.person.press("d")
    watch.shows("shows no dialog")
    world.ok("type", "agent", hexed("ASK", f"echo {MARKUP}"))
    watch.shows("1 needs a person")
    watch.person.press("d")
    watch.shows("Close it with no answer", f"echo {MARKUP}")
    watch.person.press("\r")
    watch.shows("Choose first")
    os.kill(agent.pid, signal.SIGUSR2)
    world.shows("agent", "touch replacement")
    watch.person.press("1\r")
    watch.shows("another dialog")
    assert agent.events("approve") == []
    watch.person.press("\x03")
    watch.shows("q quit")
    watch.person.press("d")
    watch.shows("Close it with no answer", "touch replacement")
    watch.person.press("1\r")
    watch.shows("answered", "q quit")
    assert len(agent.events("approve")) == 1


@pytest.mark.slow
def test_a_person_goes_through_the_parts_of_a_question(world):
    agent, _ = asker(world, TWO_PARTS)
    watch = Dashboard(world, (80, 24))
    watch.shows("1 needs a person")
    watch.person.press("d")
    watch.shows("Runs ruff", "space tick")
    watch.person.press("12\x1b[B 2tat 1 p.m.\r\r")  # The second Enter must answer nothing.
    watch.shows("Needs a server")
    watch.person.press("1\x1b[B\r")
    watch.shows("Submit answers")
    watch.person.press("1\r")
    assert answers(agent) == [["Lint", "Unit", "at 1 p.m."], ["SQLite"]]


@pytest.mark.slow
def test_a_plan_is_read_to_its_end_before_a_person_widens_permissions(world):
    agent, _ = asker(world, planning("\n".join(f"step {n}. {MARKUP}" for n in range(40))))
    watch = Dashboard(world)
    watch.shows("1 needs a person")
    watch.person.press("d")
    watch.shows(MARKUP, "Close it with no answer")
    watch.person.press("1\r")
    watch.shows("Read to its end")
    assert agent.events("plan") == []
    watch.person.press("\x1b[6~" * 9 + "\r")
    assert eventually(lambda: agent.events("plan"))[0]["answer"] == "Yes, and use auto mode"
