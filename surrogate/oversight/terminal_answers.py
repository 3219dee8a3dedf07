"""Watches a hooked agent's dialogs, and logs the answers that did not come through surrogate.

No agent tells its hook of a key. It tells that it will ask, and later that the call has ended. A
rule or another hook can answer in between, so a record says "in the terminal" only with evidence.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from surrogate.agents.interface import ToolRequest
from surrogate.agents.profiles import Profile
from surrogate.agents.transcript_events import APPROVED, DECLINED, ToolResult
from surrogate.audit import entry as audit
from surrogate.audit import log as audit_log
from surrogate.audit.redact import redact
from surrogate.detect import dialog_request, hooked, screen_redaction, state, tool_calls
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import Transcript
from surrogate.gateway import audit_records
from surrogate.history import needs
from surrogate.hook import answers, judging, notices, records
from surrogate.hook.records import Mark
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.states import Asks, Source, Status
from surrogate.oversight import approvals
from surrogate.store import session_state
from surrogate.store.session_state import HALF_DRAWN_FOR
from surrogate.system import polling, processes

TERMINAL, UNKNOWN = "terminal", "unknown"  # These are the values of `via`.
ANSWERED, NO_RESULT = "Answered", "Closed, with no result"
UNSEEN = "no dialog was seen, so a rule or another hook of the agent's may have answered"

OPENS_WITHIN = 5.0
QUEUED_FOR = 3600.0  # A dialog is watched for this many seconds while others stand before it.
RECORDED_WITHIN = 3.0
SETTLES_WITHIN = 2.0  # An agent shows a decline, or quits, within so many seconds.
# A dialog gets a look this often while its terminal is in use, and while it is not.
BUSY_INTERVAL, QUIET_INTERVAL = 1.0, 30.0


def watch(context: Context, path: str, pid: int) -> None:
    """Note in the session's history when this mark's dialog opens, and when and how it closes."""
    mark = records.mark(path)
    if not (mark and (first := approvals.look_at_asker(context, path, mark, pid))):
        return
    granted = answers.note_of(path, answers.GRANTED)
    if not (seen := _shown(first, path)):
        # The log says that a grant approved it, and the hook may never hear of a person's decline.
        if os.path.exists(granted) and os.path.exists(path) and _recorded(first, mark).by_user:
            answers.end(path, mark, pid)
        return
    records.remove(granted)  # If the hook has approved it, the agent asks all the same.
    assert seen.dialog and seen.dialog.request
    session, call = seen.session, answers.call_name(seen.dialog.request.id)
    stored = session_state.load(session)
    origin = session_state.origin(session, stored)
    needs.note_dialog(seen, stored, call)
    closed_at = _closing(context, seen, path)
    needs.note_closing(session, origin, call, closed_at)
    if not closed_at:
        return
    # The log gets its record only when the call ends, and the agent may not live that long.
    time.sleep(SETTLES_WITHIN)
    with suppress(Error, OSError):
        later = state.look(session)
        if (approved := _was_approved(seen, later, path, mark)) is not None:
            needs.note_approval(session, origin, call, approved)
        elif not later.profile:  # opencode takes its dialog down as it quits.
            needs.note_doubt(session, origin, call)


def _shown(first: Observation, path: str) -> Observation | None:
    """The first look that shows the dialog of this mark, and finds no grant about to answer it."""
    seen, last_dialog = first, time.monotonic()

    def shows() -> bool | None:
        nonlocal seen, last_dialog
        seen = state.look(first.session)
        request = seen.dialog and not seen.is_with_grants and seen.dialog.request
        if request and request.source == Source.HOOK and path in dialog_request.asking(seen):
            return True
        last_dialog = time.monotonic() if seen.dialog else last_dialog
        is_too_late = not os.path.exists(path) or time.monotonic() - last_dialog > OPENS_WITHIN
        return False if is_too_late else None

    is_shown = polling.until(shows, QUEUED_FOR, lambda: state.quick_reading(first.session))
    return seen if is_shown else None


def _closing(context: Context, shown: Observation, path: str) -> float | None:
    """Wait until the agent has gone on from this dialog, and say when. None if it ended first.

    A dialog may stand all night, so there is a look only after a sign of life. A grant that is
    given meanwhile may answer it.
    """
    activity, agent = state.Activity(shown.session), shown.program.pid
    process, closed_at = processes.identity(agent), None
    judged_at = time.time()
    with suppress(OSError):
        judged_at = os.stat(path).st_mtime
    while processes.still_runs(agent, 0.0, process):
        changed_at = judging.grants_changed_at(os.path.dirname(path))
        if changed_at and changed_at > judged_at:
            judged_at = changed_at
            approvals.on_show(context, shown, path, HALF_DRAWN_FOR)
        hook = records.version(os.path.dirname(path))
        if closed_at or activity.is_due(hook, BUSY_INTERVAL, QUIET_INTERVAL):
            activity.before_look(hook)
            with suppress(Error):  # A host that does not answer may do so later.
                now, seen = time.time(), state.look(shown.session)
                if seen.status == Status.ENDED:
                    break
                has_gone_on = seen.program.pid == agent and _has_gone_on(seen, shown, path)
                if has_gone_on and closed_at:  # One look can catch a half-drawn frame.
                    return closed_at
                closed_at = now if has_gone_on else None
        time.sleep(HALF_DRAWN_FOR)
    return closed_at


def _has_gone_on(seen: Observation, shown: Observation, path: str) -> bool:
    """Whether the agent shows what follows a dialog. One that quits only ends its calls."""
    assert shown.dialog
    if not seen.dialog:
        return seen.status in (Status.RUNNING, Status.IDLE)
    if not os.path.exists(path):
        return seen.dialog.id != shown.dialog.id
    return bool(seen.dialog.calls) and not {*seen.dialog.calls} & {*shown.dialog.calls}


def _was_approved(shown: Observation, later: Observation, path: str, mark: Mark) -> bool | None:
    """Whether a call whose dialog has just closed went ahead. A declined one ends at once."""
    assert shown.profile
    if not mark.transcript:
        return None
    found = Transcript(shown.profile.transcript, Path(mark.transcript))
    if result := tool_calls.result_of(found, mark):
        # While a call with no id runs, the result that is found may be an earlier twin's.
        is_its_own = mark.id or later.status == Status.IDLE
        return result.decision == APPROVED if result.decision and is_its_own else None
    pending = hooked.pending(later)
    # An agent that gives its calls no ids may record a decline only with the other calls.
    is_pending = path in pending and (mark.id or len(pending) == 1)
    return True if is_pending and later.status == Status.RUNNING else None


def log(context: Context, path: str, pid: int, answer: str) -> None:
    """Log how the call of this mark was answered. `answer` is what its agent has said of that."""
    mark = records.mark(path)
    if not (mark and (seen := approvals.look_at_asker(context, path, mark, pid)) and seen.profile):
        return
    profile = seen.profile
    if not (requests := dialog_request.of_marks(profile, {path: mark})):
        return
    result = _recorded(seen, mark)
    if result.by_user is False:
        return
    is_granted = os.path.exists(answers.note_of(path, answers.GRANTED))
    if is_granted and not result.by_user and answer in ("", notices.RAN):
        return  # Nobody has answered before the grant, whose use is on record.
    request = screen_redaction.masked_request(seen.screen, _most_likely(requests))
    choice = _choice(request, answer, result)
    is_shown = profile.always_asks or os.path.exists(answers.note_of(path, answers.SHOWN))
    if result.by_user or is_shown:
        more = {"via": TERMINAL if choice != NO_RESULT else UNKNOWN}
    elif _approves_nothing(choice, profile):
        return
    else:
        more = {"via": UNKNOWN, "message": UNSEEN}
    approves = dialog_request.approves(profile, choice, request.asks == Asks.PERMISSION)
    audit.Entry(context, audit.new_id(), Action.ANSWER, seen.session, None, rights=more).write(
        audit.ALLOW,
        ui_hint=seen.kind,
        agent_pid=seen.program.pid,
        choice=choice,
        asked=audit_records.on_one_line(_subject(request, mark)),
        asked_at=audit_log.timestamp(os.stat(path).st_mtime),
        call=answers.call_name(request.id),
        approves=True if choice == APPROVED else approves,
        **audit_records.of_request(request),
    )


def _most_likely(requests: list[ToolRequest]) -> ToolRequest:
    """Of what one call can ask, the first with files, since a command can be taken for a patch."""
    likely = next((each for each in requests if each.paths), requests[0])
    return likely._replace(command=likely.command or requests[0].command)


def _subject(request: ToolRequest, mark: Mark) -> str:
    """What was asked. Where that is only a tool's name, its first argument goes with it."""
    subject = dialog_request.subject(request)
    if subject != request.tool or not mark.input:
        return subject
    name = next(key for key in ("command", "cmd", *mark.input) if key in mark.input)
    return redact(f"{request.tool}: {name}={mark.input[name]}")  # The name may mark a secret.


def _recorded(seen: Observation, mark: Mark) -> ToolResult:
    """The call's result in the transcript, if that can tell of its answer. It may come later."""
    assert seen.profile
    unknown = ToolResult(mark.id)
    found = Transcript(seen.profile.transcript, Path(mark.transcript))
    if not (mark.transcript and found.reader.has_decisions):
        return unknown
    return polling.until(lambda: tool_calls.result_of(found, mark), RECORDED_WITHIN) or unknown


def _choice(request: ToolRequest, answer: str, result: ToolResult) -> str:
    decision = APPROVED if answer == notices.RAN else result.decision or answer
    # A plan that was sent back, or a question that was dismissed, has a result too.
    if decision == APPROVED and request.asks != Asks.PERMISSION:
        return ANSWERED
    return decision or NO_RESULT


def _approves_nothing(choice: str, profile: Profile) -> bool:
    return choice in (DECLINED, NO_RESULT) or bool(re.fullmatch(profile.decline, choice))
