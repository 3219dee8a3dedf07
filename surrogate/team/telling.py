"""Tells an owner what waits in its inbox, each thing once.

The watcher only queues a message. Its courier decides what that says, just before it types. It
takes every report that still stands, and marks each as sent in that message. So things close in
time share a message, and a message that a killed watcher queued twice finds nothing left to say.

Only these messages wake an owner that has ended its turn, so a budget on them ends any exchange.
Input from a person or a script, to the owner or to a lead above it, fills the budget again.
"""

import time
from collections.abc import Sequence
from pathlib import Path

from surrogate import hosts, queue
from surrogate.audit import entry as audit
from surrogate.audit import timeline
from surrogate.detect import state
from surrogate.fleet import survey
from surrogate.fleet.needs import Notes
from surrogate.fleet.survey import Row
from surrogate.gateway import delivery
from surrogate.gateway.guards.call import Call
from surrogate.identity.caller import ITSELF
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Refused
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import NeedKind, Status, TurnOutcome
from surrogate.queue import blockers, undelivered
from surrogate.queue.blockers import Obstacle
from surrogate.queue.message import PendingMessage
from surrogate.store import launch_specs, reports, session_state, watch_list
from surrogate.store.reports import ENDED, FINISHED, RECHECK, Fate, Inbox, Report
from surrogate.team import findings, messages, senders, wording
from surrogate.team.senders import Party
from surrogate.verbs import continuing, cut_offs

MOST_IN_MESSAGE = 20
# An owner's budget has so many reports of one worker's dialogs, so many others of one worker, and
# so many in all. The last holds if it keeps starting new workers.
MOST_DIALOGS, MOST_OTHERS, MOST_IN_ALL = 200, 30, 1000
ALL = "all"


def is_to_offer(report: Report) -> bool:
    return report["fate"] == Fate.WAITING and not report["is_offered"]


def offer(context: Context, origin: str) -> bool:
    """Queue a message for the new reports in this owner's inbox. False if it can take none now."""
    settings = context.settings
    if any(_is_ours(file) for file in queue.files(queue.folder(settings, origin))):
        return True  # Its courier takes them along, or else the next round offers them.
    listed = hosts.sessions(settings)
    owner = _listed(origin, listed)
    if not (owner and (seen := state.observe(owner)).profile and seen.status != Status.ENDED):
        return False
    if not (due := _due(context, origin, owner, listed, "")):
        return True
    fate = Fate.WAITING
    try:
        said = wording.message([*due.values()])
        asked = queue.Recheck(kind=RECHECK, facts={})
        messages.send(context, owner, listed, said, asked, lifetime=reports.KEPT_FOR)
    except Refused as refusal:
        if refusal.code == "queue-full" or not blockers.is_final(refusal):
            return False
        fate = Fate.REFUSED
    with reports.editing(settings, origin) as inbox:
        for report in inbox["reports"]:
            if report["id"] in due and report["fate"] == Fate.WAITING:
                report.update({"is_offered": True, "fate": fate})
    return True


def recheck(pending: PendingMessage, call: Call) -> Obstacle | None:
    """For the courier: make the message say what stands now, and mark that as sent."""
    due = _due(pending.context, pending.origin, call.seen.session, pending.sessions, pending.id)
    if not due:
        raise blockers.Needless("what it was about is over, or has been told")
    if (said := wording.message([*due.values()])) != pending.message["text"]:
        pending.message["text"] = said
        queue.rewrite(pending.file, pending.message)
        return Obstacle("changed", "what it says has changed")  # The guards judge it anew.
    with reports.editing(pending.settings, pending.origin) as inbox:
        for report in inbox["reports"]:
            if report["id"] in due and report["fate"] == Fate.WAITING:
                report.update({"fate": Fate.SENT, "message": pending.id})
                for name in _budgets(report):
                    inbox["spent"].setdefault(name, []).append(time.time())
    return None


def _is_ours(file: Path) -> bool:
    return queue.facts_of(queue.read(file), RECHECK) is not None


def _listed(origin: str, listed: Sequence[Session]) -> Session | None:
    return launch_specs.successor(origin, origin, listed)


def _due(
    context: Context, origin: str, owner: Session, listed: Sequence[Session], message_id: str
) -> dict[str, str]:
    """The text of each report that this message should have, by its id. Others get their fates."""
    settings, inbox = context.settings, reports.load(context.settings, origin)
    # A message can be put back with nothing typed, and then it keeps its reports.
    its = [
        report
        for report in inbox["reports"]
        if (report["fate"] == Fate.WAITING and report["due"] <= time.time())
        or (message_id and report["message"] == message_id)
    ]
    due, fates = dict[str, str](), dict[str, Fate]()
    for report in its:
        if len(due) == MOST_IN_MESSAGE:
            break
        worker = _listed(report["worker"], listed)
        row = survey.survey([worker])[0] if worker else None
        if reports.is_heard(inbox, report):
            fates[report["id"]] = Fate.HEARD
        elif _is_series_known(inbox, report) or _is_over(settings, report, origin, row):
            fates[report["id"]] = Fate.OVER
        elif not report["message"] and (budget := _used_up(settings, origin, inbox, report)):
            _tell_person(context, origin, owner, report, f"{budget} {inbox['spent'][budget][-1]}")
            fates[report["id"]] = Fate.HELD
        else:
            due[report["id"]] = wording.item(context, report, owner, row, listed)
    if fates:
        with reports.editing(settings, origin) as inbox:
            for report in (each for each in inbox["reports"] if each["id"] in fates):
                if report["message"] in ("", message_id):
                    report.update({"fate": fates[report["id"]], "message": ""})
    return due


def _is_series_known(inbox: Inbox, report: Report) -> bool:
    """Whether this failure gets a retry, and the owner knows of an earlier one of its series."""
    series = report["kind"] == NeedKind.TURN_FAILED and report["need_id"]
    others = (r for r in inbox["reports"] if r["need_id"] == series and r["id"] != report["id"])
    return bool(series) and any(other["fate"] in (Fate.SENT, Fate.HEARD) for other in others)


def _is_over(settings: Settings, report: Report, owner: str, row: Row | None) -> bool:
    worker, kind = report["worker"], report["kind"]
    if row and "options" in row.state:
        lead = watch_list.reports_to(row.state)
        if not lead or lead["origin"] != owner:
            return True
    if kind in findings.NEEDS:
        # Of a worker whose host does not answer, nothing is known to have changed.
        if not (row and row.answered):
            return not session_state.is_alive(report["session"])
        needs = [] if findings.is_paused(row) else Notes(settings).needs(row)
        return not any((need.kind, need.id or "") == (kind, report["need_id"]) for need in needs)
    if kind == FINISHED:  # A turn that was cut off is told with the agent's end.
        return bool(report["due"]) and any(
            turn.outcome == TurnOutcome.CUT_OFF and turn.began == report["at"]
            for turn in senders.turns_since(settings, worker, report["at"])
        )
    keys, since = {report["session"]["key"]}, report["at"]
    if any(Party(settings, owner).actions_on(keys, since, Action.PRUNE, Action.RESTART)):
        return True
    if kind == NeedKind.UNDELIVERED:
        return False
    if kind == ENDED:
        if not (row and row.seen.profile and row.seen.status != Status.ENDED):
            return False
        is_cut_off = cut_offs.standing(settings, worker, row.seen)
        return not is_cut_off or bool(continuing.waiting(settings, worker))
    # An agent's next task may have been on its way already, and so says nothing about this one.
    later = (t for t in senders.turns_since(settings, worker, since) if t.began > since)
    return not all(senders.is_by_agent(settings, turn.messages[0]) for turn in later)


def _budgets(report: Report) -> dict[str, int]:
    """The names of the budgets that a report counts against, with their sizes."""
    if report["kind"] == NeedKind.DIALOG:
        return {f"dialogs {report['worker']}": MOST_DIALOGS, ALL: MOST_IN_ALL}
    return {f"others {report['worker']}": MOST_OTHERS, ALL: MOST_IN_ALL}


def _used_up(settings: Settings, origin: str, inbox: Inbox, report: Report) -> str | None:
    """The name of a budget that has no room for this report, if there is one."""
    for name, size in _budgets(report).items():
        if len(times := inbox["spent"].get(name, [])) >= size:
            first = times[-size]
            is_recent = time.time() - first < reports.COUNTED_FOR
            if is_recent and senders.last_from_outside(settings, origin, first) < first:
                return name
    return None


def _tell_person(context: Context, origin: str, owner: Session, report: Report, why: str) -> None:
    """Note a message that was not delivered, once for each time that a budget has run out."""
    settings, record_id = context.settings, f"{text.digest(why):016x}"[:12]
    if timeline.find(settings, record_id):
        return
    worker = session_state.as_session(settings, report["session"]).title
    cause = (
        f"{owner.title} is told no more about {worker}, since it has been woken very often with no"
        " word from a person; a message from you starts that again"
    )
    note = undelivered.Undelivered(
        id=record_id,
        origin=origin,
        target=session_state.reference(owner),
        sender=ITSELF,
        owners=[],
        reason="budget",
        message=cause,
        ended=time.time(),
    )
    undelivered.add(settings, note)
    rights = messages.actor(context).fields()
    entry = audit.Entry(context, record_id, Action.TYPE, owner, None, rights=rights)
    entry.write(audit.DENY, "budget", message=cause, delivery=delivery.NOTHING, undelivered=True)
