"""The program of a queue's courier."""

import os
from pathlib import Path

from surrogate import queue
from surrogate.api import this_process
from surrogate.model.caller import Via
from surrogate.queue import courier
from surrogate.verbs import continuing

# The function for each kind of `queue.Recheck`.
RECHECKS: dict[str, courier.Recheck] = {
    queue.CONTINUE: continuing.recheck,
}


def main(folder: str) -> None:
    os.chdir("/")  # Its starter's folder may be a worktree that is about to be removed.
    settings, own = this_process.settings(), Path(folder)
    if own.name == queue.HELD:
        courier.release_held(settings, own)
    else:
        courier.Courier(this_process.context(Via.QUEUE, settings), own, RECHECKS).run()
