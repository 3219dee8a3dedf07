"""What has happened in one session, from one look to the next."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surrogate.audit import log
from surrogate.detect import state
from surrogate.fleet import needs
from surrogate.fleet.needs import Notes
from surrogate.fleet.survey import Row
from surrogate.fleet.turn_events import TurnEvent, Turns
from surrogate.gateway import job_ends
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event, Need
from surrogate.model.states import EventKind, Kind, NeedKind, Status
from surrogate.store import session_state
from surrogate.system import polling, processes
from surrogate.waiting.watch import ASKING_FOR, UNDRAWN_DIALOG_FOR

DIED = "the agent ended in the middle of its turn"


class SessionEvents:
    def __init__(self, context: Context, row: Row, notes: Notes, since: float, is_news: bool):
        """Unless the session `is_news`, how it stands now is no event."""
        self._context, self.row, self._since = context, row, since
        self._has_ended = row.seen.status == Status.ENDED and not is_news
        self._turns: Turns | None = None
        self._needs: list[Need] = []
        with self._or_unknown():
            self._turns = Turns(row, since, is_news) if row.seen.profile else None
            self._needs = [] if is_news else self._present(row, notes)
        self._shown, self._is_changing = polling.Steady(), False
        self._was_job_seen = is_news
        self._finished_job = self._finished_job_id()
        self._runs_typed_command = False
        self._has_prompted = not is_news  # What a shell runs before its first prompt is no command.
        self._has_warned = False

    @property
    def is_restless(self) -> bool:
        """Whether time alone can bring an event."""
        awaits_quiet = self._turns and self._turns.is_open and self.row.seen.status == Status.IDLE
        return self._is_changing or bool(awaits_quiet or (self._turns and self._turns.is_due))

    def look(self, row: Row, notes: Notes) -> Iterator[Event]:
        with self._or_unknown():
            yield from self._look(row, notes)

    def warnings(self) -> Iterator[Event]:
        """One event for as long as it cannot be read, since all others may be missing then."""
        seen = self.row.seen
        has_warned, self._has_warned = self._has_warned, seen.is_unreadable
        if seen.is_unreadable and not has_warned:
            yield self.event(EventKind.UNREADABLE, message=seen.status_rule)

    @contextmanager
    def _or_unknown(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.row = self.row._replace(seen=state.unreadable(self.row.session, error))

    def _look(self, row: Row, notes: Notes) -> Iterator[Event]:
        self.row = row
        if self._has_ended or not row.answered:
            return
        yield from self._of_commands()
        if row.seen.status == Status.ENDED:
            return
        present = self._present(row, notes)
        if not self._has_stood(present):
            # A need's end comes before the end of the turn that went on after it.
            yield from () if self._needs else self._of_turns()
            return
        earlier, self._needs = self._needs, present
        yield from (self.event(EventKind.RESOLVED, need=n) for n in earlier if n not in present)
        yield from self._of_turns()
        yield from (self.event(EventKind.NEEDS_PERSON, need=n) for n in present if n not in earlier)

    def at_end(self, restart: int = 0) -> Iterator[Event]:
        """`restart` is the first process of the session that has taken this one's place."""
        if self._has_ended:
            return
        self._has_ended, self._is_changing = True, False
        with self._or_unknown():
            yield from self._of_agents_exit(restart)
        seen = self.row.seen
        self.row = self.row._replace(seen=seen._replace(status=Status.ENDED, dialog=None))
        yield from (self.event(EventKind.RESOLVED, need=need) for need in self._needs)
        yield self.event(EventKind.ENDED, exit_code=seen.exit_code)

    def event(self, kind: EventKind, **more: Any) -> Event:
        fields = self.row.seen.fields()
        facts = {"agent": self.row.agent, "tags": self.row.tags, **more}
        session = self.row.session
        identity: dict[str, Any] = {
            "_key": session.key,
            "_origin": session_state.origin(session, self.row.memory),
        }
        return Event(event=kind, ts=log.timestamp(), **fields, **facts, **identity)

    def standing(self, notes: Notes) -> Iterator[Event]:
        yield from (self.event(EventKind.NEEDS_PERSON, need=need) for need in self._needs)
        for need in filter(None, [self.row.or_unknown(needs.failed), *notes.lost(self.row)]):
            yield self.event(EventKind(need.kind), id=need.id, message=need.detail)

    def _of_turns(self) -> Iterator[Event]:
        seen = self.row.seen
        turns = self._turns
        has_gone = turns and seen.kind == Kind.SHELL and not processes.get(turns.agent)
        if turns and seen.program.pid != turns.agent and (seen.profile or has_gone):
            yield from self._of_agents_exit(seen.program.pid if seen.profile else 0)
            if turns.is_open:  # No `ended` will tell of it.
                yield self.event(EventKind.TURN_FAILED, id=None, message=DIED)
        if seen.profile:
            self._turns = self._turns or Turns(self.row, self._since, is_news=True)
            yield from map(self._of_turn, self._turns.look(self.row))

    def _of_agents_exit(self, successor: int) -> Iterator[Event]:
        turns, self._turns = self._turns, None
        yield from map(self._of_turn, turns.at_exit(self.row, successor) if turns else ())

    def _of_turn(self, happened: TurnEvent) -> Event:
        kind, turn, said = happened
        bookend = re.search(rf"{re.escape(text.OPENING)}\S+ id=(\w+)", said)
        event = self.event(kind, id=bookend[1] if bookend else None)
        if kind == EventKind.TURN_FAILED:
            return event._replace(message=turn.failure)
        if kind != EventKind.TURN_ENDED:
            return event
        ended = event._replace(reply=turn.reply, interrupted=turn.is_cut_short)
        return ended._replace(guessed=True) if turn.guessed else ended

    def _of_commands(self) -> Iterator[Event]:
        """The end of a command from `run` or `new` is logged, and its event comes from the log."""
        seen, job = self.row.seen, self.row.memory.get("job")
        if job and not job.get("finished") and not seen.profile:
            job_ends.concluded(self._context, seen, job, timed=self._was_job_seen)
        launch = self.row.memory.get("launch")
        if seen.status == Status.ENDED and launch and launch["is_job"]:
            job_ends.log_end_of_launch(self._context, seen)
        is_from_run = job and job["id"] != self._finished_job
        if is_from_run or seen.profile:
            self._runs_typed_command = False
        elif self._runs_typed_command and seen.kind == Kind.SHELL and seen.program.is_shell:
            self._runs_typed_command = False
            yield self.event(EventKind.COMMAND_ENDED, id=None, exit_code=None)
        elif seen.kind == Kind.UNKNOWN and self._has_prompted:
            self._runs_typed_command = True
        self._has_prompted = self._has_prompted or seen.at_prompt
        self._finished_job, self._was_job_seen = self._finished_job_id(), True

    def _finished_job_id(self) -> str | None:
        job = self.row.memory.get("job")
        return job["id"] if job and job.get("finished") else None

    def _present(self, row: Row, notes: Notes) -> list[Need]:
        found = [*notes.handed_off(row), *filter(None, [needs.asked(row)])]
        return [next((old for old in self._needs if _is_same(old, new)), new) for new in found]

    def _has_stood(self, present: list[Need]) -> bool:
        """A change counts only once it has stood, since a look can catch half a frame."""
        dialog = self.row.seen.dialog
        is_undrawn = dialog and dialog.asks and not dialog.choices
        needed = UNDRAWN_DIALOG_FOR if is_undrawn else ASKING_FOR
        self._is_changing = self._shown.seconds(present) < needed and present != self._needs
        return not self._is_changing


def _is_same(old: Need, new: Need) -> bool:
    """A question's line grows as the answer is typed."""
    if old.kind != new.kind or old.kind == NeedKind.DIALOG:
        return (old.kind, old.id) == (new.kind, new.id)
    return new.detail.startswith(old.detail) and (
        old.kind != NeedKind.HANDOFF or old.detail == new.detail
    )
