"""What each owner is to be told about its workers, and what has become of that.

An owner has one record, named for its origin. A report stays in it for a day, so a watcher that
finds the same thing again adds nothing.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TypedDict

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.settings import Settings
from surrogate.store.session_state import KnownSession
from surrogate.system import json_io

KEPT_FOR = 24 * HOUR
COUNTED_FOR = 7 * 24 * HOUR  # A report counts against its owner's budget for so long at most.
ENDED, FINISHED = "ended", "finished"  # A report has one of these kinds, or that of a need.
RECHECK = "report"  # This is the kind of `queue.Recheck` of a message that tells reports.
TURN = "turn"  # This is the `outcome` of a turn, however it ended.


class Fate(StrEnum):
    WAITING = "waiting"
    SENT = "sent"  # A courier has put it into the message that it was about to type.
    HEARD = "heard"  # The owner's own wait has returned it.
    OVER = "over"
    HELD = "held"  # The owner's budget was used up, so a person was told in its place.
    REFUSED = "refused"  # A guard has refused the message.


class Report(TypedDict):
    id: str  # It is the same for whoever finds this thing, and whenever.
    kind: str
    worker: str  # Its origin.
    session: KnownSession  # Its run at that time.
    at: float  # It had happened by then.
    noted: float  # It was last found then.
    due: float  # It is not told earlier.
    need_id: str  # That of a dialog or a stall, or of the series of a failure that gets a retry.
    identity: str  # That of its event, if there is one.
    outcome: str  # A wait of the owner that has returned this since `at` has told it.
    words: str  # What follows the worker's name. Secrets are masked.
    fate: str
    is_offered: bool  # A message was queued while it waited.
    message: str  # The id of the message that it was sent in.


class Inbox(TypedDict):
    reports: list[Report]  # The oldest comes first.
    heard: dict[str, float]  # By a worker's origin and an outcome, when a wait last found that.
    spent: dict[str, list[float]]  # By the name of a budget, when each of its reports was sent.
    variables: dict[str, str]  # Those of the last report's watch.


_INBOXES = store.RecordKind("reports", Inbox, lifetime=COUNTED_FOR, sweeps_every=KEPT_FOR)


def load(settings: Settings, owner: str) -> Inbox:
    """The inbox of the owner with this origin. A damaged one is empty."""
    found = _INBOXES.read_if_whole(_INBOXES.file(settings, owner))
    return found or Inbox(reports=[], heard={}, spent={}, variables={})


def load_all(settings: Settings) -> dict[str, Inbox]:
    _INBOXES.sweep(settings)
    return _INBOXES.read_all(settings)


def version(settings: Settings) -> object:
    return store.version(_INBOXES.folder(settings))


def about(settings: Settings, worker: str) -> list[Report]:
    """The reports about the worker with this origin, to whichever owner."""
    everything = (report for inbox in load_all(settings).values() for report in inbox["reports"])
    return [report for report in everything if report["worker"] == worker]


@contextmanager
def editing(settings: Settings, owner: str) -> Iterator[Inbox]:
    """Lock and yield an inbox, and then store it, less what is old."""
    with _INBOXES.locked(file := _INBOXES.file(settings, owner)):
        inbox, now = load(settings, owner), time.time()
        before = json_io.encoded(inbox)
        yield inbox
        inbox["reports"] = [each for each in inbox["reports"] if now - each["noted"] < KEPT_FOR]
        inbox["heard"] = {name: at for name, at in inbox["heard"].items() if now - at < KEPT_FOR}
        spent = ((k, [t for t in v if now - t < COUNTED_FOR]) for k, v in inbox["spent"].items())
        inbox["spent"] = {name: times for name, times in spent if times}
        if json_io.encoded(inbox) != before:
            _INBOXES.write(file, inbox, synced=True)


def note_heard(settings: Settings, owner: str, worker: str, outcome: str, at: float) -> None:
    """Note that the owner's wait returns `TURN`, `ENDED` or a dialog's id, found `at` that time."""
    with editing(settings, owner) as inbox:
        name = f"{worker} {outcome}"
        inbox["heard"][name] = max(at, inbox["heard"].get(name, at))


def is_heard(inbox: Inbox, report: Report) -> bool:
    return inbox["heard"].get(f"{report['worker']} {report['outcome']}", -1.0) >= report["at"]
