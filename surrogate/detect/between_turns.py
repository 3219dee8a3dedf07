"""Whether an agent is between turns, which is when it can open no dialog.

An idle screen does not settle that. An agent looks idle just after Enter, before a retry, and
before it takes up a subagent's report, so its records must agree, or its screen stand still.
"""

import math
import time
from enum import Enum, auto

from surrogate.detect.observation import Observation
from surrogate.model.states import Status
from surrogate.store.session_state import Message, SessionState
from surrogate.system import polling, terminal

UNREADABLE = "it looks idle, but its records may tell of work and cannot be read"

STATUS_LAG = 2.0  # A state file or a spinner may be this far behind a key, or the transcript.
QUIET_AFTER_TEXT = 3.0  # A turn with no record of its end is over after this long with no change.
QUIET_AFTER_NOTHING = 15.0  # A message gets this long to show in the records.
RESUMES_WITHIN = 0.3  # An agent can look idle this long between a failure and its retry.
# Gemini CLI looks idle while it parses a message, and a long one takes it most of a minute.
BEGINS_WITHIN = 120.0
SLOWEST_SPINNER = 1.5  # Even a sign of work that only counts seconds changes within this time.


class TurnState(Enum):
    UNDER_WAY = auto()
    UNCLEAR = auto()  # The agent looks idle, and more looks may tell.
    OVER = auto()


class TurnObserver:
    """Tells the state of one agent's turn, from a series of looks."""

    def __init__(self) -> None:
        self._still = polling.Steady()

    def state(self, seen: Observation, stored: SessionState) -> TurnState:
        above_box = seen.screen.rows[: seen.box and seen.box.top]
        still = self._still.seconds((seen.status, above_box))
        if seen.status_rule.startswith(UNREADABLE):
            return TurnState.UNCLEAR
        if not seen.profile or seen.status != Status.IDLE:
            return TurnState.UNDER_WAY
        needed = _by_records(seen, stored) if seen.profile.transcript else _by_screen(seen, stored)
        if needed is None:
            return TurnState.UNDER_WAY
        return TurnState.OVER if still >= needed else TurnState.UNCLEAR


def has_yet_to_begin(seen: Observation, message: Message | None) -> bool:
    """Whether the agent has recorded this message lately, and nothing since."""
    if not message or seen.reported or time.time() - message["sent"] >= BEGINS_WITHIN:
        return False
    from surrogate.detect import conversation

    ours = conversation.holding(seen, message)
    turn = ours and ours.turn_of(message)
    return bool(turn and not (turn.began or turn.finished))


def _by_screen(seen: Observation, stored: SessionState) -> float:
    """For how long an idle agent that keeps no records must stand still."""
    if time.time() - stored.get("entered", 0.0) < QUIET_AFTER_TEXT:
        return math.inf
    silent = time.time() - (terminal.last_active(seen.program.terminal) or time.time())
    return 0.0 if silent > terminal.STAMP_STEP + SLOWEST_SPINNER else SLOWEST_SPINNER


def _by_records(seen: Observation, stored: SessionState) -> float | None:
    """For how long an idle agent with a transcript must stand still. None if it is at work."""
    entered, message = stored.get("entered", 0.0), stored.get("message")
    is_early = time.time() - entered < STATUS_LAG
    if seen.reported and not is_early:
        return 0.0
    from surrogate.detect import conversation

    shown, ours = conversation.on_show(seen, message), conversation.holding(seen, message)
    if is_early and not (shown and shown.last_turn(since=entered)):
        return math.inf
    if ours and has_yet_to_begin(seen, message):
        return None
    if message and message["agent"] == seen.program.pid and not (seen.reported or ours):
        is_recent = time.time() - message["sent"] < QUIET_AFTER_NOTHING
        if is_recent and not (seen.box and seen.box.text):
            return QUIET_AFTER_TEXT
    if not (shown and (last := shown.last_turn())):
        return 0.0
    if not last.finished:  # Some agents record no end after a tool call that was declined.
        return QUIET_AFTER_TEXT
    if last.awaits_report:
        return STATUS_LAG
    may_resume = last.may_resume and time.time() - shown.version()[0] < RESUMES_WITHIN
    return RESUMES_WITHIN if may_resume else 0.0
