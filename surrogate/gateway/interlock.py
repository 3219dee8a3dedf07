"""The sender's side of the interlock, which hook/__init__.py explains."""

import time
from contextlib import suppress

from surrogate.detect import hooked
from surrogate.detect.observation import Observation
from surrogate.hook import records

# The rest of a claim's time is for the key to arrive, or for a paste to be taken back.
USABLE_FOR = records.CLAIM_LASTS / 2
ACTS_WITHIN = 1.0  # An agent has acted on a key within this time, unless that is still unread.
DRAWN_WITHIN = records.CLAIM_LASTS + 2  # A dialog shows within this time of its mark.


class Interlock:
    """One action's claim on an agent's turn. While it stands, the hook lets no dialog open."""

    def __init__(self) -> None:
        self._path = self._terminal = ""
        self._usable_until = 0.0
        self._earlier_marks: set[str] = set()  # These were there at the claim, but had ended.
        self._has_written = False

    def holds(self, seen: Observation) -> bool:
        """Claim the turn if need be, and tell whether no dialog can open before a key is read."""
        if not (seen.hook and seen.hook.state.in_turn):
            return False
        with suppress(OSError):  # A folder that takes no claim may have taken no mark either.
            if self._path and time.monotonic() < self._usable_until:
                is_unbroken = records.is_unbroken(seen.hook.state)
                return is_unbroken and self._every_hook_waits(seen.hook.folder)
            return self._claim(seen, seen.hook.folder)
        return False

    def comes_too_late(self, seen: Observation) -> bool:
        """Claim the time between two turns, and tell whether a dialog is on its way all the same.

        With no claim to be had, the agent is typed into as if it had no hook.
        """
        if not (seen.hook and seen.profile and seen.profile.asks_between_turns):
            return False
        folder, is_first = seen.hook.folder, not self._path
        with suppress(OSError):
            self._renew(seen, folder)
            marks = records.marks(folder)
            if is_first:
                self._earlier_marks = {*marks}
            # An older mark is that of a dialog which shows, or of a panel that takes no keys.
            since = time.time() - DRAWN_WITHIN
            coming = (path for path, mark in marks.items() if mark.asked and mark.at > since)
            return any(path in self._earlier_marks or not _waits(path) for path in coming)
        return False

    def announce(self, seen: Observation) -> None:
        """Have the hook of each later call wait, whatever calls are pending."""
        if seen.hook:
            with suppress(OSError):  # The agent is then typed into as if it had no hook.
                self._renew(seen, seen.hook.folder)

    def note_write(self) -> None:
        self._has_written = True

    def release(self) -> None:
        """Let the hook go on. Call it once the agent has been seen to act on every key."""
        path, self._path, self._has_written = self._path, "", False
        if path:
            with suppress(OSError):  # The claim then expires.
                records.remove(path)

    def close(self) -> None:
        """End the claim. If a key was not seen to arrive, the hook waits a little longer."""
        if not (self._path and self._has_written):
            return self.release()
        path, self._path, self._has_written = self._path, "", False
        with suppress(OSError):
            records.write(path, records.new_claim(self._terminal, ACTS_WITHIN))

    def _renew(self, seen: Observation, folder: str) -> None:
        """Write a claim that the hook waits for, but that frees no key by itself."""
        self._path = self._path or records.new_path(folder, records.CLAIM)
        self._terminal, self._usable_until = seen.program.terminal, 0.0
        records.write(self._path, records.new_claim(self._terminal))

    def _claim(self, seen: Observation, folder: str) -> bool:
        """Write a claim, and only then look for marks."""
        usable_until, path = time.monotonic() + USABLE_FOR, records.new_path(folder, records.CLAIM)
        records.write(path, records.new_claim(seen.program.terminal))
        earlier_marks = {*records.marks(folder)}
        # The turn may have ended since the look, and some agents open a dialog then.
        if hooked.is_clear(seen) and (state := records.state(folder)) and state.in_turn:
            # No hook waits for an earlier claim of this action, so the new one takes its place.
            path, self._path, self._terminal = self._path, path, seen.program.terminal
            self._usable_until, self._earlier_marks = usable_until, earlier_marks
        if path:
            records.remove(path)
        return self._usable_until == usable_until

    def _every_hook_waits(self, folder: str) -> bool:
        """Whether the hook of each call since the claim is alive, and so is waiting for it."""
        later = records.marks(folder).keys() - self._earlier_marks
        return not records.is_locked(folder) and all(map(records.is_locked, later))


def _waits(mark: str) -> bool:
    """Whether this mark's hook still holds its dialog back, or the mark has ended."""
    try:
        return records.is_locked(mark)
    except FileNotFoundError:
        return True
