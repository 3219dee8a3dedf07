"""The views of all sessions, and `rename`."""

import signal
import time

import pytest
from support.world import eventually

from surrogate.frontends.cli import tables
from surrogate.model.widths import cells

KEYS = {
    *("alias", "session", "project_hint", "cwd_hint", "ui_hint", "clients", "attached", "age"),
    *("age_seconds", "last_active", "last_active_seconds", "snippet", "host", "status", "tags"),
}


def names(answer):
    assert answer["count"] == len(answer["sessions"])
    return [row["session"] for row in answer["sessions"]]


def checkout(world, name):
    (world.home / name / ".git").mkdir(parents=True)
    return world.home / name


def printing(world, name, text, **options):
    world.start(name, "sh", "-c", 'printf "%s\\n" "$0" DONE; exec sleep 600', text, **options)
    eventually(lambda: "DONE" in world.screen(name))


@pytest.mark.parametrize("verb", ["who", "active", "live", "stale", "peek", "list", "prime"])
def test_no_sessions_is_an_empty_answer(world, verb):
    assert names(world.ok(verb)) == []


def test_who_describes_each_session(host):
    folder = checkout(host, "api")
    host.shell("work", cwd=folder)
    host.agent("helper")
    host.ok("type", "work", "echo $((6 * 7)) built")
    eventually(lambda: "42 built" in host.screen("work") and host.status("work") == "idle")
    rows = {row["session"]: row for row in host.ok("who")["sessions"]}
    assert rows["work"].keys() >= KEYS
    work = [rows["work"][key] for key in ("ui_hint", "project_hint", "cwd_hint", "snippet")]
    assert work == ["shell", "api", str(folder), "42 built"]
    assert (rows["helper"]["ui_hint"], rows["helper"]["attached"]) == ("agent", False)
    assert "built" not in host.ok("who", "--project", "api", "-n", "1")["sessions"][0]["snippet"]


def test_who_filters(world):
    folder = checkout(world, "api")
    (folder / "src").mkdir()
    world.shell("deep", cwd=folder / "src")
    world.shell("near", cwd=checkout(world, "api-two"))
    world.ok("new", "--name", "tagged", "--tag", "role=review", "--tag", "team=a")
    world.make_quiet("near", 3)
    assert names(world.ok("who", "--project", "API")) == ["deep"]
    assert names(world.ok("who", "--cwd", "api/")) == ["deep"]
    assert names(world.ok("who", "--tag", "role=review")) == ["tagged"]
    assert names(world.ok("who", "--tag", "role=review", "--tag", "team=b")) == []
    assert sorted(names(world.ok("who", "--recent", "2h"))) == ["deep", "tagged"]


def test_who_shows_the_newest_twenty_and_prime_stays_short(world):
    world.start("zz-first", "sleep", "600")
    began = int(time.time())
    eventually(lambda: int(time.time()) > began)  # hosts count in whole seconds
    for number in range(45):
        world.start(f"s{number}", "sleep", "600")
    assert len(names(world.ok("who"))) == 20
    assert "20 of 46" in world.surrogate("who").err
    assert names(world.ok("who", "--recent", "99"))[-1] == "zz-first"
    assert len(names(world.ok("list", "-n", "3"))) == 3
    primed = world.surrogate("prime").out
    assert len(primed.splitlines()) < 60
    assert "31 more" in primed


def test_prime_names_the_caller(host):
    host.shell("me")
    host.shell("peer")
    output = host.ok("run", "me", "surrogate prime")["output"]
    assert f"You are {host.ok('alias', 'me')['alias']}" in output
    assert host.ok("alias", "peer")["alias"] in output


def test_behind_ssh_the_prompt_gives_the_folder(world):
    remote = "printf 'me@box:~/billing$ '; read line"
    world.start("far", "bash", "-c", 'exec -a ssh sh -c "$0"', remote)
    eventually(lambda: "billing" in world.screen("far"))
    (row,) = world.ok("who")["sessions"]
    assert (row["cwd_hint"], row["project_hint"]) == ("~/billing", "billing")


def test_active_and_live(host):
    folder = checkout(host, "api")
    host.shell("work", cwd=folder)
    host.shell("bare")
    host.agent("away")
    host.attach("work")
    host.attach("bare")
    eventually(lambda: sorted(names(host.ok("active"))) == ["bare", "work"])
    assert len(names(host.ok("active", "--all"))) == 3
    eventually(lambda: names(host.ok("live")) == ["work"])
    live = host.ok("live")
    assert (live["total_live_count"], live["hidden_low_signal_count"]) == (2, 1)
    assert (live["high_signal_only"], live["current_shell"]) == (True, None)
    assert sorted(names(host.ok("live", "--all"))) == ["bare", "work"]
    assert names(host.ok("live", "--all", "--detached", "--here", cwd=folder)) == ["work"]
    host.make_quiet("work", 1)
    assert names(host.ok("live", "--detached")) == ["away", "work"]
    assert names(host.ok("live", "--detached", "--recent", "1")) == ["away"]
    host.make_quiet("work", 3)
    assert names(host.ok("live")) == []
    assert names(host.ok("live", "--recent", "4h")) == ["work"]


def test_find_searches_the_scrollback_for_literal_text(host):
    printing(host, "build", "\n".join(["before", "ERROR in a[0]", "after", *"x" * 60]))
    printing(host, "other", "error in a0")
    (row,) = host.ok("find", "error in A[0]")["sessions"]
    assert row["session"] == "build"
    assert row["matches"] == [{"line": "ERROR in a[0]", "before": ["before"], "after": ["after"]}]
    assert "\n  before\n> ERROR in a[0]\n  after" in host.surrogate("find", "a[0]").out
    assert "before" not in host.surrogate("find", "a[0]", "-C", "0").out
    assert names(host.ok("find", "a[0]", "-n", "50")) == []


@pytest.mark.parametrize("lead", [93, 95, 96])
def test_find_sees_across_a_wrapped_row(world, lead):
    printing(world, "wide", "x" * lead + "disk is full")
    assert names(world.ok("find", "disk is full")) == ["wide"]


def test_peek(host):
    printing(host, "one", "old\n\x1b[31mtests FAILED\x1b[0m")
    printing(host, "two", "tests passed")
    assert sorted(names(host.ok("peek"))) == ["one", "two"]
    (row,) = host.ok("peek", "-n", "2", "--filter", "fail(ed|ure)")["sessions"]
    assert row["lines"] == ["tests FAILED", "DONE"]


def test_a_hung_session_costs_only_its_own_row(make_world):
    world = make_world(host="zmx", zmx="0.7.0")
    printing(world, "well", "needle")
    printing(world, "hung", "needle")
    world.program_of("hung").parent().send_signal(signal.SIGSTOP)
    states = {row["session"]: row["status"] for row in world.ok("who")["sessions"]}
    assert states == {"well": "running", "hung": "unknown"}
    found = world.ok("find", "needle")
    assert names(found) == ["well"]
    assert "does not answer" in found["warnings"][0]


@pytest.mark.parametrize("columns", [30, 60, 80, 120])
def test_tables_fit_the_terminal(world, columns):
    world.start("名前" * 12, "sh", "-c", f"echo {'長い行' * 15}; exec sleep 600")
    eventually(lambda: "長い行" in world.surrogate("who").out)
    lines = world.surrogate("who", env={"COLUMNS": str(columns)}).out.splitlines()
    assert max(map(cells, lines)) <= columns
    assert lines[1].startswith(world.ok("who")["sessions"][0]["alias"])
    person = world.person("surrogate", "who", size=(columns, 24))
    eventually(lambda: person.output.count(b"\n") == 2)
    assert columns - 12 < max(map(cells, person.output.decode().splitlines())) <= columns


def test_columns_line_up_around_wide_characters(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    columns = [tables.Column("A"), tables.Column("B")]
    shown = tables.table(columns, [["日本", "x"], ["a\n\x1b[2Jb", "y"]])
    assert shown.splitlines() == ["A     B", "日本  x", "a b   y"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("who", "--recent", "soon"),
        ("who", "--recent", "0"),
        ("who", "--tag", "role"),
        ("live", "--recent", "1.5"),
        ("find", ""),
        ("find", "x", "-C", "-1"),
        ("peek", "--filter", "("),
        ("stale", "--older-than", "-1"),
        ("rename", "any", "two words"),
        ("rename", "any", "outside"),
    ],
)
def test_bad_input_gets_one_line(world, arguments):
    done = world.surrogate(*arguments)
    assert (done.code, done.out) == (2, "")
    assert done.err.count("surrogate: error: ") == 1


def test_a_chosen_alias_resolves_is_logged_and_dies_with_its_session(host):
    host.shell("api")
    renamed = host.ok("rename", "api", "backend")
    assert renamed["alias"] == "backend"
    assert host.ok("alias", "backend")["session"] == "api"
    logged = [(r["action"], r["decision"], r["detail"]) for r in host.records()]
    assert logged == [("rename", "attempt", "backend"), ("rename", "allow", "backend")]
    host.program_of("api").kill()
    eventually(lambda: not host.ok("list")["count"])
    host.shell("api")
    assert host.ok("alias", "api")["alias"] == renamed["previous_alias"]


def test_an_alias_may_not_shadow_another_session(world):
    for name in ("one", "two"):
        world.shell(name)
    derived = world.ok("rename", "two", "chosen")["previous_alias"]
    for taken in ("two", "chosen", derived):
        assert world.surrogate("--json", "rename", "one", taken).error == "name-taken"
        assert world.ok("alias", taken)["session"] == "two"


def test_live_says_how_many_it_left_out_and_why(world):
    for name in ("one", "two", "three"):
        world.agent(name)
    done = world.surrogate("live")
    assert "no live sessions" in done.err and "left out: 3 that nobody is attached to" in done.err
    world.make_quiet("one", 3)
    world.ok("new", "--wait", "--", "true")
    left_out = world.ok("live", "--detached")["left_out"]
    assert left_out == {"detached": 0, "quiet": 1, "ended": 1, "unresponsive": 0}


def test_a_project_has_its_worktrees(world):
    git = "git -c user.name=t -c user.email=t@example.com"
    trees = "git worktree add -q ../shop-w1 && git worktree add -q ../shop-w2"
    made = (
        f"git init -q shop && git init -q shop-old && cd shop && {git} commit -q --allow-empty -m a"
    )
    assert world.call("sh", "-c", f"{made} && {trees}").code == 0
    for name in ("shop", "shop-w1", "shop-w2", "shop-old"):
        world.shell(name, cwd=world.home / name)

    def found(*words, **options):
        return sorted(row["session"] for row in world.ok(*words, **options)["sessions"])

    assert found("who", "--project", "shop") == ["shop", "shop-w1", "shop-w2"]
    assert found("who", "--project", "shop-w1") == ["shop-w1"]
    assert len(found("live", "--detached", "--here", cwd=world.home / "shop-w2")) == 3
    policy = world.home / ".config/surrogate/policy.toml"
    policy.parent.mkdir(parents=True)
    policy.write_text("[[deny]]\nproject = 'shop'")
    assert world.refused("type", "shop-w1", "true") == "policy"


def test_a_window_is_found_by_its_name_and_listings_show_it(world):
    world.shell("dev")
    for window in ("api", "0", "split"):
        world.tmux("new-window", "-d", "-t", "dev:", "-n", window, "cat")
    world.tmux("split-window", "-d", "-t", "dev:3", "cat")
    assert world.ok("alias", "dev:api")["session"] == "dev:1.0"
    assert world.ok("alias", "dev:0")["session"] == "dev:0.0"
    assert world.surrogate("--json", "alias", "dev:split").error == "ambiguous"
    assert all(" api" in world.surrogate(verb).out for verb in ("list", "who"))
    assert "api" in [row["window"] for row in world.ok("who")["sessions"]]
