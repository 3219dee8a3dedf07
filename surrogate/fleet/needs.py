"""What a session needs a person for. `who --needs-person`, `events` and `watch` all ask here."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from surrogate import history, queue
from surrogate.audit.redact import redact
from surrogate.detect import conversation, foreground, staged
from surrogate.fleet import stalls
from surrogate.fleet.survey import SNIPPET_CHARS, Row, row_of_lost
from surrogate.history import History
from surrogate.hosts import naming
from surrogate.model.errors import Error
from surrogate.model.results.fleet import Need
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.model.states import NeedKind, Status
from surrogate.model.text import plain
from surrogate.oversight import open_handoffs
from surrogate.oversight.open_handoffs import Handoff
from surrogate.queue import undelivered
from surrogate.store import session_state, unescaped
from surrogate.system import diagnostics, paths, processes
from surrogate.verbs import cut_offs, lost_sessions

DRAFT_TIMEOUT = 120.0  # A draft may hold up a queue for so many seconds before a person is called.


class Notes:
    """One reading of the open handoffs, of messages that did not arrive, and of what ends left.

    Call `ends.settle` before.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._handoffs = open_handoffs.by_id(settings)
        self._undelivered = undelivered.oldest_first(settings)
        self._lost = lost_sessions.origins(settings)
        queues = queue.folders(settings) if self._lost else []
        self._waiting = {q.name: len(queue.files(q)) for q in queues if q.name in self._lost}
        # The sessions with these origins may have the need `lost` or `cut-off`.
        self.unfinished_origins = history.origins(settings, history.CUT_OFF) | {*self._waiting}
        self.version = history.version(settings), self._waiting

    def needs(self, row: Row) -> list[Need]:
        """All that the session needs, the most urgent first."""
        return [
            *self.handed_off(row),
            *filter(None, [asked_on_screen(row), self.unfinished(row), failed_turn(row)]),
            *filter(None, [stalled(row)]),
            *self.not_delivered(row),
        ]

    def unfinished(self, row: Row) -> Need | None:
        """The need `lost` or `cut-off`. Its id is that of the turn that was cut off, if one was."""
        origin = session_state.origin(row.session, row.state)
        if origin not in self.unfinished_origins:
            return None
        turn = cut_offs.standing(self._settings, origin, row.seen)
        is_lost = origin in self._lost and not row.session.pid
        count = self._waiting.get(origin, 0)
        waiting = "1 message waits" if count == 1 else f"{count} messages wait"
        causes = [f"{waiting} for it"] if count else []
        causes += [cut_offs.described(turn)] if turn else []
        if not causes:
            return None
        kind = NeedKind.LOST if is_lost else NeedKind.CUT_OFF
        return need_of(kind, ", and ".join(causes), turn and cut_offs.id_of(turn))

    def handed_off(self, row: Row) -> list[Need]:
        """The session's open handoffs, each reason once. This closes those that are dealt with."""
        found: dict[str, Need] = {}
        for record_id, handoff in self._handoffs.items():
            if handoff["key"] == row.session.key and self._stays_open(record_id, handoff, row):
                reason = handoff["reason"]
                found.setdefault(reason, need_of(NeedKind.HANDOFF, reason, record_id))
        return [*found.values()]

    def not_delivered(self, row: Row) -> list[Need]:
        """The messages that did not reach the session."""
        origin = session_state.origin(row.session, row.state)
        return [
            need_of(NeedKind.UNDELIVERED, undelivered.described(note), note["id"])
            for note in self._undelivered
            if note["origin"] == origin
        ]

    def rows_of_gone(self, rows: Sequence[Row]) -> list[Row]:
        """Rows for the sessions that are in none of these, but may need a person."""
        settings = self._settings
        listed = {session_state.origin(row.session, row.state) for row in rows}
        targets = {
            note["origin"]: note["target"]
            for note in self._undelivered
            if note["origin"] not in listed and not session_state.is_alive(note["target"])
        }
        wanted = sorted((self.unfinished_origins - listed) | {*targets})
        known = {origin: history.load(settings, origin) for origin in wanted}
        gone = (past for past in known.values() if past and "gone" in past["runs"][-1])
        sessions = [row.session for row in rows]
        found = rows_of_histories(settings, gone, sessions)
        for origin, target in targets.items():
            if not known[origin]:
                session = session_state.as_session(settings, target)
                found.append(_row_of_gone(lost_sessions.told_apart(session, sessions), origin))
        return found

    def close_for_gone(self, sessions: Sequence[Session]) -> None:
        """Close the handoffs of sessions that have ended."""
        keys = {session.key for session in sessions}
        for record_id, handoff in self._handoffs.items():
            key = handoff["key"]
            if key not in keys and not processes.get(session_state.pid_in(key)):
                open_handoffs.close(self._settings, record_id)

    def _stays_open(self, record_id: str, handoff: Handoff, row: Row) -> bool:
        first, seen = handoff.get("asked"), row.seen
        is_over = handoff.get("finished") or seen.status == Status.ENDED
        if open_handoffs.is_awaited(handoff):
            return not is_over
        if first is None or is_over or open_handoffs.is_answered(first, seen):
            is_open = False
        else:
            is_open = open_handoffs.had_prompt(first) or not self._has_left(record_id, handoff, row)
        if not is_open:
            open_handoffs.close(self._settings, record_id)
        return is_open

    def _has_left(self, record_id: str, handoff: Handoff, row: Row) -> bool:
        """Whether a person has attached since the handoff, and detached again."""
        session, most = row.session, handoff.get("people", 0)
        if session.host != "tmux":
            return False  # zmx counts passing calls as people, so only `attach` can tell.
        if session.clients > most:
            amended: Handoff = {**handoff, "people": session.clients}
            with suppress(OSError, Error):
                open_handoffs.amend(self._settings, record_id, amended)
        has_come = session.last_attached >= int(handoff["asked"]["time"])
        return session.clients < most or (has_come and not session.clients)


def rows_of_histories(
    settings: Settings, gone: Iterable[History], listed: Sequence[Session]
) -> list[Row]:
    """A row for each of these sessions that have gone, under the names that lead to it now."""
    if not (pasts := [*gone]):
        return []
    named = {each.key: each for each in lost_sessions.sessions(settings, listed)}
    taken, now, rows = naming.Taken([*listed, *named.values()]), time.time(), []
    for past in pasts:
        session, run = lost_sessions.of_history(settings, past), past["runs"][-1]
        folder = unescaped(run["folder"])
        row = row_of_lost(named.get(session.key) or taken.add(session))._replace(
            cwd=folder,
            project=os.path.basename((folder and paths.git_root(folder)) or ""),
            tags=past["tags"],
            age=max(0.0, now - run["started"]),
            quiet=max(0.0, now - run["end"]["at"]) if "end" in run else 0.0,
        )
        rows.append(row)
    return rows


def asked_on_screen(row: Row) -> Need | None:
    """What the session's screen asks of a person, if anything."""
    seen, line = row.seen, row.seen.screen.before_cursor
    if seen.dialog and seen.dialog.asks:
        from surrogate.detect import dialog_request

        return need_of(NeedKind.DIALOG, dialog_request.summary(seen), seen.dialog.id)
    if seen.status == Status.AWAITING_SECRET:
        return need_of(NeedKind.SECRET, seen.masked(line))
    if seen.status == Status.AWAITING_APPROVAL:
        return need_of(NeedKind.DIALOG, row.snippet())
    if seen.profile:
        return _draft_in_the_way(row)
    if seen.status != Status.AWAITING_INPUT or seen.half_typed:
        return None
    # An editor or a pager that somebody has opened by hand waits for nobody else.
    job = row.state.get("job")
    if seen.program.name in foreground.VIEWERS and not (job and not job.get("finished")):
        return None
    return need_of(NeedKind.QUESTION, seen.masked(line) if line.strip() else seen.status_rule)


def failed_turn(row: Row) -> Need | None:
    """The failure of the agent's last turn, if no other has begun."""
    if not (row.seen.profile and row.seen.status == Status.IDLE):
        return None
    shown = conversation.on_show(row.seen, row.state.get("message"))
    turn = shown.last_turn() if shown else None
    return need_of(NeedKind.TURN_FAILED, turn.failure) if turn and turn.failure else None


def stalled(row: Row) -> Need | None:
    """The need of a turn that has made no progress for too long."""
    verdict = stalls.judge(row)
    if verdict.is_unknown:
        cause = "no transcript of its turn can be read"
        diagnostics.warn(f"whether {row.session.title} has stalled is not known, since {cause}")
    return of_stall(verdict)


def of_stall(verdict: stalls.Verdict) -> Need | None:
    return need_of(NeedKind.STALLED, verdict.detail, verdict.stall_id) if verdict.stall_id else None


def _draft_in_the_way(row: Row) -> Need | None:
    """The need when messages have waited for minutes behind the text in an agent's box."""
    seen = row.seen
    if not (seen.box and (seen.box.text or staged.may_hide(seen, row.state.get("staged")))):
        return None
    folder = queue.folder(row.session.settings, session_state.origin(row.session, row.state))
    if queue.held_by_draft(folder) < DRAFT_TIMEOUT:
        return None
    detail = "queued messages wait until the text in its box is sent or deleted"
    return need_of(NeedKind.DRAFT, detail)


def need_of(kind: NeedKind, detail: str, record_id: str | None = None) -> Need:
    brief = " ".join(redact(plain(detail)).split())[: 2 * SNIPPET_CHARS]
    return Need(kind=kind, detail=brief, id=record_id or None)


def _row_of_gone(session: Session, origin: str) -> Row:
    row = row_of_lost(session._replace(pid=0))
    return row._replace(seen=row.seen._replace(session=session._replace(key=origin)))
