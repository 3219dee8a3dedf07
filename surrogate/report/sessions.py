"""Chooses the sessions of a report, and makes each one's part of it."""

import time
from collections.abc import Mapping, Sequence

from surrogate import history, hosts
from surrogate.audit import log, redact, timeline
from surrogate.fleet.needs import Notes
from surrogate.fleet.survey import Row, row_of_lost, survey
from surrogate.history import History, conversations, dialogs
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.report import Approval, Report, SessionReport
from surrogate.model.views import urgency
from surrogate.report.work import Work
from surrogate.verbs import ends

SINCE = "12h"


def report(
    context: Context, names: Sequence[str], tags: Mapping[str, str], since: float | str | None
) -> Report:
    settings = context.settings
    start = time.time() - durations.seconds_of(SINCE if since is None else since)
    listed = hosts.sessions(settings)
    ends.settle(settings)
    rows = {row.session.key: row for row in survey(listed)}
    wanted = {ends.recall(settings, name, listed)[1] for name in names}
    logged, _ = timeline.select(timeline.Query(), log.since(settings, start), None)
    notes, parts = Notes(settings), []
    for past in history.newest_first(settings, start):
        if (names and past["origin"] not in wanted) or not redact.tags_match(tags, past["tags"]):
            continue
        session = history.session_of(settings, past)
        if row := rows.get(session.key):
            conversations.note_shown(row.seen, row.state)
        with history.editing(settings, past["origin"]) as completed:
            conversations.complete(settings, completed)
        keys = {run["session"]["key"] for run in past["runs"]}
        its = [action for action in logged if action.target_key in keys]
        parts.append(_part(completed, row or row_of_lost(session), notes, its, start))
    parts.sort(key=lambda part: urgency(part.needs))
    return Report(since=log.timestamp(start), count=len(parts), sessions=parts)


def _part(
    past: History, row: Row, notes: Notes, logged: Sequence[LoggedAction], since: float
) -> SessionReport:
    work, asked = Work(past, since), [*dialogs.oldest_first(past, logged)]
    approvals = [
        Approval(
            ts=log.timestamp(each.closed) if each.closed else None,
            command=each.asked,
            by=each.by,
            actor=each.actor,
            id=each.id,
        )
        for each in asked
        if each.is_approval
    ]
    blocked = dialogs.blocked_seconds(asked, since)
    return SessionReport(
        **row.session.fields(),
        status=row.seen.status,
        agent=past["agents"][-1]["hints"]["profile"] if past["agents"] else None,
        tags=past["tags"],
        needs=row.or_unknown(notes.needs),
        turns=work.turns(),
        working_seconds=round(work.seconds),
        blocked_seconds=None if blocked is None else round(blocked),
        approvals=approvals,
        tokens=work.tokens(),
        cost_usd=None,
        last_reply=work.last_reply(),
        unknown=work.unknown,
    )
