"""Waiting on what a session prints: for a pattern, or for silence."""

import re

from surrogate import hosts
from surrogate.model.errors import Ended
from surrogate.model.results.session import (
    Outcome,
)
from surrogate.model.session import Session
from surrogate.model.states import ASKING, Status
from surrogate.observe import jobs, prompts, state, watermarks
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.system import polling
from surrogate.system.patterns import Pattern
from surrogate.verbs.waiting import outcome

BLOCKED_FOR = 0.5  # A wait for output gives up on a session that has asked for this long.


def for_pattern(session: Session, pattern: Pattern, everything: bool, timeout: float) -> Outcome:
    remembered = memory.load(session)
    watermark, job = remembered.get("mark"), remembered.get("job")
    still, searched = polling.Steady(), None

    def lines(seen: Observation) -> list[str]:
        if everything or not watermark:
            return hosts.of(session).lines(session)
        if job and not job.get("typed_into") and not seen.screen.modes.alternate:
            return jobs.output(seen, job["id"]).lines
        return [
            line
            for line in watermarks.new_lines(seen, watermark)
            if not re.fullmatch(jobs.MARKER, line)
        ]

    def look() -> Outcome | None:
        nonlocal searched
        seen = state.observe(session)
        shown = (seen.screen.top, seen.screen.scrollback, seen.screen.rows)
        if shown != searched:
            searched = shown
            try:
                found = pattern.first(lines(seen))
            except Ended:
                found = None
            if found is not None:
                return Outcome(**seen.fields(), line=found)
        return _stopped(seen, still.seconds((seen.status, shown)))

    result = polling.until(look, timeout, lambda: state.quick_reading(session))
    return result or outcome.timed_out(state.observe(session), timeout, f"show {pattern.source!r}")


def for_silence(session: Session, seconds: float, timeout: float) -> Outcome:
    still = polling.Steady()

    def look() -> Outcome | None:
        seen = state.observe(session)
        quiet = still.seconds((seen.screen.top, seen.screen.scrollback, seen.screen.styled_rows))
        if seen.status == Status.ENDED or quiet >= seconds:
            return _stopped(seen, BLOCKED_FOR) or Outcome(**seen.fields())
        return None

    result = polling.until(look, timeout)
    return result or outcome.timed_out(state.observe(session), timeout, "fall silent")


def _stopped(seen: Observation, quiet: float) -> Outcome | None:
    """The result, if no more output can come. A program that merely reads may still print."""
    if seen.status == Status.ENDED:
        return outcome.ended(seen)
    asks = prompts.is_question(seen.screen.before_cursor) or prompts.is_pager(seen.screen)
    blocked = seen.status in ASKING and (asks or seen.status != Status.AWAITING_INPUT)
    return outcome.asking(seen) if blocked and quiet >= BLOCKED_FOR else None
