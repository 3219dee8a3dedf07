"""Logs the answers to dialogs that did not come through surrogate.

No agent tells its hook of a key. It tells that it will ask, and later that the call has ended. A
rule or another hook can answer in between, so a record says "in the terminal" only with evidence.
"""

import os
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from surrogate import hosts
from surrogate.agents.interface import ToolRequest
from surrogate.agents.profiles import Profile
from surrogate.agents.transcript_events import APPROVED, DECLINED, ToolResult
from surrogate.audit import entry as audit
from surrogate.audit.redact import redact
from surrogate.detect import dialog_request, hooked, screen_redaction, state, tool_calls
from surrogate.detect.observation import Observation
from surrogate.detect.transcript import Transcript
from surrogate.gateway import audit_records
from surrogate.hook import answers, notices, records
from surrogate.hook.records import Mark
from surrogate.identity import caller
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.states import Asks, Source
from surrogate.system import polling

TERMINAL, UNKNOWN = "terminal", "unknown"  # These are the values of `via`.
ANSWERED, NO_RESULT = "Answered", "Closed, with no result"
UNSEEN = "no dialog was seen, so a rule or another hook of the agent's may have answered"

OPENS_WITHIN = 5.0
QUEUED_FOR = 3600.0  # A dialog is watched for this many seconds while others stand before it.
RECORDED_WITHIN = 3.0


def watch(context: Context, path: str, pid: int) -> None:
    """Leave a note once the dialog of this mark shows."""
    mark = records.mark(path)
    if not (mark and (first := _look(context, path, mark, pid))):
        return
    last_dialog = time.monotonic()

    def is_settled() -> bool | None:
        nonlocal last_dialog
        seen = state.observe(first.session)
        request = seen.dialog and seen.dialog.request
        if request and request.source == Source.HOOK and path in dialog_request.asking(seen):
            answers.leave(answers.note_of(path, answers.SHOWN))
            return True
        last_dialog = time.monotonic() if seen.dialog else last_dialog
        return not os.path.exists(path) or time.monotonic() - last_dialog > OPENS_WITHIN or None

    polling.until(is_settled, QUEUED_FOR, lambda: state.quick_reading(first.session))


def log(context: Context, path: str, pid: int, answer: str) -> None:
    """Log how the call of this mark was answered. `answer` is what its agent has said of that."""
    mark = records.mark(path)
    if not (mark and (seen := _look(context, path, mark, pid)) and seen.profile):
        return
    profile = seen.profile
    if not (requests := dialog_request.of_marks(profile, {path: mark})):
        return
    result = _recorded(seen, mark)
    if result.by_user is False:
        return
    request = screen_redaction.masked_request(seen.screen, _most_likely(requests))
    choice = _choice(request, answer, result)
    is_shown = profile.always_asks or os.path.exists(answers.note_of(path, answers.SHOWN))
    if result.by_user or is_shown:
        more = {"via": TERMINAL if choice != NO_RESULT else UNKNOWN}
    elif _approves_nothing(choice, profile):
        return
    else:
        more = {"via": UNKNOWN, "message": UNSEEN}
    asked_at = datetime.fromtimestamp(mark.at, UTC).isoformat(timespec="seconds")
    audit.Entry(context, audit.new_id(), Action.ANSWER, seen.session, None, rights=more).write(
        audit.ALLOW,
        ui_hint=seen.kind,
        agent_pid=seen.program.pid,
        choice=choice,
        asked=audit_records.on_one_line(_subject(request, mark)),
        asked_at=asked_at,
        **audit_records.of_request(request),
    )


def _look(context: Context, path: str, mark: Mark, pid: int) -> Observation | None:
    """A look at the session whose agent has this mark. One with no screen has no session."""
    as_agent = context.caller._replace(pid=pid, thread=mark.conversation, claimed_sessions=())
    for session in caller.identify(as_agent, hosts.sessions(context.settings)).own:
        seen = state.observe(session)
        hook = seen.profile and hooked.record_of(seen, seen.profile)
        if hook and hook.folder == os.path.dirname(path):
            return seen._replace(hook=hook)
    return None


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
