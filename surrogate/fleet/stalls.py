"""Tells whether an agent's turn has stalled: it has made no progress for the session's limit.

Progress is a change in its transcript, in a subagent's, or in what its hook has heard. The screen
is no evidence, since a spinner turns on while a command hangs. All of it is on disk, so each caller
finds the same stall, under the same id.
"""

import math
import time
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from surrogate.detect import foreground, present_turn
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import Transcript
from surrogate.fleet.survey import Row
from surrogate.model import durations, text
from surrogate.model.states import Status
from surrogate.oversight import open_handoffs
from surrogate.store import session_state, time_awake
from surrogate.system import processes, terminal
from surrogate.waiting import deadlock

CHECK_INTERVAL = 15.0  # A turn that is past its limit is judged again this often, in seconds.


class Verdict(NamedTuple):
    stall_id: str = ""  # It is "" unless the turn has stalled.
    detail: str = ""
    holds_for: float = math.inf  # Time alone can change the verdict after so many seconds.
    is_unknown: bool = False  # The turn may have stalled, but it has no records to tell that by.


def judge(row: Row) -> Verdict:
    """Judge one look. It reads no transcript while the hook or a message rules a stall out."""
    seen, limit = row.seen, row.state.get("options", {}).get("stall", session_state.STALLS_AFTER)
    if not (limit and seen.profile and seen.status == Status.RUNNING):
        return Verdict()
    time_awake.note(row.session.settings)
    undecided = Verdict(holds_for=min(limit, CHECK_INTERVAL))
    with suppress(OSError):
        return _judge(row, limit, undecided)
    return undecided._replace(is_unknown=True)


def _judge(row: Row, limit: float, overdue: Verdict) -> Verdict:
    seen, message = row.seen, row.state.get("message")
    started = processes.started(seen.program.pid)
    last = max(present_turn.last_told_hook(seen), message["sent"] if message else 0.0)
    if (left := max(last, started) + limit - time.time()) > 0:
        return Verdict(holds_for=left)
    if not (found := present_turn.transcript_of(seen, row.state)):
        return overdue._replace(is_unknown=True)
    # No record tells of each dialog's end, but an answer is always a key that the agent has read.
    last = max(last, found.version()[0], terminal.last_read(seen.program.terminal))
    if last + limit <= time.time():
        last = present_turn.last_recorded_by_subagent(found, last)
    still = time_awake.seconds_since(row.session.settings, last, started)
    if still < limit:
        return Verdict(holds_for=limit - still)
    if _waits_for_another(row):
        return overdue
    stall_id = f"{text.digest(f'stall {row.session.key} {last}'):x}"
    return overdue._replace(stall_id=stall_id, detail=_described(seen, found, still))


def _waits_for_another(row: Row) -> bool:
    """Whether it waits for another agent or for a person, whose own need tells of any delay."""
    settings, key = row.session.settings, row.session.key
    awaited = (wait["awaited"] for wait in deadlock.under_way(settings) if wait["waiter"] == key)
    handoffs = filter(open_handoffs.is_awaited, open_handoffs.by_id(settings).values())
    return any(map(_may_be_agent, chain(*awaited))) or any(
        key in (handoff["key"], *handoff.get("owners", ())) for handoff in handoffs
    )


def _may_be_agent(key: str) -> bool:
    if key.startswith(deadlock.ELSEWHERE):
        return True
    root = processes.get(session_state.pid_in(key))
    return bool(root and foreground.of(root).profile)


def _described(seen: Observation, found: Transcript, seconds: float) -> str:
    call = present_turn.doing(seen, found)
    return f"no progress for {durations.show(seconds)}" + (f", in {call}" if call else "")
