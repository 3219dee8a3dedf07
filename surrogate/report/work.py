"""Adds up a session's turns and tokens, in one reading of each of its transcripts."""

import time
from collections import Counter

from surrogate.agents.transcript_events import Usage
from surrogate.audit import log
from surrogate.audit.redact import redact
from surrogate.history import History, conversations, turns, usage
from surrogate.history.turns import PastTurn
from surrogate.model.results.report import Failure, Tokens, Turns
from surrogate.model.states import TurnOutcome

MOST_FAILURES = 20  # The words of so many last failures are given.


class Work:
    """What a session's transcripts tell of the time from `since` on."""

    def __init__(self, past: History, since: float) -> None:
        self._since = since
        self._outcomes, self._failures = Counter[TurnOutcome](), list[PastTurn]()
        self._tokens = Counter[str]()
        self._last_answered: PastTurn | None = None
        self.seconds = 0.0
        self.unknown: dict[str, str] = {}  # By the report's key, why a figure may be too low.
        for span in conversations.spans(past):
            records = usage.counting(span, span.records(), since, self._add_request)
            for turn in turns.of_span(span, records, since):
                self._add_turn(turn)
            usage.count_subagents(span, since, self._add_request)

    def turns(self) -> Turns:
        failures = [
            Failure(ts=log.timestamp(turn.ended), id=turn.id, message=redact(turn.words or ""))
            for turn in sorted(self._failures)
        ]
        counts = {outcome.value: self._outcomes[outcome] for outcome in TurnOutcome}
        return Turns(**counts, failures=failures)

    def tokens(self) -> Tokens:
        return Tokens(**{key: self._tokens[key] for key in sorted(Tokens._attributes)})

    def last_reply(self) -> str | None:
        words = self._last_answered and self._last_answered.words
        return redact(words) if words else None

    def _add_turn(self, turn: PastTurn) -> None:
        self._outcomes[turn.outcome] += 1
        ended = time.time() if turn.outcome == TurnOutcome.UNDER_WAY else turn.ended
        self.seconds += max(0.0, ended - max(turn.began, self._since))
        if turn.outcome == TurnOutcome.FAILED and len(self._failures) < MOST_FAILURES:
            self._failures.append(turn)
        if turn.outcome == TurnOutcome.ANSWERED and turn.words:
            self._last_answered = max(turn, self._last_answered or turn)

    def _add_request(self, request: Usage, at: float) -> None:
        self._tokens.update({key: getattr(request, key) for key in Tokens._attributes})
