"""Which sessions and folders a grant covers, whatever an agent does afterwards."""

import shlex

import pytest
from support.grants import TESTS, git, give, is_covered, project
from support.world import eventually

pytestmark = pytest.mark.slow

TEAM = ("--tag", "team=shop")


@pytest.fixture
def shop(world):
    return project(world)


def start_lead(world, folder):
    return world.new_agent("lead", options=(*TEAM, "--cwd", str(folder)))


def test_it_follows_a_session_through_a_restart_and_not_its_name(host):
    shop = project(host)
    start_lead(host, shop)
    give(host, "lead", *TESTS)
    host.ok("rename", "lead", "chief")
    host.ok("restart", "--force", "--fresh", "chief")
    assert is_covered(host, "chief", shop)
    host.ok("prune-sessions", "chief")
    for name in ("lead", "chief"):
        host.agent(name, cwd=shop)
        assert not is_covered(host, name, shop)


def test_a_covered_agent_passes_it_on_with_the_tag(world, shop):
    lead = start_lead(world, shop)
    give(world, *TEAM, *TESTS)
    worker = world.new_agent("w1", options=(*TEAM, "--worktree", "fix/a"), by=lead)
    its = world.home / "shop.worktrees/fix-a"
    assert is_covered(world, "w1", its) and not is_covered(world, "w1", shop)
    world.new_agent("w2", options=TEAM, by=worker)
    assert lead.call("restart", "--force", "--fresh", "w1")["ok"]
    world.ok("prune-sessions", "lead")
    assert is_covered(world, "w1", its) and is_covered(world, "w2", its)
    (listed,) = world.ok("grant")["grants"]
    assert {each["session"] for each in listed["sessions"]} == {"lead", "w1", "w2"}


def test_no_other_start_brings_a_session_under_it(world, shop):
    lead, rival = start_lead(world, shop), world.agent("rival", cwd=shop)
    world.new_agent("old", options=TEAM, by=lead).kill()
    give(world, *TEAM, *TESTS)
    assert lead.call("restart", "--fresh", "old")["ok"]
    world.new_agent("untagged", by=lead)
    assert lead.call("set", "untagged", *TEAM)["ok"]
    world.new_agent("rivals", options=TEAM, by=rival)
    world.new_agent("scripts", options=(*TEAM, "--cwd", str(shop)))
    world.ok("set", "scripts", "--owner", "lead")
    for name in ("old", "untagged", "rivals", "scripts"):
        assert not is_covered(world, name, shop), name


def test_a_tag_does_not_take_in_a_session_that_an_agent_has_put_in_a_hidden_folder(world, shop):
    lead, hooks = start_lead(world, shop), shop / ".git/hooks"
    world.new_agent("planted", options=(*TEAM, "--cwd", str(hooks)), by=lead)
    given = give(world, *TEAM, *TESTS, "--edits")
    assert "planted is not covered" in given["warnings"][0]
    assert not is_covered(world, "planted", hooks)


def test_a_worktree_of_the_home_does_not_bring_the_home_in(world):
    git(world, world.home, "init", "-q")
    git(world, world.home, "commit", "-q", "--allow-empty", "-m", "first")
    git(world, world.home, "worktree", "add", "--detach", folder := world.path / "dotfiles")
    world.agent("worker", cwd=folder)
    assert give(world, "worker", "--for", "1h", "--edits")["worktrees"] == []


def test_one_for_named_sessions_is_not_passed_on(world, shop):
    lead = start_lead(world, shop)
    give(world, "lead", *TESTS)
    world.new_agent("w1", options=TEAM, by=lead)
    assert not is_covered(world, "w1", shop)


def test_no_folder_that_an_agent_chooses_comes_under_it(world, shop):
    home, other = world.home, project(world, "other")
    for name in ("earlier", ".config/earlier"):
        git(world, shop, "worktree", "add", "--detach", home / name)
    # Each of these is named in one direction only.
    for name in ("entry", "file", "shop.worktrees/forged", "shop/src", "shop/.claude"):
        (home / name).mkdir(parents=True)
    (shop / ".git/worktrees/forged").mkdir()
    (shop / ".git/worktrees/forged/gitdir").write_text(f"{home}/entry/.git\n")
    for name in ("file", "shop.worktrees/forged"):
        (home / name / ".git").write_text(f"gitdir: {shop}/.git/worktrees/earlier\n")
    lead = start_lead(world, shop)
    given = give(world, *TEAM, *TESTS)
    assert given["worktrees"] == [f"{home}/earlier", f"{home}/shop.worktrees/*"]
    for name in ("later", ".config/later"):
        git(world, shop, "worktree", "add", "--detach", home / name)
    git(world, other, "worktree", "add", "--detach", home / "shop.worktrees/foreign")
    (shop / "link").symlink_to(other)
    (home / "shop.worktrees/link").symlink_to(home / "later")
    inside = ["earlier", "shop/src"]
    outside = ["other", "entry", "file", "later", ".config/earlier", ".config/later"]
    outside += ["shop/link", "shop/.claude", "shop/.git/hooks", "shop.worktrees"]
    outside += [f"shop.worktrees/{name}" for name in ("forged", "foreign", "link")]
    for number, name in enumerate([*inside, *outside]):
        world.new_agent(f"w{number}", options=(*TEAM, "--cwd", str(home / name)), by=lead)
        assert is_covered(world, f"w{number}", (home / name).resolve()) == (name in inside), name


def test_a_subfolders_grant_holds_only_for_that_part_of_a_worktree(world, shop):
    (shop / "api").mkdir()
    (shop / "api/file").touch()
    git(world, shop, "add", ".")
    git(world, shop, "commit", "-qm", "api")
    lead = start_lead(world, shop / "api")
    give(world, *TEAM, *TESTS)
    world.new_agent("w1", options=(*TEAM, "--worktree", "a"), by=lead)
    top = world.home / "shop.worktrees/a"
    world.new_agent("w2", options=(*TEAM, "--cwd", str(top)), by=lead)
    assert is_covered(world, "w1", top / "api") and not is_covered(world, "w2", top)


def test_a_link_in_the_place_of_new_worktrees_leads_out(world, shop):
    lead = start_lead(world, shop)
    give(world, *TEAM, *TESTS)
    (world.home / ".config").mkdir(exist_ok=True)
    (world.home / "shop.worktrees").symlink_to(world.home / ".config")
    world.new_agent("w1", options=(*TEAM, "--worktree", "x"), by=lead)
    assert not is_covered(world, "w1", world.home / ".config/x")


def test_in_a_persons_pane_it_holds_for_the_same_kind_of_agent_in_the_same_folder(world, shop):
    git(world, shop, "worktree", "add", "--detach", beside := world.home / "beside")
    other, pane = project(world, "other"), world.shell("pane", cwd=shop)

    def start(program, folder):
        argv, _ = world.agent_command(pane, program=program)
        world.press(pane, f"cd {folder}; clear; {shlex.join(argv)}\r")
        eventually(lambda: world.ok("explain", pane)["ui_hint"] == "agent")

    start("claude", shop)
    give(world, pane, *TESTS)
    for program, folder, is_its in [
        ("codex", shop, False),
        ("claude", other, False),
        ("claude", beside, True),
        ("claude", shop, True),
    ]:
        world.program_of(pane).kill()
        world.runs(pane, "bash")
        assert not is_covered(world, pane, shop)
        start(program, folder)
        assert is_covered(world, pane, folder) == is_its, (program, folder)
