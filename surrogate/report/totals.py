"""Makes one report of its sessions' parts, from one machine or from several."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from surrogate.model.results import Frozen
from surrogate.model.results.report import Report, SessionReport, Tokens, Totals, TurnCounts
from surrogate.model.views import urgency

F = TypeVar("F", bound=Frozen)
N = TypeVar("N", int, float)

COST_DIGITS = 6


def joined(reports: Sequence[Report], unanswered: Sequence[str]) -> Report:
    """One report from those of several machines. `unanswered` names the machines that gave none."""
    return report_of(
        [part for each in reports for part in each.sessions],
        since=reports[0].since,
        until=reports[0].until,
        without_history=sum(each.without_history for each in reports),
        unanswered=[*(name for each in reports for name in each.unanswered), *unanswered],
    )._warned([warning for each in reports for warning in each.warnings])


def report_of(
    parts: Sequence[SessionReport],
    since: str,
    until: str,
    without_history: int,
    unanswered: Sequence[str],
) -> Report:
    return Report(
        since=since,
        until=until,
        count=len(parts),
        sessions=sorted(parts, key=lambda part: urgency(part.needs)),
        totals=_totals(parts, is_whole=not unanswered),
        without_history=without_history,
        unanswered=[*unanswered],
    )


def _totals(parts: Sequence[SessionReport], is_whole: bool) -> Totals:
    checkouts = [part.git for part in parts if part.git]
    commits = {commit.id for checkout in checkouts for commit in checkout.commits}
    cost = _sum(part.cost_usd for part in parts)
    unknown = {"commits" if key == "git" else key for part in parts for key in part.unknown}
    sums = Totals._attributes - {"incomplete"}
    return Totals(
        turns=_sum_of_counts(TurnCounts, [part.turns for part in parts]),
        working_seconds=_sum(part.working_seconds for part in parts),
        blocked_seconds=_sum(part.blocked_seconds for part in parts),
        approvals=_sum(len(part.approvals) for part in parts if part.approvals is not None),
        tokens=_sum_of_counts(Tokens, [part.tokens for part in parts]),
        cost_usd=cost and round(cost, COST_DIGITS),
        commits=len(commits) if checkouts else None,
        incomplete=sorted(sums & unknown if is_whole else sums),
    )


def _sum(values: Iterable[N | None]) -> N | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _sum_of_counts(kind: type[F], values: Sequence[F | None]) -> F | None:
    known = [vars(value) for value in values if value]
    sums = {key: sum(each[key] for each in known) for key in kind.__annotations__}
    return kind(**sums) if known else None
