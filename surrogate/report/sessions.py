"""Makes the report of one machine, with a part for each session."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

from surrogate.audit import entry as audit
from surrogate.audit import log, timeline
from surrogate.audit.redact import redact
from surrogate.history import History, dialogs
from surrogate.history.dialogs import PastDialog
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.report import (
    Approval,
    Command,
    Failure,
    Report,
    SessionEnd,
    SessionReport,
)
from surrogate.model.session import Session, Sessions
from surrogate.model.settings import Settings
from surrogate.model.states import Delivery, Kind, Status
from surrogate.remote.addressing import sessions_here
from surrogate.report import git, subjects, totals, work
from surrogate.report.cost import Bill, Pricing
from surrogate.report.lane import Lane
from surrogate.report.subjects import Choice, Subject
from surrogate.store import launch_specs
from surrogate.system import diagnostics
from surrogate.system.json_io import Record, parsed

GIT_WORKERS = 4

_OF_LOG = ("approvals", "blocked_seconds", "commands", "undelivered")
_OF_HISTORY = (*work.KEYS, "approvals", "blocked_seconds", "restarts")

Unknown = dict[str, str]
Fields = tuple[dict[str, Any], Unknown]  # Some of a part's values, and what is unknown of them.


def report(
    context: Context,
    names: Sequence[str],
    tags: Mapping[str, str],
    seconds: float,
    with_marks: bool = False,
) -> Report:
    """What these sessions, or all, have done in so many last seconds."""
    settings, now = context.settings, time.time()
    start = max(0.0, now - seconds)
    listed, silent = _listed(settings)
    choice = subjects.choose(settings, listed, names, tags, start)
    # Git and the price library are programs of their own, and run while the transcripts are read.
    with ThreadPoolExecutor(GIT_WORKERS) as pool, Pricing() as pricing:
        checkouts = _Checkouts(settings, choice, start, pool)
        logged = _Logged(settings, choice.subjects, start)
        bills = [Bill(pricing, number) for number in range(len(choice.subjects))]
        parts = [*map(partial(_part, logged, start, with_marks), choice.subjects, bills)]
        parts = [*map(checkouts.added_to, map(_with_cost, parts, bills), choice.subjects)]
    times = log.timestamp(start), log.timestamp(now)
    return totals.report_of(parts, *times, choice.without_history, silent)


def _listed(settings: Settings) -> tuple[Sequence[Session], list[str]]:
    """The listed sessions, and the hosts that did not answer. Histories need no host."""
    try:
        listed = sessions_here(settings)
    except Error as error:
        if error.code != "unresponsive":
            raise
        diagnostics.warn(error.message)
        return [], ["the terminals' host"]
    return listed, [*listed.silent] if isinstance(listed, Sessions) else []


class _Logged:
    """The log's actions on these sessions, from one reading of it."""

    def __init__(self, settings: Settings, chosen: Sequence[Subject], since: float) -> None:
        origins = {key: each.origin for each in chosen for key in _keys(each)}
        self._records: dict[str, list[Record]] = defaultdict(list)
        self._trouble, self._begins = "", 0.0
        try:
            for record in log.since(settings, since):
                if origin := origins.get(str(record.get("target_key"))):
                    self._records[origin].append(record)
            self._begins = _trimmed_until(settings)
        except (OSError, Error) as error:
            self._trouble = f"the audit log cannot be read: {error}"

    def actions(self, subject: Subject) -> list[LoggedAction]:
        return timeline.select(timeline.Query(), self._records[subject.origin], None)[0]

    def gap(self, since: float) -> str:
        """Why the log is not whole from this time on, if it is not."""
        if self._trouble or self._begins <= since:
            return self._trouble
        return f"the audit log has been trimmed up to {log.timestamp(self._begins)}"


def _keys(subject: Subject) -> set[str]:
    runs = subject.past["runs"] if subject.past else []
    return {subject.session.key, *(run["session"]["key"] for run in runs)}


def _trimmed_until(settings: Settings) -> float:
    """The time of the log's first record, if there were earlier ones."""
    with log.snapshot(settings) as (archives, current, _):
        if archives:
            with archives[0].open("rb") as oldest:
                line = oldest.readline()
        else:
            line = current.readline() if current else b""
    first = parsed(line) or {}
    return audit_log.seconds(first.get("ts")) if first.get("seq", 1) != 1 else 0.0


class _Checkouts:
    """What has changed in the sessions' git checkouts. Each is read once."""

    def __init__(self, settings: Settings, choice: Choice, since: float, pool: Executor) -> None:
        self._since = since
        self._roots = {each.origin: each.checkout() for each in choice.subjects}
        self._users: dict[str | None, list[Subject]] = defaultdict(list)
        for each in choice.everyone:
            self._users[self._roots.get(each.origin) or each.checkout()].append(each)
        roots = {root for root in self._roots.values() if root}
        self._changes = {root: pool.submit(git.changes, settings, root, since) for root in roots}

    def added_to(self, part: SessionReport, subject: Subject) -> SessionReport:
        root = self._roots[subject.origin]
        found = self._changes[root].result() if root else _why_no_folder(subject)
        if isinstance(found, str):
            return part._replace(unknown={**part.unknown, "git": found}) if found else part
        others = [each.title for each in self._users[root] if each.origin != subject.origin]
        return part._replace(
            git=found.between(max(self._since, subject.began), subject.ended, others)
        )


def _why_no_folder(subject: Subject) -> str:
    if subject.is_remote:
        return "it works on another machine, or in a container"
    if not subject.folder:
        return "its folder is not known"
    return "" if os.path.isdir(subject.folder) else "its folder has gone"


def _part(
    logged: _Logged, since: float, with_marks: bool, subject: Subject, bill: Bill
) -> SessionReport:
    lane = Lane(since) if with_marks else None
    past, row, actions = subject.past, subject.row, logged.actions(subject)
    last_agent = past["agents"][-1]["hints"]["profile"] if past and past["agents"] else None
    agent = (row and row.agent) or last_agent
    values, unknown = _without_history("it has no history")
    if past:
        try:
            values, unknown = _of_history(past, subject.trouble, actions, since, bill, lane)
        except Exception as error:  # One damaged history must not cost the whole report.
            diagnostics.debug_traceback(error)
            values, unknown = _without_history(f"its history is damaged ({type(error).__name__})")
    if subject.is_remote and row and row.agent:
        unknown |= dict.fromkeys(work.KEYS, "its agent's transcripts are on another machine")
    values["commands"] = [_command(each) for each in actions if _is_command(each, bool(agent))]
    values["undelivered"] = [_undelivered(each) for each in actions if _has_not_arrived(each)]
    if gap := logged.gap(max(since, subject.began)):
        unknown |= dict.fromkeys(_OF_LOG, gap)
    if not (row.answered if row else subject.status == Status.ENDED):
        unknown["needs"] = "its host did not answer"
    # A count of nothing that may be too low tells nothing.
    values |= {key: None for key in (*_OF_LOG, "restarts") if key in unknown and not values[key]}
    is_ended = subject.status == Status.ENDED
    spec = launch_specs.load(subject.session.settings, subject.origin) if is_ended else None
    part = SessionReport(
        **subject.session.fields(),
        title=subject.title,
        status=subject.status,
        ui_hint=row.seen.kind if row else Kind.UNKNOWN,
        agent=agent,
        tags=dict(subject.tags),
        folder=redact(subject.folder) or None,
        needs=[*subject.needs],
        lost=bool(past and past["is_lost"]),
        ended=_end(past) if past else None,
        restartable=bool(spec),
        _is_job=bool(spec and spec["kind"] == Kind.UNKNOWN and not agent),
        **values,
        git=None,
        unknown=unknown,
    )
    return part._replace(_marks=lane.marks(part, subject)) if lane else part


def _with_cost(part: SessionReport, bill: Bill) -> SessionReport:
    if part.tokens is None:
        return part
    if isinstance(cost := bill.usd(), str):
        return part._replace(unknown={**part.unknown, "cost_usd": cost})
    return part._replace(cost_usd=round(cost, totals.COST_DIGITS))


def _without_history(why: str) -> Fields:
    return {**dict.fromkeys(_OF_HISTORY), "models": []}, dict.fromkeys(_OF_HISTORY, why)


def _of_history(
    past: History,
    trouble: str,
    actions: Sequence[LoggedAction],
    since: float,
    bill: Bill,
    lane: Lane | None,
) -> Fields:
    is_whole = past["whole_since"] <= since
    why = f"its history is whole only since {log.timestamp(past['whole_since'])}"
    done = work.Work(past, since, [*filter(None, [trouble, "" if is_whole else why])], bill, lane)
    asked = dialogs.oldest_first(past, actions, since, done.decisions)
    titles = {action.id: _actor_title(action) for action in actions if action.actor_alias}
    blocked = dialogs.blocked_seconds(asked, since)
    if lane:
        lane.add_waits(asked, past)
    values = {
        "restarts": sum(run["started"] >= since for run in past["runs"][1:]),
        **done.fields(),
        "blocked_seconds": None if blocked is None else round(blocked),
        "approvals": [_approval(each, titles) for each in asked if each.is_approval],
    }
    unknown = done.unknown() | dialogs.unknown(past, asked, since)
    return values, unknown if is_whole else dict.fromkeys(_OF_HISTORY, why) | unknown


def _approval(dialog: PastDialog, titles: Mapping[str | None, str]) -> Approval:
    """`titles` names who did each logged action, by its id."""
    at = dialog.closed or dialog.opened
    return Approval(
        ts=log.timestamp(at) if at else None,
        command=dialog.asked,
        by=dialog.by,
        actor=dialog.actor,
        id=dialog.id,
        _actor_title=titles.get(dialog.id) if dialog.actor else None,
    )


def _end(past: History) -> SessionEnd | None:
    if not (end := past["runs"][-1].get("end")):
        return None
    at = log.timestamp(end["at"])
    return SessionEnd(how=end["how"], ts=at, exact=end["is_exact"], exit_code=end["exit_code"])


def _is_command(action: LoggedAction, has_agent: bool) -> bool:
    if action.action == Action.NEW:
        return action.exit_code is not None and not has_agent
    is_done = action.decision == audit.ALLOW and action.outcome != audit.REPEATED
    return action.action == Action.RUN and is_done


def _command(action: LoggedAction) -> Command:
    line = action.detail or ""
    return Command(ts=action.ts, id=action.id, command=line, exit_code=action.exit_code)


def _has_not_arrived(action: LoggedAction) -> bool:
    return action.undelivered or action.delivery == Delivery.REJECTED


def _actor_title(action: LoggedAction) -> str:
    return audit_log.actor_title(action.to_dict())


def _undelivered(action: LoggedAction) -> Failure:
    cause = f"from {_actor_title(action)}: {action.message or action.reason}"
    return Failure(ts=action.ts, id=action.id, message=cause)
