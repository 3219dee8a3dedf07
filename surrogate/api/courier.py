"""The program of a queue's courier."""

import os
from pathlib import Path

from surrogate import queue
from surrogate.api import this_process
from surrogate.gateway.guards.call import Call
from surrogate.model.caller import Via
from surrogate.queue import blockers, courier
from surrogate.queue.blockers import Obstacle
from surrogate.queue.message import PendingMessage
from surrogate.store import reports, session_state
from surrogate.verbs import continuing


def _recheck_report(pending: PendingMessage, call: Call) -> Obstacle | None:
    from surrogate.team import telling  # Most couriers do without all that it imports.

    return telling.recheck(pending, call)


def _recheck_retry(pending: PendingMessage, call: Call) -> None:
    from surrogate.team import retries

    retries.recheck(pending, call)


def _recheck_behind_retry(pending: PendingMessage, call: Call) -> Obstacle | None:
    if not session_state.has_retry(call.state):
        return None
    from surrogate.team import retries

    return blockers.RETRY if retries.goes_first(call) else None


# The function for each kind of `queue.Recheck`.
RECHECKS: dict[str, courier.Recheck] = {
    queue.CONTINUE: continuing.recheck,
    queue.RETRY: _recheck_retry,
    queue.BEHIND_RETRY: _recheck_behind_retry,
    reports.RECHECK: _recheck_report,
}


def main(folder: str) -> None:
    os.chdir("/")  # Its starter's folder may be a worktree that is about to be removed.
    settings, own = this_process.settings(), Path(folder)
    if own.name == queue.HELD:
        courier.release_held(settings, own)
    else:
        courier.Courier(this_process.context(Via.QUEUE, settings), own, RECHECKS).run()
