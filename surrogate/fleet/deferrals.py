"""Tells which notices wait, because a worker's owner or a retry may yet deal with their events.

This runs on the sessions' own machine, which knows their owners. It stores nothing: a server that
starts again finds what still stands, and gives the owner its time anew.

An owner has dealt with a dialog or a stall once that is resolved, with a failure once another turn
has begun, and with an end once it has restarted or pruned the session. To have been told is not
enough, since it may do nothing.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

from surrogate import queue
from surrogate.fleet.events import Poller
from surrogate.fleet.survey import Row
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event
from surrogate.model.states import EventKind, NeedKind, Status
from surrogate.oversight import notifier, owners
from surrogate.store import launch_specs, reports, session_state, watch_list
from surrogate.store.reports import ENDED, Fate
from surrogate.store.session_state import SessionState
from surrogate.system import polling
from surrogate.verbs import names

# All times are in seconds.
OWNER_HAS = 120.0
# A retry is queued within this time of its failure, and begins its turn as soon after it is typed.
RETRY_SHOWS_WITHIN = 15.0
CHECK_INTERVAL = 1.0


class _Deferral:
    def __init__(self, event: Event, kind: str, row: Row | None) -> None:
        self.event, self.kind = event, kind
        self.row = row  # This look showed the need.
        self.retry_seen = time.monotonic()
        self.owners_time: polling.Deadline | None = None  # It starts once no retry is to come.
        self.objections: dict[str, str | None] = {}  # By the owner's key, since DCG is slow.


class Deferrals:
    def __init__(self, context: Context, poller: Poller) -> None:
        self._context, self._settings, self._poller = context, context.settings, poller
        self._open: list[_Deferral] = []
        self._needs: list[Event] = []  # These stand, and an owner that has one is blocked.
        self._deferred: set[_Deferral] = set()
        self._next_check = polling.Deadline(0)

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            self._open = [each for each in self._open if not notifier.settles(event, each.event)]
            self._needs = [each for each in self._needs if not notifier.settles(event, each)]
            if event.event == EventKind.NEEDS_PERSON and not notifier.is_of_end(event):
                self._needs.append(event)
            if kind := _kind_of(event):
                self._open.append(_Deferral(event, kind, self._poller.rows.get(event._key)))
                self._next_check = polling.Deadline(0)

    def present(self) -> list[str]:
        """The `notifier.deferral_id` of each event whose notice waits at present."""
        if not self._next_check.left():
            self._next_check = polling.Deadline(CHECK_INTERVAL)
            self._deferred = {*filter(self._is_deferred, self._open)}
            # An owner that was away for a moment gets the rest of its time.
            self._open = [each for each in self._open if _has_time(each)]
        return [notifier.deferral_id(each.event) for each in self._open if each in self._deferred]

    def _is_deferred(self, deferral: _Deferral) -> bool:
        with suppress(Exception):  # In doubt a person is told, and nothing may stop the server.
            stored = launch_specs.latest_state(self._settings, deferral.event._origin)
            if not deferral.owners_time and self._awaits_retry(deferral, stored):
                return True
            deferral.owners_time = deferral.owners_time or polling.Deadline(OWNER_HAS)
            return self._is_with_owner(deferral, stored)
        deferral.owners_time = polling.Deadline(0)
        return False

    def _awaits_retry(self, deferral: _Deferral, stored: SessionState) -> bool:
        if deferral.kind != NeedKind.TURN_FAILED or not session_state.has_retry(stored):
            return False
        # A retry that is long overdue is held up by something, such as a pause or a draft.
        due = queue.retry_at(self._settings, deferral.event._origin)
        if due is not None and time.time() - due < OWNER_HAS:
            deferral.retry_seen = time.monotonic()
        return time.monotonic() - deferral.retry_seen < RETRY_SHOWS_WITHIN

    def _is_with_owner(self, deferral: _Deferral, stored: SessionState) -> bool:
        lead, rows = watch_list.reports_to(stored), self._poller.rows
        session = lead and names.lead_of(stored, self._poller.sessions)
        if not (lead and session and (owner := rows.get(session.key)) and self._is_free(owner)):
            return False
        if stored.get("paused") or not self._is_told(lead["origin"], deferral.event):
            return False
        if deferral.kind == ENDED:
            return True
        if not deferral.row:
            return False
        if session.key not in deferral.objections:
            found = owners.objection(self._context, session, deferral.row.seen, deferral.kind)
            deferral.objections[session.key] = found
        return deferral.objections[session.key] is None

    def _is_free(self, owner: Row) -> bool:
        """Whether the owner is an agent that a message can reach, and that can act on it."""
        seen = owner.seen
        is_paused = owner.paused or session_state.pause_file(self._settings).exists()
        is_blocked = any(need._key == owner.session.key for need in self._needs)
        origin = session_state.origin(owner.session, owner.state)
        is_blocked = is_blocked or queue.retry_at(self._settings, origin) is not None
        hides_box = (seen.dialog and not seen.dialog.asks) or owner.has_draft
        is_up = seen.profile and seen.status != Status.ENDED
        return bool(is_up and not (is_paused or is_blocked or hides_box))

    def _is_told(self, owner: str, event: Event) -> bool:
        """Whether the watcher has told the owner of this, or is yet to."""
        inbox = reports.load(self._settings, owner)["reports"]
        its = [report for report in inbox if report["worker"] == event._origin]
        same = [
            report
            for report in its
            if (report["identity"] and report["identity"] == event._identity)
            or (event.need and report["need_id"] == event.need.id)
            or (
                report["kind"] == ENDED == _kind_of(event)
                and report["session"]["key"] == event._key
            )
        ]
        if any(report["fate"] in (Fate.HELD, Fate.REFUSED) for report in same):
            return False
        return bool(same or watch_list.load(self._settings, event._origin))


def _kind_of(event: Event) -> str | None:
    """What an owner is told of this event as, if it is told of such."""
    if notifier.is_of_end(event):
        return ENDED
    if event.event == EventKind.NEEDS_PERSON and event.need:
        return event.need.kind if event.need.kind in (NeedKind.DIALOG, NeedKind.STALLED) else None
    return NeedKind.TURN_FAILED if event.event == EventKind.TURN_FAILED else None


def _has_time(deferral: _Deferral) -> bool:
    return not deferral.owners_time or bool(deferral.owners_time.left())
