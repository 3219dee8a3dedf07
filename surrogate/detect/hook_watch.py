"""Tells from what an agent's hook says when its screen is worth a look.

The hook speaks first. It tells of a turn's end while the agent still runs its hooks, and another
hook may make the turn go on. It tells of a call up to a second before the dialog is drawn. So its
word decides nothing, and only brings looks until the screen agrees with it.
"""

import math
import time
from contextlib import suppress
from typing import NamedTuple

from surrogate.detect.observation import Observation
from surrogate.hook import records
from surrogate.hook.records import Mark, State
from surrogate.model.states import Status
from surrogate.system import polling

# All times are in seconds.
TIME_STEP = 0.01  # A folder's time can stay the same over two changes that are this close.
# No hook tells of an interrupt, or of a dialog that no call causes, so a turn still gets looks.
SILENT_INTERVAL = 1.0
VEILED_INTERVAL = 0.25  # Nothing tells of it when the judge of a request is killed.


class Pace(NamedTuple):
    """The looks that follow one word of the hook. They are further apart as the word gets older."""

    shortest: float
    share_of_age: float
    lasts: float


BRISK = Pace(polling.SHORTEST_INTERVAL, 1 / 15, lasts=5.0)  # The screen is about to change.
STEADY = Pace(0.08, 1 / 2, lasts=1.5)  # It may change.


class HookWatch:
    """Listens to the hook of one session's agent. For an agent with no hook, no look is due."""

    def __init__(self, tick: float, lingers: float = 0.0) -> None:
        """Listen once a `tick`. Brisk looks go on for `lingers` after the status has changed."""
        self._tick, self._lingers = tick, lingers
        self._folder, self._status = "", Status.UNKNOWN
        self._is_veiled = False
        self._version: object = None
        self._state: State | None = None
        self._marks: list[Mark] = []
        self._heard_at = self._read_at = self._looked_at = self._changed_at = -math.inf

    @property
    def is_at_work(self) -> bool:
        """Whether the hook and the last look agree on a turn. The hook will tell of its end."""
        return bool(self._state and self._state.in_turn) and self._status == Status.RUNNING

    @property
    def is_between_calls(self) -> bool:
        """Whether the hook has just spoken in a turn, and no call is pending."""
        is_recent = time.monotonic() - self._heard_at < STEADY.lasts
        return is_recent and self.is_at_work and not self._marks

    def after_look(self, seen: Observation) -> None:
        self._looked_at = time.monotonic()
        if self._folder and seen.status != self._status:
            self._changed_at = self._looked_at
        self._status, self._is_veiled = seen.status, seen.is_with_grants
        if seen.hook:
            self._folder = seen.hook.folder
        elif not seen.profile:  # An agent's hook has no record for a moment between conversations.
            self._folder, self._state = "", None

    def due_in(self, shortest_steady: float = 0.0) -> float:
        """0 if a look is due, and else the seconds after which to ask again. It is cheap to ask."""
        now = time.monotonic()
        if self._is_veiled and now - self._looked_at >= VEILED_INTERVAL:
            return 0.0
        if not self._folder:
            return self._tick if self._is_veiled else math.inf
        self._listen(now)
        age = now - self._heard_at
        if age > BRISK.lasts or not (pace := self._pace()) or age > pace.lasts:
            return self._tick
        shortest = max(pace.shortest, shortest_steady if pace is STEADY else 0.0)
        last = self._looked_at if pace is BRISK else max(self._looked_at, self._heard_at)
        due = last + max(shortest, (last - self._heard_at) * pace.share_of_age)
        return max(0.0, min(self._tick, due - now))

    def _listen(self, now: float) -> None:
        if (version := records.version(self._folder)) != self._version:
            self._version, self._heard_at = version, now
        if self._read_at <= self._heard_at + TIME_STEP:
            self._read_at, self._state, self._marks = now, records.state(self._folder), []
            with suppress(OSError):
                self._marks = [*records.marks(self._folder).values()]

    def _pace(self) -> Pace | None:
        """The looks that the hook's word calls for, by how far the last look lags behind it."""
        has_ended = not (self._state and self._state.in_turn)
        is_asking = any(mark.asked for mark in self._marks)
        has_just_changed = self._looked_at - self._changed_at < self._lingers
        if (has_ended or is_asking) and (self._status == Status.RUNNING or has_just_changed):
            return BRISK
        is_settled = self.is_at_work or (has_ended and self._status == Status.IDLE)
        return None if is_settled and not self._marks else STEADY
