"""The program of a queue's courier."""

import os
from pathlib import Path

from surrogate.api import this_process
from surrogate.model.caller import Via
from surrogate.queue.courier import Courier


def main(folder: str) -> None:
    os.chdir("/")  # Its starter's folder may be a worktree that is about to be removed.
    Courier(this_process.context(Via.QUEUE, this_process.settings()), Path(folder)).run()
