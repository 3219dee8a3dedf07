"""Whether a session may have changed since the last look, told without a call to its host."""

import time

from surrogate.model.session import Session
from surrogate.observe.observation import Observation
from surrogate.system import processes, terminal


class Activity:
    """A program shows a change by printing, or else by ending."""

    def __init__(self, session: Session) -> None:
        root = None if session.dead else processes.get(session.pid)
        self._device, self._root = root.terminal if root else "", session.pid
        self._program = 0  # This one had the keyboard at the last look.
        self._signs: object = None
        self._looked = 0.0
        self.stamp = 0.0  # The terminal was last in use at this time.

    def is_due(self, files: object, busy_gap: float, quiet_gap: float) -> bool:
        """`files` is a reading of whatever else matters to the caller."""
        has_left = self._program and not processes.exists(self._program)
        if self._read(files) != self._signs or has_left:
            return True
        # Until the stamp can move again, more output can hide behind it.
        may_hide_output = self._looked <= self.stamp + terminal.STAMP_STEP
        return abs(time.time() - self._looked) >= (busy_gap if may_hide_output else quiet_gap)

    def before_look(self, files: object) -> None:
        self._looked, self._signs = time.time(), self._read(files)

    def after_look(self, seen: Observation) -> None:
        self._program = seen.program.pid

    def _read(self, files: object) -> object:
        self.stamp = (self._device and terminal.last_active(self._device)) or 0.0
        return self.stamp, processes.exists(self._root), files
