"""What `report` reads of a git checkout, and what it must not run there."""

import os
import subprocess
import time

import pytest

from surrogate.api import this_process
from surrogate.report import git

HOUR_AGO = time.time() - 3600


class Repository:
    def __init__(self, root, home):
        self.root, self.home = root, home
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"]}

    def __call__(self, *words, **variables):
        me = ("-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.allow=always")
        argv, env = ["git", *me, *map(str, words)], {**self.env, **variables}
        return subprocess.check_output(argv, cwd=self.root, env=env, text=True).strip()

    def commit(self, subject, file="a", **variables):
        (self.root / file).write_text(subject)
        self("add", file)
        self("commit", "-qm", subject, **variables)

    def at(self, name):
        return Repository(self.home / name, self.home)

    def changes(self, **variables):
        settings = this_process.settings({**self.env, **variables})
        found = git.changes(settings, str(self.root), HOUR_AGO)
        return found if isinstance(found, str) else found.between(HOUR_AGO, time.time(), [])

    def subjects(self):
        return [commit.subject for commit in self.changes().commits]


@pytest.fixture
def repo(tmp_path):
    made = Repository(tmp_path / "shop", tmp_path)
    made.root.mkdir()
    made("init", "-qb", "main")
    return made


def test_it_has_the_branch_the_commits_of_that_time_and_what_is_not_committed(repo):
    assert (repo.changes().branch, repo.changes().commits) == ("main", ())
    repo.commit("old", GIT_COMMITTER_DATE="2020-01-01T00:00:00Z")
    repo.commit("Log in with password=hunter2secret")
    (repo.root / "a").write_text("changed")
    (repo.root / "new\nfile").touch()
    (repo.root / "ignored").touch()
    (repo.home / "ignore").write_text("ignored\n")
    repo("config", "--global", "core.excludesFile", "~/ignore")
    found = repo.changes()
    (commit,) = found.commits
    assert commit.id == repo("rev-parse", "HEAD")
    assert commit.subject.startswith("Log in") and "hunter2secret" not in commit.subject
    assert (found.uncommitted, found.uncommitted_count) == ((" M a", "?? new\nfile"), 2)
    repo("checkout", "-q", "--detach")
    assert repo.changes().branch is None


def test_a_worktree_has_only_the_commits_that_were_made_in_it(repo):
    repo.commit("base")
    repo("worktree", "add", "-qb", "api", "../api")
    worktree = repo.at("api")
    worktree.commit("draft", "b")
    worktree("commit", "--amend", "-qm", "theirs")
    repo.commit("ours")
    worktree("rebase", "-q", "main")
    repo("merge", "-q", "--ff-only", "api")
    repo("switch", "-qc", "aside")
    repo.commit("on another branch")
    repo("switch", "-q", "main")
    assert (worktree.changes().branch, worktree.subjects()) == ("api", ["theirs"])
    assert sorted(repo.subjects()) == ["base", "on another branch", "ours"]


def test_the_commits_of_a_deleted_branch_count_once(repo):
    repo.commit("base")
    repo("checkout", "-qb", "fix")
    repo.commit("draft", "b")
    repo("commit", "-q", "--amend", "-m", "fix")
    repo("checkout", "-q", "main")
    repo("branch", "-qD", "fix")
    assert sorted(repo.subjects()) == ["base", "fix"]


def test_with_no_reflog_it_has_the_commits_of_the_head(repo):
    repo("config", "core.logAllRefUpdates", "false")
    repo.commit("one")
    assert repo.subjects() == ["one"]


def test_a_commit_just_before_a_session_began_is_not_its_own(repo):
    repo.commit("before")
    began = time.time()
    settings = this_process.settings(repo.env)
    assert not git.changes(settings, str(repo.root), HOUR_AGO).between(began, began + 9, []).commits


def test_it_runs_nothing_that_the_checkout_names_and_writes_nothing(repo):
    trap, ran = repo.home / "trap", repo.home / "ran"
    trap.write_text(f'#!/bin/sh\necho "$0 $*" >>{ran}\ncat\n')
    trap.chmod(0o755)
    (inner := repo.at("inner")).root.mkdir()
    inner("init", "-q")
    inner.commit("inner")
    repo("submodule", "-q", "add", inner.root, "sub")
    repo.commit("first")
    signed = repo("cat-file", "commit", "HEAD").replace(
        "\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n", 1
    )
    (repo.home / "signed").write_text(signed + "\n")
    repo("update-ref", "-m", "commit: x", "HEAD", repo("hash-object", "-wt", "commit", "../signed"))
    for each in (repo, repo.at("shop/sub")):
        (each.root / ".gitattributes").write_text("* filter=x diff=x\n")
        os.utime(each.root / "a", (1, 1))  # Git must read it to see that it is the same.
        for key in ("filter.x.clean", "core.fsmonitor", "core.pager", "pager.log", "gpg.program"):
            each("config", key, trap)
    repo("config", "log.showSignature", "true")
    (repo.root / ".git/hooks/post-index-change").symlink_to(trap)

    def files():
        return {path: path.stat().st_mtime_ns for path in repo.root.rglob("*")}

    before = files()
    assert (repo.subjects(), repo.changes().uncommitted) == (["first"], ("?? .gitattributes",))
    assert not ran.exists() and files() == before
    subprocess.run(["git", "status"], cwd=repo.root, env=repo.env, input=b"", capture_output=True)
    assert ran.exists()  # The trap does work.


def test_a_partial_clone_fetches_nothing(repo):
    repo.commit("first")
    repo("config", "uploadpack.allowFilter", "true")
    repo("clone", "-qn", "--filter=tree:0", repo.root.as_uri(), "../partial")
    partial = repo.at("partial")
    packs = sorted((partial.root / ".git/objects/pack").iterdir())
    assert partial.changes().startswith("git status failed")
    assert sorted((partial.root / ".git/objects/pack").iterdir()) == packs


def test_it_says_why_it_cannot_tell(repo, monkeypatch):
    assert repo.changes(PATH=str(repo.home)) == "git is not on PATH"
    (broken := repo.at("shop/broken")).root.joinpath(".git").mkdir(parents=True)
    assert "not a git repository" in broken.changes()
    os.mkfifo(repo.root / ".git/index")
    monkeypatch.setattr(git, "TIMEOUT", 0.2)
    assert repo.changes() == "git did not answer in 0.2 s"
