"""Finds the end of an agent's turn: answered, failed or interrupted."""

import time
from contextlib import suppress

from surrogate.agents import limits
from surrogate.detect import conversation, hooked, watermarks
from surrogate.detect.agent import (
    BEGINS_WITHIN,
    QUIET_AFTER_NOTHING,
    QUIET_AFTER_TEXT,
    RESUMES_WITHIN,
    STATUS_LAG,
)
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import Transcript, Turn
from surrogate.gateway import hook_verdict
from surrogate.model.errors import command
from surrogate.model.results import Exit
from surrogate.model.results.session import Outcome
from surrogate.model.states import Status
from surrogate.store import session_state
from surrogate.store.session_state import SessionState
from surrogate.system import polling, processes

# An agent with no transcript that was seen working must look idle and unchanged for this long.
QUIET_AFTER_WORK = 0.5


def is_under_way(seen: Observation, stored: SessionState, within: float = STATUS_LAG) -> bool:
    """Whether the last message's turn has yet to end, though the agent may not show it so soon."""
    message = stored.get("message")
    if not (message and seen.profile) or time.time() - message["sent"] > within:
        return False
    found = conversation.holding(seen, message)
    turn = found.turn_of(message) if found else None
    return not (turn and turn.finished)


def holds_up_follow_up(seen: Observation, stored: SessionState) -> bool:
    """Whether the agent is in a turn that a `--follow-up` message has to wait for."""
    if not seen.profile or seen.dialog:
        return False
    return seen.status == Status.RUNNING or is_under_way(seen, stored)


class TurnWatch:
    """Follows the turn of surrogate's last message, so that it never returns the one before."""

    def __init__(self, stored: SessionState, own_turn_only: bool) -> None:
        self._message, self._watermark = stored.get("message"), stored.get("mark")
        self._own_turn_only = own_turn_only  # If not, the wait lasts until the agent is idle.
        self._transcript: Transcript | None = None  # It holds the message.
        self._named: Transcript | None = None  # The agent's hook has named it.
        self._named_version: object = None
        self._turn: Turn | None = None
        self._version: object = None
        self._worked = False
        self._quiet, self._settled = polling.Steady(), polling.Steady()

    @property
    def awaits_end(self) -> bool:
        """Whether the records have the message's turn, so that its end can be waited for there."""
        turn = self._turn
        return turn is not None and (self._own_turn_only or not turn.finished or turn.awaits_report)

    def version(self) -> object:
        followed = self._transcript or self._named
        return followed and followed.version()

    def has_named_news(self) -> bool:
        """Whether the transcript that the hook has named has changed since the last asking."""
        earlier, self._named_version = self._named_version, self._named and self._named.version()
        return earlier != self._named_version

    def look(self, seen: Observation) -> Outcome | None:
        turn, idle = self._read(seen), seen.status == Status.IDLE
        self._named = conversation.named_by_hook(seen)
        self._worked = self._worked or seen.status == Status.RUNNING
        settled = self._settled.seconds((seen.status, self._version))
        above_box = seen.screen.rows[: seen.box and seen.box.top]
        quiet = self._quiet.seconds((idle, self._version, above_box))
        if self._own_turn_only and turn and is_over(turn, seen, settled):
            return _outcome(seen, turn)
        if not idle:
            return None
        if self._message and not turn:
            return self._unrecorded(seen, quiet)
        if not self._own_turn_only:
            shown = conversation.on_show(seen, self._message)
            # A screen that has yet to draw the message looks like that of a new conversation.
            if turn and shown is None and (quiet < STATUS_LAG or self._may_yet_begin(seen, turn)):
                return None
            if not (turn and shown == self._transcript and not turn.followed):
                turn = shown.last_turn() if shown else None
            if turn is None:
                keeps_records = bool(seen.profile and seen.profile.transcript)
                blank = Turn(guessed=not keeps_records)
                return _outcome(seen, blank, "transcript" if shown else "screen")
            # An earlier process left it open. Its screen may never rest, as opencode's does not.
            if shown and not (turn.finished or self._message or _may_be_its_own(seen, shown)):
                return _outcome(seen, Turn(aborted=True))
        if turn is None or is_over(turn, seen, settled):
            return _outcome(seen, turn or Turn())
        if turn is self._turn and self._may_yet_begin(seen, turn):
            return None
        # The agent has stopped with no record of an end, as after a tool call that was declined.
        stopped = turn._replace(aborted=turn.reply is None)
        return _outcome(seen, stopped) if quiet >= QUIET_AFTER_TEXT else None

    def finished(self, seen: Observation) -> Outcome | None:
        """How the turn of an agent that has gone ended, if it got that far."""
        turn = self._read(seen)
        return _outcome(seen, turn) if turn and turn.finished and not turn.awaits_report else None

    def _may_yet_begin(self, seen: Observation, turn: Turn) -> bool:
        """Whether the turn may still begin. Only a state file can say at once that it will not."""
        assert self._message
        is_recent = time.time() - self._message["sent"] < BEGINS_WITHIN
        return is_recent and not (turn.began or turn.finished) and seen.reported is None

    def _unrecorded(self, seen: Observation, quiet: float) -> Outcome | None:
        """Judge by the screen an idle agent whose records lack the message, or that keeps none."""
        assert self._message and seen.profile
        rejection = hook_verdict.rejection_on_screen(seen, self._message, self._watermark)
        is_early = quiet < RESUMES_WITHIN or seen.may_show_submitted_text
        if rejection == hook_verdict.PUT_BACK and is_early:
            return None  # It may only be on its way out, and its record may be a moment behind.
        rows = watermarks.new_lines(seen, self._watermark) if self._watermark else []
        reply = watermarks.as_reply(rows)
        needed = QUIET_AFTER_TEXT if reply else QUIET_AFTER_NOTHING
        if self._worked and not seen.profile.transcript:
            needed = QUIET_AFTER_WORK
        if quiet < needed and not rejection:
            return None
        shown = None if self._own_turn_only else conversation.on_show(seen, None)
        if later := shown and shown.last_turn(since=self._message["sent"]):
            return _outcome(seen, later) if quiet >= needed else None
        turn = Turn(reply=reply or None, failure=rejection, rejected=bool(rejection), guessed=True)
        return _outcome(seen, turn, "screen")

    def _read(self, seen: Observation) -> Turn | None:
        self._transcript = self._transcript or conversation.holding(seen, self._message)
        if self._transcript and self._message:
            # A subagent's end may change only its own records, and so the agent's status.
            version = self._transcript.version(), seen.status
            if version != self._version:
                # An agent may take a turn out of its records again, but it has still happened.
                self._turn = self._transcript.turn_of(self._message) or self._turn
                self._version = version
        return self._turn


def is_over(turn: Turn, seen: Observation, settled: float) -> bool:
    """Whether the turn is over. Status and transcript have not changed for `settled` seconds."""
    if not turn.finished or turn.followed or turn.rejected:
        return turn.finished
    if turn.awaits_report:  # With no subagent at work any more, it has died without a word.
        return seen.status == Status.IDLE and settled >= STATUS_LAG
    if seen.status == Status.IDLE:
        return not turn.may_resume or settled >= RESUMES_WITHIN or _has_told_of_end(turn, seen)
    if seen.dialog:  # A panel hides whether the agent is idle, but asks nothing of the turn.
        return not seen.dialog.asks and settled > STATUS_LAG
    return not turn.may_resume and settled > STATUS_LAG


def _may_be_its_own(seen: Observation, transcript: Transcript) -> bool:
    """Whether the last turn has had any event since the agent started, or can outlive a process."""
    age = processes.now() - processes.birth(seen.program.pid)
    return bool(transcript.reader.goes_on) or any(transcript.newest_first(time.time() - age))


def _has_told_of_end(turn: Turn, seen: Observation) -> bool:
    """Whether the hook has just told of this end. A pause before more work brings no such word."""
    said = seen.hook and seen.hook.state
    if not said or said.in_turn or turn.failure or time.time() - said.at > STATUS_LAG:
        return False
    with suppress(OSError):
        return not hooked.pending(seen)
    return False


def _outcome(seen: Observation, turn: Turn, source: str = "transcript") -> Outcome:
    alias = seen.session.alias
    if turn.failure is None:
        ended = Outcome(
            **seen.fields(), reply=turn.reply, source=source, interrupted=turn.is_cut_short
        )
        guess = (
            f"the end of this turn and its reply are a guess from the screen of "
            f"{seen.session.title}: it may have failed, or only paused"
        )
        return ended._replace(guessed=True)._warned([guess]) if turn.guessed else ended
    result = Outcome(**seen.fields(), source=source, interrupted=False, _rejected=turn.rejected)
    next_commands = [command("clear", alias)] if turn.rejected else []
    next_commands.append(command("read", alias))
    retry = limits.public_facts(turn.cause and turn.cause.for_process(seen.program.pid))
    if retry["retryable"] and session_state.has_retry(session_state.load(seen.session)):
        next_commands.append(command("queue", alias))
        advice = "so send it nothing while `queue` lists a message to go on: that would call it off"
        result = result._warned([f"{seen.session.title} has --retry, {advice}"])
    return result._failed(Exit.TURN_FAILED, "turn-failed", turn.failure, *next_commands, **retry)
