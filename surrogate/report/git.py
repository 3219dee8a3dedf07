"""Reads what has changed in a git checkout, with no lock, no network and no program but git.

An agent can write the checkout's config, and git runs what that names: filters, a monitor, a
signature's checker, a remote's transport. So only two calls that run nothing read it. The others
get a stand-in for the repository's folder, with its objects and refs, and only harmless settings.
With no filter, a file in Git LFS that was only touched counts as changed.
"""

import math
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from surrogate.audit import log
from surrogate.audit.redact import redact
from surrogate.model.errors import Error, Failed
from surrogate.model.results.report import Checkout, Commit
from surrogate.model.settings import Settings
from surrogate.system import polling, programs

TIMEOUT = 10.0  # All calls for one checkout together get so many seconds.
MOST_UNCOMMITTED = 100
MOST_DELETED = 200  # The commits of so many last branches that were deleted still count.
LINE_CHARS = 300

_LINKED = ("objects", "refs", "packed-refs", "reftable", "logs", "info", "shallow")
_HARMLESS = (
    r"^core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|excludesfile"
    r"|trustctime|checkstat|sparsecheckout|sparsecheckoutcone)$"
    r"|^extensions\.(objectformat|refstorage)$"
)
# These entries of a reflog tell that a commit was made. The others only move to one.
_MADE = re.compile(
    r"(commit|cherry-pick|revert|am)\b|(merge|pull)[^:]*: Merge made"
    r"|(rebase|pull)[^:]*\((pick|reword|edit|squash|fixup|continue|merge)\)"
)


class Changes(NamedTuple):
    """A checkout's state, and each commit that was made in it, with its time."""

    checkout: Checkout
    commits: Sequence[tuple[float, Commit]]

    def between(self, start: float, end: float, shared_with: Sequence[str]) -> Checkout:
        commits = [commit for at, commit in self.commits if start <= at <= end]
        return self.checkout._replace(commits=commits, shared_with=[*shared_with])


def changes(settings: Settings, root: str, since: float) -> Changes | str:
    """What has changed in the checkout from this time on, or why that is not known."""
    if not (program := settings.which("git")):
        return "git is not on PATH"
    names = ("PATH", "HOME", "XDG_CONFIG_HOME")
    variables = {name: settings.environment[name] for name in names if name in settings.environment}
    variables |= {"LC_ALL": "C", "GIT_CEILING_DIRECTORIES": os.path.dirname(root)}
    git = _Git(program, root, variables, polling.Deadline(TIMEOUT))
    try:
        with tempfile.TemporaryDirectory(prefix="surrogate-git-") as stand_in:
            return _changes(_confined(git, Path(stand_in)), since)
    except Error as error:
        is_late = error.code == "unresponsive"
        return f"git did not answer in {TIMEOUT:g} s" if is_late else _shown(error.message)
    except (OSError, ValueError) as error:
        return _shown(f"the checkout cannot be read: {error}")


class _Git(NamedTuple):
    program: str
    root: str
    variables: Mapping[str, str]
    deadline: polling.Deadline
    options: Sequence[str] = ()

    def __call__(self, *words: str, may_find_nothing: bool = False) -> str:
        argv = [self.program, "--no-pager", "--no-optional-locks", *self.options, *words]
        left = self.deadline.left()
        done = programs.run(argv, env=self.variables, cwd=self.root, timeout=left, label=words[0])
        if done.status and not (may_find_nothing and done.status == 1):
            cause = done.err.strip().partition("\n")[0].removeprefix("fatal: ")
            raise Failed("git", f"git {words[0]} failed: {cause}")
        return done.out


def _confined(git: _Git, stand_in: Path) -> _Git:
    """A git that takes this empty folder for the repository's, and so reads no config but ours."""
    # These paths are relative where they can be, since the root's name need not be UTF-8.
    own, common = git("rev-parse", "--git-dir", "--git-common-dir").splitlines()
    for name in _LINKED:
        (stand_in / name).symlink_to(Path(git.root, common, name))
    options, extensions = list[str](), list[str]()
    for entry in git("config", "-z", "--get-regexp", _HARMLESS, may_find_nothing=True).split("\0"):
        key, has_value, value = entry.partition("\n")
        if key.startswith("core."):
            options += ["-c", f"{key}={value}" if has_value else key]
        elif value.isalnum():  # Git takes these only from the file.
            extensions.append(f"{key.removeprefix('extensions.')} = {value}")
    config = ["[core]", "repositoryformatversion = 1", "[extensions]", *extensions, ""]
    (stand_in / "config").write_text("\n".join(config))
    places = {"GIT_DIR": own, "GIT_WORK_TREE": ".", "GIT_COMMON_DIR": str(stand_in)}
    no_config = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    return git._replace(variables={**git.variables, **places, **no_config}, options=options)


def _changes(git: _Git, since: float) -> Changes:
    # To see whether a submodule is dirty, git would run in it, with its config.
    status = (
        "status",
        "--porcelain",
        "-z",
        "--branch",
        "--no-renames",
        "--ignore-submodules=dirty",
    )
    heading, *entries = git(*status).removesuffix("\0").split("\0")
    branch = heading.rpartition(" ")[2]
    checkout = Checkout(
        root=redact(git.root),
        branch=None if heading == "## HEAD (no branch)" else _shown(branch),
        commits=[],
        uncommitted_count=len(entries),
        uncommitted=[*map(_shown, entries[:MOST_UNCOMMITTED])],
        shared_with=[],
    )
    return Changes(checkout, [] if heading.startswith("## No commits") else _commits(git, since))


def _commits(git: _Git, since: float) -> list[tuple[float, Commit]]:
    """The commits that were made here, on any branch, and none that a pull or merge brought."""
    moves = git("log", "--walk-reflogs", "-z", "--format=%H %gs", "HEAD", "--").split("\0")
    made = {move.partition(" ")[0] for move in moves if _MADE.match(move.partition(" ")[2])}
    # Some tools keep no reflog. All that is known then is what the head has.
    has_reflog = moves[0].partition(" ")[0] == git("rev-parse", "HEAD").strip()
    heads = ["HEAD", "--branches", *_deleted_tips(git, moves)] if has_reflog else ["HEAD"]
    listed = git("log", "-z", f"--max-age={math.floor(since)}", "--format=%H %ct %s", *heads, "--")
    found = []
    for line in reversed(listed.split("\0")[:-1]):
        commit_id, seconds, subject = line.split(" ", 2)
        if commit_id in made or not has_reflog:
            at = _exact_time(git, commit_id, int(seconds))
            found.append((at, Commit(ts=log.timestamp(at), id=commit_id, subject=_shown(subject))))
    return found


def _deleted_tips(git: _Git, moves: Sequence[str]) -> list[str]:
    """Where each branch stood when it was last left, if it has been deleted since."""
    tips: dict[str, str] = {}
    for move, before in pairwise(moves):
        if left := re.match(r"\w+ checkout: moving from (\S+)", move):
            tips.setdefault(left[1], before.partition(" ")[0])
    listed = git("for-each-ref", "--format=%(refname:strip=2)", "refs/heads") if tips else ""
    return [tip for name, tip in tips.items() if tip and name not in listed.split()][:MOST_DELETED]


def _exact_time(git: _Git, commit_id: str, seconds: int) -> float:
    """A commit's time. Git keeps whole seconds, and in one a script can also start a session."""
    with suppress(OSError):
        file = Path(git.variables["GIT_COMMON_DIR"], "objects", commit_id[:2], commit_id[2:])
        if seconds <= (written := file.stat().st_mtime) < seconds + 2:
            return written
    return seconds


def _shown(line: str) -> str:
    return redact(line)[:LINE_CHARS]
