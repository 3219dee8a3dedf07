"""Writes into a session's history the times for which it was seen to wait for somebody.

The hook's watcher, `events` and `report` can all see the same need. It is written once.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from surrogate import history
from surrogate.audit.redact import redact
from surrogate.detect import conversation, dialog_request, tool_calls
from surrogate.detect.observation import Observation
from surrogate.history import History, SeenNeed, noting
from surrogate.hook import answers
from surrogate.model.results.fleet import Need
from surrogate.model.session import Session
from surrogate.model.states import NeedKind, Status
from surrogate.store.session_state import SessionState

ASKED_CHARS = 2000
UNANSWERED = (NeedKind.HANDOFF, NeedKind.DRAFT, NeedKind.STALLED)  # No answer ends these.
# The other kinds are told by the transcript, the audit log or the session's end.
_KEPT = (*UNANSWERED, NeedKind.SECRET, NeedKind.DIALOG, NeedKind.QUESTION)


def note(seen: Observation, stored: SessionState, present: Iterable[Need], watched: bool) -> None:
    """Note all that the session needs by this look. Any other need that stood is over.

    `watched` says that the caller's last look was a moment ago, so that it knows when that was.
    """
    if seen.is_unreadable or seen.status == Status.UNKNOWN:
        return
    found = [_of_look(seen, stored, need) for need in present if need.kind in _KEPT]
    with noting.or_warning(seen.session), noting.editing(seen.session, stored) as past:
        for old in past["needs"]:
            if "until" not in old and not any(_is_same(old, new) for new in found):
                old["until"], old["until_is_exact"] = time.time(), watched
                if watched and old["kind"] == NeedKind.DIALOG:
                    old["outlasted_agent"] = seen.status == Status.ENDED or not seen.profile
        for new in found:
            _add(past["needs"], new)


def note_dialog(seen: Observation, stored: SessionState, call: str) -> None:
    """Note the dialog that this look shows, which is about this call."""
    assert seen.dialog
    detail = _on_one_line(dialog_request.summary(seen))
    new = _of_look(seen, stored, Need(kind=NeedKind.DIALOG, detail=detail, id=seen.dialog.id))
    with noting.or_warning(seen.session), noting.editing(seen.session, stored) as past:
        _add(past["needs"], {**new, "call": call})


def note_closing(session: Session, origin: str, call: str, answered_at: float | None) -> None:
    """Note that this call's dialog was answered then, or that its agent has just ended first."""
    with noting.or_warning(session), history.editing(session.settings, origin) as past:
        if need := _last_about(past, call):
            need["until"], need["until_is_exact"] = answered_at or time.time(), True
            need["outlasted_agent"] = not answered_at


def note_approval(session: Session, origin: str, call: str, has_gone_ahead: bool) -> None:
    """Note what became of this call. That counts only if its dialog asked for a permission."""
    with noting.or_warning(session), history.editing(session.settings, origin) as past:
        if need := _last_about(past, call):
            need.setdefault("approved", has_gone_ahead)


def note_doubt(session: Session, origin: str, call: str) -> None:
    """Note that this call's dialog may have closed only because its agent was quitting."""
    with noting.or_warning(session), history.editing(session.settings, origin) as past:
        if need := _last_about(past, call):
            need.pop("outlasted_agent", None)


def _last_about(past: History, call: str) -> SeenNeed | None:
    return next((need for need in reversed(past["needs"]) if need.get("call") == call), None)


def _add(needs: list[SeenNeed], new: SeenNeed) -> None:
    # A look can be older than another caller's word that the dialog has closed.
    if not any(_is_same(old, new) and ("until" not in old or new["id"]) for old in needs):
        needs.append(new)


def _is_same(old: SeenNeed, new: SeenNeed) -> bool:
    if (old["kind"], old["id"]) != (new["kind"], new["id"]):
        return False
    shorter, longer = sorted((old["detail"], new["detail"]), key=len)
    return bool(new["id"]) or longer.startswith(shorter)  # A line grows as its answer is typed.


def _of_look(seen: Observation, stored: SessionState, need: Need) -> SeenNeed:
    found = SeenNeed(kind=need.kind, id=need.id, detail=need.detail, since=time.time())
    if need.kind != NeedKind.DIALOG or not seen.dialog:
        return found
    found["since"] = opened_at(seen, stored)
    found["asked"] = _on_one_line(dialog_request.asked(seen))
    if call := call_of(seen):
        found["call"] = call
    if dialog_request.is_permission(seen) is False:
        found["approved"] = False
    return found


def _on_one_line(said: str) -> str:
    return " ".join(redact(said).split())[:ASKED_CHARS]


def call_of(seen: Observation) -> str:
    """The name of the one call that the dialog is about, or ""."""
    calls = seen.dialog.calls if seen.dialog else ()
    return answers.call_name(calls[0]) if len(calls) == 1 else ""


def opened_at(seen: Observation, stored: SessionState) -> float:
    """When the dialog opened: by the hook's mark, else by the transcript or the first look."""
    assert seen.dialog
    known = stored.get("dialog")
    first_look = known["since"] if known and known["id"] == seen.dialog.id else time.time()
    with suppress(OSError):
        if marks := dialog_request.asking(seen) if seen.profile else ():
            return min(os.stat(path).st_mtime for path in marks)
        message = stored.get("message")
        found = conversation.on_show(seen, message) or conversation.holding(seen, message)
        if found and (at := tool_calls.turn_came(found, seen.dialog.calls)):
            return min(at, first_look)
    return first_look
