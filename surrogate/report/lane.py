"""Collects the marks on one session's timeline: work, waits, failures, approvals and gaps."""

import re
import time
from collections.abc import Iterable
from itertools import pairwise

from surrogate.audit.redact import redact
from surrogate.history import History
from surrogate.history.dialogs import PastDialog
from surrogate.history.turns import PastTurn
from surrogate.model import text
from surrogate.model.results.audit_log import seconds
from surrogate.model.results.report import Approval, Mark, SessionReport
from surrogate.model.states import Answerer, Ending, MarkKind, NeedKind, TurnOutcome
from surrogate.report.subjects import Subject

MOST_MARKS = 3000  # A lane keeps so many last ones, and has a gap for the rest.
ABOUT_CHARS = 120
MASKED_CHARS = 4000  # A secret that starts in the part that is shown ends within so many.

_BOOKENDS = rf"{re.escape(text.OPENING)}[^\]]*\]|{re.escape(text.CLOSING)}"
_TURNS = {
    TurnOutcome.ANSWERED: "Turn",
    TurnOutcome.FAILED: "Turn",
    TurnOutcome.CUT_OFF: "Turn",
    TurnOutcome.INTERRUPTED: "Turn, interrupted",
    TurnOutcome.UNDER_WAY: "Turn, under way",
}
_WAITS: dict[str, str] = {
    NeedKind.HANDOFF: "Handed to a person",
    NeedKind.STALLED: "Stalled",
    NeedKind.DRAFT: "Held up by a draft",
}
_ENDS: dict[str, str] = {Ending.LOST: "Lost with its host", Ending.PRUNED: "Ended on purpose"}


class Lane:
    def __init__(self, since: float) -> None:
        self._since, self._now, self._marks = since, time.time(), list[Mark]()

    def add_turn(self, turn: PastTurn, ended: float) -> None:
        task = re.sub(_BOOKENDS, "", turn.messages[0][:MASKED_CHARS])
        self._add(MarkKind.WORK, turn.began, ended, _TURNS[turn.outcome], task)
        if turn.outcome == TurnOutcome.FAILED:
            self._add(MarkKind.FAILURE, ended, ended, "Turn failed", turn.words or "")
        elif turn.outcome == TurnOutcome.CUT_OFF:
            self._add(MarkKind.FAILURE, ended, ended, "Turn cut off", task)

    def add_waits(self, dialogs: Iterable[PastDialog], past: History) -> None:
        for each in dialogs:
            closed = self._now if each.stands else each.closed
            if each.opened and not closed:
                label = "Waited for an answer, for an unknown time"
                self._add(MarkKind.WAITING, each.opened, each.opened, label, each.asked)
            elif each.opened and closed and closed > each.opened:
                label = "Waits for an answer" if each.stands else "Waited for an answer"
                self._add(MarkKind.WAITING, each.opened, closed, label, each.asked)
        last_end = past["runs"][-1].get("end")
        for need in past["needs"]:
            if label := _WAITS.get(need["kind"], ""):
                until = need.get("until", last_end["at"] if last_end else self._now)
                self._add(MarkKind.WAITING, need["since"], until, label, need["detail"])

    def marks(self, part: SessionReport, subject: Subject) -> list[Mark]:
        """All the marks, with those that the session's finished part and its history tell of."""
        for each in part.approvals or ():
            self._add_at(MarkKind.APPROVAL, each.ts, f"Approved {_by(each)}", each.command)
        for ran in part.commands or ():
            kind = MarkKind.FAILURE if ran.exit_code else MarkKind.WORK
            end = "with no end seen" if ran.exit_code is None else f"exit {ran.exit_code}"
            self._add_at(kind, ran.ts, f"Command, {end}", ran.command)
        for missed in part.undelivered or ():
            self._add_at(MarkKind.FAILURE, missed.ts, "Message not delivered", missed.message)
        self._add_gaps(part, subject)
        marks = sorted(self._marks, key=lambda mark: mark.began)
        if len(marks) <= MOST_MARKS:
            return marks
        label = f"{len(marks) - MOST_MARKS:,} earlier marks are left out"
        times = {"began": marks[0].began, "ended": marks[-MOST_MARKS].began}
        return [Mark(kind=MarkKind.GAP, **times, label=label, about=""), *marks[-MOST_MARKS:]]

    def _add_gaps(self, part: SessionReport, subject: Subject) -> None:
        for run, later in pairwise([*(subject.past["runs"] if subject.past else ()), None]):
            if run and (end := run.get("end")):
                label = _ENDS.get(end["how"], "Ended")
                label += "" if end["is_exact"] else ", then or earlier"
                self._add(MarkKind.GAP, end["at"], later["started"] if later else self._now, label)
        if why := part.unknown.get("turns"):
            until = min(subject.ended, self._now)
            self._add(MarkKind.GAP, subject.began, until, "Not fully known", why)

    def _add_at(self, kind: MarkKind, stamp: str | None, label: str, about: str) -> None:
        self._add(kind, seconds(stamp), seconds(stamp), label, about)

    def _add(self, kind: MarkKind, began: float, ended: float, label: str, about: str = "") -> None:
        if ended < self._since:
            return
        said = " ".join(redact(text.plain(about[:MASKED_CHARS])).split())
        said = text.shortened(said, ABOUT_CHARS)
        began = min(began, self._now)  # A record with no time counts as infinitely late.
        ended = max(began, min(ended, self._now))
        self._marks.append(Mark(kind=kind, began=began, ended=ended, label=label, about=said))


def _by(approval: Approval) -> str:
    if approval.by == Answerer.TERMINAL:
        return "in the terminal"
    if approval.by == Answerer.AGENT and approval._actor_title:
        return f"by {approval._actor_title}"
    return {None: "by somebody", "agent": "by an agent"}.get(approval.by, f"by a {approval.by}")
