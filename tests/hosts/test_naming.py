"""Aliases, and resolving a name exactly."""

from collections import defaultdict

import pytest
from support.core import NOWHERE
from support.world import eventually

from surrogate.hosts import naming
from surrogate.model import names, text
from surrogate.model.errors import Error
from surrogate.model.session import Session


def zmx_session(name):
    return Session(NOWHERE, "zmx", name, name, key=f"key-{name}", seed=name)


def test_aliases_never_change():
    assert naming.derived_aliases("api") == ("balmy-falcon", "balmy-falcon-4df3")
    assert text.digest(" ".join(names.ADJECTIVES + names.NOUNS)) == 0xA60E80590358F27


def test_a_shared_alias_is_shown_long_and_refused_short():
    by_alias = defaultdict(list)
    for number in range(2000):
        by_alias[naming.derived_aliases(f"s{number}")[0]].append(f"s{number}")
    short, twins = next(pair for pair in by_alias.items() if len(pair[1]) == 2)
    sessions = naming.with_aliases([zmx_session(name) for name in twins], {})
    for session in sessions:
        assert session.alias.startswith(f"{short}-")
        assert naming.resolve(session.alias, sessions) == session
    with pytest.raises(Error, match="fits 2 sessions"):
        naming.resolve(short, sessions)
    alone = naming.with_aliases([zmx_session(twins[0])], {})
    assert alone[0].alias == short
    assert naming.resolve(sessions[0].alias, alone) == alone[0]


def test_a_prefix_is_not_found_and_suggests_the_nearest(host):
    other = host.recorder("build-two")
    done = host.surrogate("--json", "type", "build", "hello")
    assert (done.code, done.error) == (1, "not-found")
    assert "'build-two'" in done.json["error"]["message"]
    other.expect_nothing()


def test_one_name_on_both_hosts_needs_its_host(make_world):
    world = make_world(zmx="0.7.0")
    on_tmux, on_zmx = world.recorder("api", host="tmux"), world.recorder("api", host="zmx")
    done = world.surrogate("type", "api", "hello")
    assert done.code == 1 and "tmux:api" in done.err and "zmx:api" in done.err
    world.ok("type", "zmx:api", "z")
    world.ok("type", world.ok("alias", "tmux:api")["alias"], "t")
    on_zmx.expect(b"z\r")
    on_tmux.expect(b"t\r")


def test_every_pane_is_a_session_and_a_bare_name_picks_none(world):
    first = world.recorder("work")
    world.tmux("split-window", "-t", "work", "cat")
    assert world.surrogate("--json", "type", "work", "hello").error == "ambiguous"
    assert world.surrogate("list", "--bare").out.split() == ["work:0.0", "work:0.1"]
    world.ok("type", "work:0.0", "a")
    world.ok("type", "%0", "b")
    first.expect(b"a\rb\r")


def test_a_pane_in_two_sessions_is_listed_once(world):
    world.recorder("one")
    world.tmux("new-session", "-d", "-s", "two", "-t", "one")
    assert world.surrogate("list", "--bare").out == "one\n"
    assert world.ok("alias", "two")["session"] == "one"


def test_a_reused_name_starts_with_no_memory(host):
    host.shell("keep")
    host.shell("reused")
    host.ok("run", "reused", "true")
    host.ok("type", "reused", "exit")
    eventually(lambda: "reused" not in host.surrogate("list").out)
    host.shell("reused")
    assert "exit_code" not in host.ok("wait", "reused")


def test_list_shows_folders_and_limits(world):
    folder = world.home / "a folder"
    folder.mkdir()
    world.shell("here", cwd=folder)
    assert world.surrogate("list", "--cwd").out.rstrip().endswith(f"tmux  {folder}")
    world.shell("there")
    assert len(world.surrogate("list", "-n", "1").out.splitlines()) == 1
