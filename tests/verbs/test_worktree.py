"""`new --worktree`: where it starts, when it makes nothing, and that no work is ever lost."""

import json
import shutil
from pathlib import Path

import pytest
from support.world import SHELLS

from surrogate import BadInput, Failed
from surrogate.model.settings import Settings
from surrogate.system import programs
from surrogate.verbs import worktree


class Repo:
    def __init__(self, world, name="shop", commits=True):
        self.world, self.root = world, world.home / name
        self.home = world.home / f"{name}.worktrees"
        if not shutil.which("git", path=world.env["PATH"]):
            (world.bin / "git").symlink_to(shutil.which("git"))
        (world.home / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.org\n")
        (self.root / "pkg").mkdir(parents=True)
        (self.root / "pkg/a.txt").write_text("a")
        self.git("init", "-b", "main")
        if commits:
            self.git("add", ".")
            self.git("commit", "-m", "first")

    def git(self, *words, cwd=None):
        done = self.world.call("git", *words, cwd=cwd or self.root)
        assert done.code == 0, done
        return done.out.strip()

    def words(self, branch, *options, cwd=None, argv=SHELLS["bash"]):
        return "new", "--cwd", str(cwd or self.root), f"--worktree={branch}", *options, "--", *argv

    def new(self, *words, **options):
        return self.world.surrogate("--json", *self.words(*words, **options))

    def make(self, branch, cwd=None, timeout=0):
        """Only the worktree, with no session."""
        settings = Settings(self.world.env, self.world.home, str(self.world.home))
        planned = worktree.planned(settings, self.world.env, str(cwd or self.root), branch)
        with planned.made(timeout, "sh") as folder:
            return Path(folder)

    def hook(self, body):
        self.world.script("post-checkout", body).rename(self.root / ".git/hooks/post-checkout")

    def is_untouched(self):
        return not self.home.exists() and self.git("branch", "--format=%(refname:short)") == "main"


@pytest.fixture
def repo(world):
    return Repo(world)


def test_a_session_starts_in_its_worktree_and_pruning_leaves_that(host):
    repo = Repo(host)
    started = host.ok(*repo.words("fix/cart", "--name", "w", cwd=repo.root / "pkg"))
    folder = repo.home / "fix-cart/pkg"
    assert (started["folder"], started["branch"]) == (str(folder), "fix/cart")
    ran = host.ok("run", "w", "pwd; git branch --show-current; echo work > b.txt")
    assert ran["output"].split() == [str(folder), "fix/cart"]
    assert repo.git("status", "--porcelain") == ""
    assert host.records()[0]["detail"].startswith("--worktree fix/cart -- ")
    host.ok("restart", "w", "--force")
    assert host.ok("run", "w", "cat b.txt")["output"].strip() == "work"
    assert host.ok("prune-sessions", "w")["count"] == 1
    host.ok("sweep", "--older-than", "0", "--yes")
    assert (folder / "b.txt").exists() and "fix/cart" in repo.git("worktree", "list")
    assert repo.git("branch", "--list", "fix/cart")


@pytest.mark.slow
def test_nothing_is_made_for_a_call_that_is_refused(world, repo):
    world.shell("taken")
    assert repo.new("b", "--name", "taken").error == "name-taken"
    assert repo.new("b", "--owner", "taken").error == "not-an-agent"
    assert repo.new("b", argv=["no-such-program"]).error == "no-command"
    world.write_policy('[[deny]]\nproject = "shop"')
    assert repo.new("b").error == "policy"
    world.ok("pause")
    assert repo.new("b").error == "paused"
    assert repo.is_untouched()


@pytest.mark.slow
def test_a_repeat_with_a_key_makes_no_second_one(world, repo):
    first, again = (repo.new("b", "--key", "k").json for _ in range(2))
    assert again["repeated"] and again["ok"]
    assert [again[key] for key in ("id", "folder", "branch")] == [first["id"], first["folder"], "b"]
    assert repo.new("c", "--key", "k").error == "key-reused"
    assert sorted(each.name for each in repo.home.iterdir()) == [".gitignore", "b"]


@pytest.mark.slow
def test_of_calls_that_race_for_a_branch_only_one_starts(world, repo):
    calls = [world.spawn("surrogate", "--json", *repo.words(branch)) for branch in "aab"]
    results = [json.loads(call.communicate(timeout=60)[0]) for call in calls]
    assert sorted(each["branch"] for each in results if each["ok"]) == ["a", "b"]
    assert [each["error"]["code"] for each in results if not each["ok"]] == ["worktree-in-use"]


@pytest.mark.slow
def test_a_worktree_is_used_again_only_if_it_holds_nobodys_work(world, repo):
    def cause(branch):
        done = repo.new(branch)
        assert done.error == "worktree-in-use"
        world.follow(done.json["next"][0])
        return done.json["error"]["message"]

    folder = Path(repo.new("b", "--name", "first").json["folder"])
    assert "where first is" in cause("b")
    world.ok("prune-sessions", "first")
    (folder / "draft").write_text("work")
    assert "not committed" in cause("b")
    repo.git("add", ".", cwd=folder)
    repo.git("commit", "-m", "work", cwd=folder)
    assert repo.new("b").json["folder"] == str(folder)
    repo.git("worktree", "add", "../mine")
    assert "has not made" in cause("mine") and "has not made" in cause("main")


@pytest.mark.slow
def test_a_program_that_is_not_committed_is_named(repo):
    repo.world.script("go", "true").rename(repo.root / "go")
    assert "is it committed?" in repo.new("b", argv=["./go"]).json["error"]["message"]


def test_a_branch_is_taken_as_it_is_or_from_a_remote_or_made_at_head(world, repo):
    repo.git("branch", "old")
    repo.git("commit", "--allow-empty", "-m", "second")
    repo.git("tag", "tagged", "old")
    old, head = repo.git("rev-parse", "old"), repo.git("rev-parse", "HEAD")
    repo.git("remote", "add", "origin", str(world.path / "nowhere"))
    repo.git("update-ref", "refs/remotes/origin/theirs", old)
    for branch, commit in {"old": old, "theirs": old, "tagged": head, "fresh": head}.items():
        folder = repo.make(branch)
        assert repo.git("rev-parse", "HEAD", cwd=folder) == commit
        assert repo.git("symbolic-ref", "HEAD", cwd=folder) == f"refs/heads/{branch}"
    assert "locked" not in repo.git("worktree", "list", "--porcelain")
    assert repo.make("next", cwd=folder) == repo.home / "next"


@pytest.mark.parametrize(
    "branch",
    ["", "-f", "--detach", "..", "../up", "/abs", "a b", "a\nb", "a\0", "@{-1}", "@", "HEAD", 3],
)
def test_a_name_that_is_no_branchs_makes_nothing(repo, branch):
    with pytest.raises(BadInput):
        repo.make(branch)
    assert repo.is_untouched()


def test_a_name_stays_text_and_takes_no_other_folder(repo):
    (repo.home / "a-b").mkdir(parents=True)
    for branch, name in {"a/b": "a-b-2", "a-b": "a-b-3", "$(x);é": "--x--é"}.items():
        assert (folder := repo.make(branch)) == repo.home / name
        assert repo.git("branch", "--show-current", cwd=folder) == branch
    with pytest.raises(Failed, match="refs/heads/a/b"):
        repo.make("a")


def test_a_subfolder_that_the_branch_lacks_or_links_away_gives_the_top(world, repo):
    repo.git("switch", "-c", "linked")
    (repo.root / "out").symlink_to(world.home)
    repo.git("add", ".")
    repo.git("commit", "-m", "link")
    repo.git("switch", "main")
    (repo.root / "out").mkdir()
    for branch in ("linked", "lacks"):
        assert repo.make(branch, cwd=repo.root / "out") == repo.home / branch


def test_a_checkout_around_the_repository_stays_clean(world, repo):
    repo.git("init", cwd=world.home)
    repo.make("b")
    assert "worktrees" not in repo.git("status", "--porcelain", cwd=world.home)


def test_the_variables_of_a_git_hook_lead_to_no_other_repository(world, repo):
    other = Repo(world, "other")
    world.env["GIT_DIR"] = str(other.root / ".git")
    assert repo.make("b") == repo.home / "b" and other.is_untouched()


def test_a_folder_that_can_have_no_worktree_is_a_clear_error(world, repo):
    repo.git("clone", "--bare", ".", "../bare.git")
    empty = Repo(world, "empty", commits=False)
    causes = {world.home: "is in none", world.home / "bare.git": "bare", empty.root: "a commit"}
    for folder, cause in causes.items():
        with pytest.raises(BadInput, match=cause):
            repo.make("b", cwd=folder)
    repo.home.write_text("a file")
    with pytest.raises(Failed, match="cannot be made"):
        repo.make("b")
    world.env["PATH"] = str(world.path / "zmx")
    with pytest.raises(Failed, match="needs git"):
        repo.make("b")


def test_a_worktree_that_a_person_has_deleted_is_named_with_its_cure(world, repo):
    shutil.rmtree(folder := repo.make("b"))
    with pytest.raises(Failed, match="has gone") as failure:
        repo.make("b")
    world.follow(failure.value.message.split("`")[1])
    assert repo.make("b") == folder


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ("echo no network >&2; exit 3", "no network"),
        pytest.param("sleep 600", "took over 3 s", marks=pytest.mark.slow),
    ],
)
def test_a_checkout_that_did_not_finish_is_kept_and_not_used(world, repo, monkeypatch, hook, cause):
    monkeypatch.setattr(programs, "TIMEOUT", 3)
    repo.hook(hook)
    with pytest.raises(Failed, match=cause) as failure:
        repo.make("b")
    assert (repo.home / "b/pkg/a.txt").exists()
    repo.hook("true")
    with pytest.raises(Failed, match="locked"):
        repo.make("b")
    world.follow(failure.value.message.split("`")[1])
    assert repo.make("b") == repo.home / "b"


@pytest.mark.slow
def test_it_is_made_on_the_other_machine(world, far):
    repo = Repo(far)
    started = world.ok(*repo.words("b", "--machine", "build", "--retry", "--name", "w", cwd="shop"))
    assert (started["folder"], started["branch"]) == (str(repo.home / "b"), "b")
    assert world.ok("run", "w@build", "pwd")["output"].strip() == started["folder"]
    assert far.ok("set", "w")["retry"]
