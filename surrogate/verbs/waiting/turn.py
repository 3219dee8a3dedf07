"""The end of an agent's turn, and its reply."""

import re
import time

from surrogate.model.results.session import (
    Outcome,
)
from surrogate.model.states import Status
from surrogate.observe import transcript, watermarks
from surrogate.observe.observation import Observation
from surrogate.observe.transcript import Transcript, Turn
from surrogate.store.memory import Memory
from surrogate.system import polling

# With no transcript to say that a turn is over, the agent must look idle and unchanged this long.
QUIET_AFTER_WORK = 0.5  # This applies once it was seen working.
QUIET_AFTER_TEXT = 3.0  # This applies once something follows the message.
QUIET_AFTER_NOTHING = 15.0
STATUS_LAG = 2.0  # A state file or a spinner may be this far behind the transcript.


def is_under_way(seen: Observation, memory: Memory) -> bool:
    """Whether the last message's turn has yet to end, though the agent may not show it so soon."""
    message = memory.get("message")
    if not (message and seen.profile) or time.time() - message["sent"] > STATUS_LAG:
        return False
    found = transcript.holding(seen.profile.transcript, seen.program.pid, message)
    turn = found.turn_of(message) if found else None
    return not (turn and turn.finished)


class TurnWatch:
    """Follows the turn of surrogate's last message, so that it never returns the one before."""

    def __init__(self, memory: Memory, own_turn_only: bool) -> None:
        self._message, self._watermark = memory.get("message"), memory.get("mark")
        self._own_turn_only = own_turn_only  # If not, the wait lasts until the agent is idle.
        self._transcript: Transcript | None = None
        self._turn: Turn | None = None
        self._size = -1
        self._worked = False
        self._quiet, self._finished = polling.Steady(), polling.Steady()

    def look(self, seen: Observation) -> Outcome | None:
        turn, idle = self._read(seen), seen.status == Status.IDLE
        self._worked = self._worked or seen.status == Status.RUNNING
        quiet = self._quiet.seconds(
            (idle, self._size, seen.screen.rows[: seen.box and seen.box.top])
        )
        if turn and turn.finished:
            lagged = self._finished.seconds(self._size) > STATUS_LAG and not seen.dialog
            if self._own_turn_only and (idle or turn.followed or lagged):
                return _replied(seen, turn.reply, "transcript", turn.aborted)
            if idle and not turn.followed:
                return _replied(seen, turn.reply, "transcript", turn.aborted)
        if not idle:
            return None
        if self._transcript and (not self._message or (turn and turn.finished)):
            return _replied(seen, self._transcript.last_reply(), "transcript")
        if not (self._message and self._watermark):
            return _replied(seen, None, "screen")
        reply = _cleaned(watermarks.new_lines(seen, self._watermark))
        needed = QUIET_AFTER_TEXT if reply else QUIET_AFTER_NOTHING
        if self._worked and not (seen.profile and seen.profile.transcript):
            needed = QUIET_AFTER_WORK
        if quiet < needed:
            return None
        if turn and self._transcript:
            return _replied(seen, self._transcript.last_reply(), "transcript")
        return _replied(seen, reply or None, "screen")

    def finished(self, seen: Observation) -> Outcome | None:
        """For when the agent has gone: its reply, if it got that far."""
        turn = (
            self._transcript.turn_of(self._message) if self._transcript and self._message else None
        )
        return _replied(seen, turn.reply, "transcript") if turn and turn.finished else None

    def _read(self, seen: Observation) -> Turn | None:
        if self._transcript is None and seen.profile:
            self._transcript = transcript.holding(
                seen.profile.transcript, seen.program.pid, self._message
            )
        if self._transcript and (size := self._transcript.size()) != self._size:
            self._size = size
            self._turn = self._transcript.turn_of(self._message) if self._message else None
        return self._turn


def _replied(seen: Observation, reply: str | None, source: str, aborted: bool = False) -> Outcome:
    return Outcome(**seen.fields(), reply=reply, source=source, interrupted=aborted)


def _cleaned(rows: list[str]) -> str:
    return re.sub(r"^[●•✦⏺] ", "", "\n".join(rows).strip())
