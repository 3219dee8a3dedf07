"""The program of the watcher. Its stdin is its lock."""

import os

from surrogate.api import this_process
from surrogate.model.caller import Via
from surrogate.team.watcher import Watcher


def main() -> None:
    os.chdir("/")  # Its starter's folder may be a worktree that is about to be removed.
    Watcher(this_process.context(Via.WATCHER, this_process.settings()), lock=0).run()
