"""`new --worktree`: makes the git worktree in which a session starts. Nothing here deletes one.

A worktree is locked until its checkout and git's hook have succeeded. So one that was left half
made, however that came about, is never taken for a whole one.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from surrogate import hosts, store
from surrogate.audit.redact import redact
from surrogate.model import text
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.settings import Settings
from surrogate.system import paths, processes, programs
from surrogate.verbs.names import folder_of

LOCK_TIMEOUT = 300.0  # Other calls may be checking out a large repository, one after another.
LONGEST_NAME, SHOWN_CHARS = 80, 500
# Git gives these to its hooks and aliases. They would lead it to another repository, or index.
_PLACING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX")


class Worktree(NamedTuple):
    """A worktree that has been asked for. It may not be there yet."""

    settings: Settings
    variables: Mapping[str, str]
    root: str  # The top of the caller's checkout.
    subfolder: str  # The caller's folder, from that top.
    branch: str

    @contextmanager
    def made(self, timeout: float, program: str) -> Iterator[str]:
        """Make the worktree, or find it fit to use again, and yield the folder to start in.

        Start the session inside the block, so that the next call sees that it is in use.
        """
        with store.locked(self.settings.state_dir / "worktrees" / self._digest, LOCK_TIMEOUT):
            if top := self._checked_out_in():
                self._check_unused(top)
            else:
                top = self._add(max(timeout, programs.TIMEOUT))
            same = os.path.join(top, self.subfolder) if self.subfolder else top
            # On that branch it may be a link, which leads out of the worktree.
            folder = same if os.path.isdir(same) and os.path.realpath(same) == same else top
            if "/" in program and not self.settings.which(os.path.join(folder, program)):
                message = f"{program!r} is not a program in {folder}; is it committed?"
                raise Failed("no-command", message)
            yield folder

    @property
    def _home(self) -> str:
        return os.path.realpath(paths.worktrees_folder(self.root))

    @property
    def _digest(self) -> str:
        return str(text.digest(store.escaped(self._home)))

    def _checked_out_in(self) -> str:
        ref = f"refs/heads/{self.branch}"
        listed = self.git("for-each-ref", "--format=%(refname) %(worktreepath)", ref).out
        name, _, top = listed.removesuffix("\n").partition(" ")
        return top if name == ref else ""

    def _check_unused(self, top: str) -> None:
        """Raise unless the worktree is one that `new` has made, and holds nobody's work."""
        if not os.path.isdir(top):
            message = f"the worktree of {self.branch} at {top} has gone, but git still lists it"
            raise Failed(
                "worktree", f"{message}; `{self._as_line('worktree', 'prune')}` mends that"
            )
        if cause := self._why_in_use(os.path.realpath(top)):
            message = f"{self.branch} is checked out in {top}, {cause}"
            advice = "name another branch, or start there with --cwd and no --worktree"
            raise Failed("worktree-in-use", f"{message}; {advice}", [command("who")])

    def _why_in_use(self, top: str) -> str | None:
        if os.path.dirname(top) != self._home:
            return "which `new` has not made"
        for session in hosts.sessions(self.settings):
            folders = folder_of(session), processes.cwd(session.pid)
            if any(folder and Path(folder).is_relative_to(top) for folder in folders):
                return f"where {session.title} is"
        there = self._replace(root=top)
        if Path(top, there.git("rev-parse", "--git-path", "locked").out.rstrip("\n")).exists():
            return "which is locked, as it is after a checkout that did not finish"
        status = there.git("--no-optional-locks", "status", "--porcelain", "-unormal")
        return "which has changes that are not committed" if status.out or status.status else None

    def _add(self, timeout: float) -> str:
        top = self._free_folder()
        # Git makes a branch that only a remote has into one that tracks it.
        refs = f"refs/heads/{self.branch}", f"refs/remotes/*/{self.branch}"
        found = self.git("for-each-ref", "--format=%(refname)", *refs).out
        exists = re.search(rf"(?m)^refs/(heads|remotes/[^/]+)/{re.escape(self.branch)}$", found)
        words = ["--", top, self.branch] if exists else ["-b", self.branch, "--", top, "HEAD"]
        try:
            done = self.git("worktree", "add", "--quiet", "--lock", *words, timeout=timeout)
        except Error as error:
            if error.code != "unresponsive":
                raise
            cause = f"the checkout or its hook took over {timeout:g} s, and -t allows more"
            raise self._not_made(top, cause) from None
        if done.status:
            raise self._not_made(top, _said(done))
        self.git("worktree", "unlock", "--", top)
        return top

    def _free_folder(self) -> str:
        """A path for the worktree at which there is nothing. Two branches can give one name."""
        try:
            os.makedirs(self._home, exist_ok=True)
            if not os.listdir(self._home):  # The repository may itself lie in another's checkout.
                Path(self._home, ".gitignore").write_text("*\n")
        except OSError as error:
            message = f"worktrees go into {self._home}, which cannot be made: {error.strerror}"
            raise Failed("worktree", message) from None
        first = os.path.join(self._home, re.sub(r"[^\w.-]", "-", self.branch)[:LONGEST_NAME])
        folders = (f"{first}-{number}" if number > 1 else first for number in count(1))
        return next(folder for folder in folders if not os.path.lexists(folder))

    def _not_made(self, top: str, cause: str) -> Failed:
        message = f"git could not make a worktree on {self.branch}, so nothing was started: {cause}"
        if not os.path.isdir(top):
            return Failed("worktree", message)
        remove = self._as_line("worktree", "remove", "--force", "--force", top)
        return Failed("worktree", f"{message}; what it has made stays until `{remove}`")

    def _as_line(self, *words: str) -> str:
        return shlex.join(["git", "-C", self.root, *words])

    def git(self, *words: str, timeout: float = programs.TIMEOUT) -> programs.Output:
        if not (program := self.settings.which("git")):
            raise Failed("no-command", "--worktree needs git, which is not on PATH")
        argv = [self.settings.absolute(program), *words]
        return programs.run(argv, env=self.variables, cwd=self.root, timeout=timeout)


def planned(settings: Settings, variables: Mapping[str, str], folder: str, branch: str) -> Worktree:
    """Check that the checkout of this folder can have a worktree on the branch. Nothing is made."""
    folder = os.path.realpath(folder)
    root = paths.git_root(folder) or folder
    variables = {name: value for name, value in variables.items() if name not in _PLACING}
    worktree = Worktree(settings, variables, root, folder[len(root) :].strip("/"), branch)
    is_plain = isinstance(branch, str) and re.fullmatch(r"(?!-|HEAD$|@$)[^\x00]+", branch)
    if (
        not is_plain
        or worktree.git("check-ref-format", f"refs/heads/{text.checked(branch)}").status
    ):
        raise BadInput(f"git does not allow {branch!r} as the name of a branch")
    inside = worktree._replace(root=folder).git("rev-parse", "--is-inside-work-tree")
    if inside.out.strip() != "true":
        cause = _said(inside) if inside.status else "it is in a bare repository, or in .git"
        raise BadInput(f"--worktree needs a git checkout, and {folder} is in none: {cause}")
    starts = "HEAD", f"refs/heads/{branch}"
    if all(worktree.git("rev-parse", "--quiet", "--verify", start).status for start in starts):
        raise BadInput(f"--worktree needs a commit to start from, and {root} has none")
    return worktree


def _said(done: programs.Output) -> str:
    """The end of what git and its hook have printed, on one line."""
    said = " ".join(redact(done.err).split()).removeprefix("fatal: ")
    return said[-SHOWN_CHARS:] or f"git or its hook ended with status {done.status}"
