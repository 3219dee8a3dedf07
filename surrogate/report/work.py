"""Adds up a session's turns and tokens, in one reading of each of its transcripts."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from surrogate.audit import log
from surrogate.audit.redact import redact
from surrogate.history import History, conversations, dialogs, turns, usage
from surrogate.history.conversations import Span
from surrogate.history.turns import PastTurn
from surrogate.model.results.report import Failure, Turns
from surrogate.model.states import TurnOutcome
from surrogate.report.cost import Bill
from surrogate.report.lane import Lane
from surrogate.system import diagnostics, polling

KEYS = ("turns", "working_seconds", "tokens", "cost_usd", "last_reply")
MOST_FAILURES = 100  # The words of so many last failures are given.
FAILURE_CHARS = 1000
OVERLAPS_WITHIN = 1000  # A turn lasts through at most so many later ones.


class Work:
    """What a session's transcripts tell of the time from `since` on."""

    def __init__(
        self, past: History, since: float, gaps: Sequence[str], bill: Bill, lane: Lane | None
    ) -> None:
        """`gaps` are the caller's own reasons why turns may be missing."""
        self._since, self._seconds, self._bill, self._lane = since, 0.0, bill, lane
        self._outcomes, self._failures = Counter[TurnOutcome](), list[Failure]()
        self._stretches = deque[tuple[float, float]](maxlen=OVERLAPS_WITHIN)  # The latest is first.
        self._last_answered: PastTurn | None = None
        self._has_agent, self._gaps = (
            bool(past["agents"]),
            [*gaps, *conversations.gaps(past, since)],
        )
        self.decisions = dialogs.Decisions(past, since)
        self._spans: list[Span] = []  # These could be read.
        for span in conversations.spans(past):
            polling.check_cancelled()
            if span.until >= since:
                self._read(span)

    def fields(self) -> dict[str, Any]:
        """The values of `KEYS`, and `models`. The cost is left to the owner of the bill."""
        if not self._has_agent or (self._gaps and not self._has_found_any()):
            return {**dict.fromkeys(KEYS), "models": []}
        counts = {outcome.value: self._outcomes[outcome] for outcome in TurnOutcome}
        words = self._last_answered and self._last_answered.words
        return {
            "turns": Turns(**counts, failures=sorted(self._failures, key=lambda each: each.ts)),
            "working_seconds": round(self._seconds),
            "tokens": None if self._lacks_tokens() else self._bill.tokens(),
            "models": self._bill.models(),
            "cost_usd": None,
            "last_reply": redact(words) if words else None,
        }

    def unknown(self) -> dict[str, str]:
        """By its key, why a value is None or may be too low."""
        found = dict.fromkeys(KEYS, "; ".join(dict.fromkeys(self._gaps))) if self._gaps else {}
        if self._lacks_tokens():
            why = "its transcripts have no count of tokens for that time"
        else:
            why = (self._outcomes and usage.why_too_low(self._spans, self._outcomes)) or ""
        if why:
            found = {"tokens": why, "cost_usd": why, **found}
        return found

    def _has_found_any(self) -> bool:
        return bool(self._outcomes or self._bill.models())

    def _lacks_tokens(self) -> bool:
        """Whether a model has answered, and yet no request was counted."""
        return TurnOutcome.ANSWERED in self._outcomes and not self._bill.models()

    def _read(self, span: Span) -> None:
        since, count = self._since, self._bill.add
        try:
            with closing(usage.counting(span, span.records(), since, count)) as records:
                for turn in turns.of_span(span, self.decisions.noting(span, records), since):
                    self._add_turn(turn)
            usage.count_subagents(span, since, count)
            self._spans.append(span)
        except Exception as error:  # An agent writes the file, so it may hold anything.
            diagnostics.debug_traceback(error)
            cause = getattr(error, "strerror", None) or type(error).__name__
            self._gaps.append(f"{redact(str(span.transcript.path))} cannot be read ({cause})")

    def _add_turn(self, turn: PastTurn) -> None:
        self._outcomes[turn.outcome] += 1
        ended = time.time() if turn.outcome == TurnOutcome.UNDER_WAY else turn.ended
        self._add_time(max(turn.began, self._since), ended)
        if self._lane:
            self._lane.add_turn(turn, ended)
        if turn.outcome == TurnOutcome.FAILED and len(self._failures) < MOST_FAILURES:
            words = redact(turn.words or "")[:FAILURE_CHARS]
            self._failures.append(Failure(ts=log.timestamp(turn.ended), id=turn.id, message=words))
        is_later = not self._last_answered or turn.ended > self._last_answered.ended
        if turn.outcome == TurnOutcome.ANSWERED and turn.words and is_later:
            self._last_answered = turn

    def _add_time(self, began: float, ended: float) -> None:
        """Count a turn's time, less what is counted. Others pass while one awaits its subagent."""
        ended = max(began, ended)
        while self._stretches and self._stretches[-1][0] < ended and began < self._stretches[-1][1]:
            start, end = self._stretches.pop()
            self._seconds -= end - start
            began, ended = min(began, start), max(ended, end)
        self._stretches.append((began, ended))
        self._seconds += ended - began
