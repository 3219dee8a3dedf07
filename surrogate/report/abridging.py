"""Cuts a report down to a size that a model's context can take."""

from collections.abc import Mapping
from typing import Any

from surrogate.model.results import Frozen
from surrogate.model.results.report import Report, SessionReport
from surrogate.system import json_io

MOST_BYTES = 24_000
# Each step keeps so many last items of a list, and so many characters of a text.
_STEPS = ((50, 4000), (20, 1000), (5, 400), (2, 200), (0, 120))
_WHOLE = ("needs", "models")  # These lists are short, or what the reader came for.


def abridged(report: Report) -> Report:
    """The report, with less of each session if need be, and then with fewer. The totals stay."""
    if _size(report) <= MOST_BYTES:
        return report
    warning = "lists and texts are cut to fit; name fewer sessions to get more of each"
    for items, chars in _STEPS:
        parts = [_part(part, items, chars) for part in report.sessions]
        if _size(shorter := report._replace(sessions=parts)._warned([warning])) <= MOST_BYTES:
            return shorter
    room, kept = MOST_BYTES - _size(shorter._replace(sessions=[])) - 200, []
    for part in parts:
        if (room := room - _size(part) - 1) >= 0:
            kept.append(part)
    warning = f"only the first {len(kept)} of {report.count} sessions fit; the totals are of all"
    return shorter._replace(sessions=kept)._warned([warning])


def _part(part: SessionReport, items: int, chars: int) -> SessionReport:
    omitted: dict[str, int] = {}

    def cut(key: str, value: Any) -> Any:
        if isinstance(value, Frozen):
            return value._replace(**{key: cut(key, each) for key, each in vars(value).items()})
        if isinstance(value, Mapping):
            return {key: cut(key, each) for key, each in value.items()}
        if isinstance(value, tuple):
            if key not in _WHOLE and len(value) > items:
                omitted[key] = len(value) - items
            return [cut(key, each) for each in value[omitted.get(key, 0) :]]
        return value[:chars] + "…" if isinstance(value, str) and len(value) > chars else value

    shorter: SessionReport = cut("", part)
    return shorter._replace(omitted=omitted) if omitted else shorter


def _size(value: Frozen) -> int:
    return len(json_io.dumps(value.to_dict()))
