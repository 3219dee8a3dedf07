"""Several tmux servers of one user. Their first panes all have the id %0."""

import os
import re
import signal
from contextlib import contextmanager
from copy import copy

import pytest
from support.world import eventually


def on_server(world, name):
    """The same world, as a caller inside that tmux server has it."""
    (folder := world.path / f"tmux-{os.getuid()}").mkdir(mode=0o700, exist_ok=True)
    other = copy(world)
    other.env = {**world.env, "TMUX": f"{folder / name},0,0"}
    other.path = world.path / "other"  # Its programs keep their own records.
    other.path.mkdir()
    return other


@pytest.fixture
def work(world):
    return on_server(world, "work")


@contextmanager
def stopped(world):
    server = int(world.tmux("display-message", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(server, signal.SIGCONT)


def rows(world, *words):
    return {row["session"]: row for row in world.ok(*words or ["list"])["sessions"]}


def test_equal_names_and_pane_ids_are_never_confused(world, work):
    ours, theirs = world.recorder("api"), work.recorder("api")
    listed = rows(world)
    assert {name: row["server"] for name, row in listed.items()} == {
        "api": "default",
        "tmux/work:api": "work",
    }
    alias = listed["api"]["alias"]
    assert listed["tmux/work:api"]["alias"] == f"{alias}+work"
    for number, name in enumerate(["api", "%0", "tmux:api", alias, "tmux/default:api"]):
        world.ok("send", name, str(number))
    for number, name in enumerate(["tmux/work:api", "tmux/work:%0", f"{alias}+work"], 5):
        world.ok("send", name, str(number))
    world.ok("send", "api", "Enter")
    world.ok("send", "tmux/work:api", "Enter")
    ours.expect(b"01234\r")
    theirs.expect(b"567\r")
    assert rows(work).keys() == {"api", "tmux/default:api"} and rows(work)["api"]["alias"] == alias


def test_a_bare_name_stays_on_the_callers_server(world, work):
    world.shell()
    theirs = work.recorder("api")
    for name in ("api", "tmux:api"):
        failed = world.surrogate("--json", "type", name, "lost")
        assert failed.error == "not-found" and "tmux/work:api" in failed.err
    assert "recording" in world.follow(failed.json["next"][0])
    assert world.ok("alias", "%0")["session"] == "shell"
    alias = work.ok("alias", "api")["alias"]
    assert world.ok("alias", f"{alias}+work")["session"] == "tmux/work:api"
    theirs.expect_nothing()


def test_an_ended_sessions_alias_does_not_pass_to_its_twin(world, work):
    world.shell("api")
    theirs = work.recorder("api")
    alias = world.ok("alias", "api")["alias"]
    world.ok("prune-sessions", alias)
    for words in (("type", alias, "lost"), ("prune-sessions", alias)):
        assert world.surrogate("--json", *words).error == "not-found"
    theirs.expect_nothing()
    assert f"{alias}+work (tmux/work:api)" in world.surrogate("prune-sessions", f"{alias}+work").out


def test_a_default_socket_that_is_a_link_is_listed_once(world, work):
    work.shell()
    (world.path / f"tmux-{os.getuid()}/default").symlink_to("work")
    assert [*rows(world)] == ["shell"]


def test_each_listing_reads_each_screen_from_its_own_server(world, work):
    world.start("a", "sh", "-c", "echo on the first; exec cat")
    work.start("a", "sh", "-c", "echo on the second; exec cat")
    world.shows("a", "first"), work.shows("a", "second")
    snippets = {name: row["snippet"] for name, row in rows(world, "who").items()}
    assert snippets == {"a": "on the first", "tmux/work:a": "on the second"}
    assert [*rows(world, "find", "second")] == ["tmux/work:a"]
    assert "(tmux/work:a)" in world.surrogate("find", "second").out


def test_state_and_locks_belong_to_one_server(world, work):
    world.shell(), work.shell()
    world.ok("pause", "shell")
    assert world.ok("run", "tmux/work:shell", "echo free")["output"] == "free"
    assert world.refused("run", "shell", "true") == "paused"
    assert world.ok("rename", "tmux/work:shell", "builder")["alias"] == "builder+work"
    assert work.ok("alias", "shell")["alias"] == "builder" != world.ok("alias", "shell")["alias"]
    logged = world.ok("audit", "--target", "tmux/work:shell", "--action", "run")["actions"]
    assert [(action["server"], action["exit_code"]) for action in logged] == [("work", 0)]


def test_a_name_that_another_server_has_is_still_free_here(world, work):
    work.shell("api")
    work.ok("rename", "api", "lead")
    world.ok("new", "--name", "api")
    world.ok("rename", "api", "lead")
    assert {row["alias"] for row in rows(world).values()} == {"lead", "lead+work"}
    assert world.ok("alias", "lead")["session"] == "api"


def test_an_agent_knows_itself_but_not_its_twin(world, work):
    ours, theirs = world.agent("lead"), work.agent("lead")
    assert theirs.call("type", "tmux/work:lead", "hi")["error"]["code"] == "self-target"
    assert theirs.call("type", "tmux/default:lead", "a question")["ok"]
    (sender,) = re.findall(r"from=(\S+)", ours.submitted()[0])
    assert ours.call("type", sender, "the answer")["ok"]
    assert theirs.messages()[-1] == "the answer"


def test_a_caller_that_has_lost_its_variables_is_still_itself(world, work):
    world.shell(), work.shell()
    line = "env -u TMUX surrogate type {} true"
    assert "own session" in work.surrogate("run", "shell", line.format("tmux/work:shell")).out
    assert work.ok("run", "shell", line.format("shell"))["exit_code"] == 0


def test_a_policy_holds_on_every_server(world, work):
    world.shell("other"), work.shell("other"), work.shell("prod")
    world.write_policy('[[deny]]\ntarget = ["prod", "tmux/work:other"]\n')
    for name in ("tmux/work:prod", "tmux/work:other"):
        assert world.refused("run", name, "true") == "policy"
    assert work.refused("run", "other", "true") == "policy"
    world.ok("run", "other", "true")


def test_a_journal_and_a_restart_stay_with_their_server(world, work):
    world.ok("new", "--name", "job", "--wait", "--", "echo", "first")
    work.ok("new", "--name", "job", "--wait", "--", "echo", "second")
    world.end("job"), work.end("job")
    assert world.ok("log", "job")["text"] == "first"
    assert world.ok("log", "tmux/work:job")["text"] == "second"
    assert world.ok("restart", "tmux/work:job")["session"] == "tmux/work:job"
    assert [*rows(world)] == ["tmux/work:job"] and "+" not in rows(work)["job"]["alias"]
    assert world.ok("log", "job")["text"] == "first"
    world.ok("prune-sessions", "tmux/work:job")
    assert not rows(world)


def test_a_queued_message_goes_to_the_server_that_it_was_for(world, work):
    ours, theirs = world.agent(), work.agent()
    theirs.open_dialog()
    assert world.ok("type", "--queue", "tmux/work:agent", "later")["delivery"] == "queued"
    theirs.decline()
    eventually(lambda: theirs.messages() == ["later"])
    assert not ours.submitted()


def test_a_dead_server_costs_one_warning(world, work):
    world.shell(), work.shell()
    server = int(work.tmux("display-message", "-p", "#{pid}"))
    os.kill(server, signal.SIGKILL)
    eventually(lambda: work.call("tmux", "has-session").code)
    listing = world.ok("who")
    assert listing["count"] == 1 and ["work" in each for each in listing["warnings"]] == [True]
    assert "warnings" not in world.ok("who")


@pytest.mark.slow
def test_a_hung_server_costs_a_warning(world, work):
    world.shell()
    theirs = work.recorder("api")
    world.ok("new", "--name", "gone", "--wait", "--", "echo", "kept")
    world.end("gone")
    with stopped(work):
        done = world.ok("run", "shell", "echo hi")
        assert done["output"] == "hi" and ["work" in each for each in done["warnings"]] == [True]
        assert world.surrogate("--json", "type", "tmux/work:api", "late").error == "unresponsive"
        assert world.ok("log", "gone")["text"] == "kept"
    theirs.expect_nothing()


def test_a_person_attaches_to_another_server(world, work):
    world.shell(), work.shell()
    work.ok("run", "shell", "echo over-$((1 + 1))")
    world.person("surrogate", "attach", "tmux/work:shell").sees("over-2")
    assert work.is_attached("shell") and not world.is_attached("shell")


def test_a_server_with_any_name_gives_plain_aliases(world):
    odd = on_server(world, "a b]$(x)")
    ours, theirs = world.agent(), odd.agent()
    assert theirs.call("type", "tmux/default:agent", "hi")["ok"]
    assert re.match(r"\[SURROGATE from=[\w-]+\+[0-9a-f]{8} id=", ours.submitted()[0])
    assert "tmux/a b]$(x):agent" in rows(world)


def test_bridges_are_not_listed(make_world):
    world = make_world(host="zmx", zmx="0.4.1")
    world.shell()
    world.ok("bridge", "shell")
    assert [(name, row["server"]) for name, row in rows(world).items()] == [("shell", None)]
