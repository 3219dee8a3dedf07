"""The events of one session, from one look to the next: its needs, commands and turns."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from surrogate.agents import transcript_events
from surrogate.audit import log
from surrogate.audit.redact import redact
from surrogate.detect import conversation, state, transcript, watermarks
from surrogate.detect.agent import BEGINS_WITHIN, QUIET_AFTER_TEXT, STATUS_LAG
from surrogate.detect.transcript import CLOCK_SLACK, Timed, Transcript, Turn
from surrogate.fleet import needs
from surrogate.fleet.needs import Notes
from surrogate.fleet.survey import Row
from surrogate.gateway import command_exit
from surrogate.model import text
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event, Need
from surrogate.model.states import EventKind, Kind, NeedKind, Source, Status
from surrogate.store import session_state
from surrogate.system import polling, processes
from surrogate.waiting.completion import ASKING_FOR, UNDRAWN_DIALOG_FOR
from surrogate.waiting.turn import QUIET_AFTER_WORK, is_over

SUBAGENT_INTERVAL = 2.0  # A turn that waits for a subagent is looked at this often.
ANNOUNCED_FOR = 0.04  # A dialog that the hook has told of need only stand for this long.
DIED = "the agent ended in the middle of its turn"

UserMessage = tuple[float, str]  # This is the time and the text of a user's message.


class SessionEvents:
    def __init__(self, context: Context, row: Row, notes: Notes, since: float, started_later: bool):
        """Start from this row. It is no event, unless the session `started_later` than `since`."""
        self._context, self.row, self._since = context, row, since
        self._has_ended = row.seen.status == Status.ENDED and not started_later
        self._turns: Turns | None = None
        self._needs: list[Need] = []
        with self._or_unknown():
            self._turns = Turns(row, since, started_later) if row.seen.profile else None
            self._needs = [] if started_later else self._current_needs(row, notes)
        self._shown, self._is_changing = polling.Steady(), False
        self._was_announced = _is_announced(row)
        self._was_job_seen = started_later
        self._finished_job = self._finished_job_id()
        self._runs_typed_command = False
        # What a shell runs before its first prompt is no command.
        self._has_prompted = not started_later
        self._has_warned = False

    @property
    def is_settling(self) -> bool:
        """Whether time alone can bring an event."""
        awaits_quiet = self._turns and self._turns.is_open and self.row.seen.status == Status.IDLE
        return self._is_changing or bool(awaits_quiet or (self._turns and self._turns.is_due))

    def look(self, row: Row, notes: Notes) -> Iterator[Event]:
        with self._or_unknown():
            yield from self._look(row, notes)

    def warnings(self) -> Iterator[Event]:
        """One `unreadable` event each time that it becomes so, since others may be missed then."""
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
        present = self._current_needs(row, notes)
        if not self._is_steady(present):
            # A need's end comes before the end of the turn that went on after it.
            if not self._needs:
                yield from self._of_turns()
            return
        earlier, self._needs = self._needs, present
        yield from (self.event(EventKind.RESOLVED, need=n) for n in earlier if n not in present)
        yield from self._of_turns()
        yield from (self.event(EventKind.NEEDS_PERSON, need=n) for n in present if n not in earlier)

    def at_end(self, restart: int = 0) -> Iterator[Event]:
        """The session's last events. `restart` is the first pid of the one in its place."""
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
        fields = self.row.seen.fields(brief=True)
        facts = {"agent": self.row.agent, "tags": self.row.tags, **more}
        session = self.row.session
        facts |= {"_key": session.key, "_origin": session_state.origin(session, self.row.state)}
        return Event(event=kind, ts=log.timestamp(), **fields, **facts)

    def standing(self, notes: Notes) -> Iterator[Event]:
        """What it needs at present, as the events that would have told of it."""
        yield from (self.event(EventKind.NEEDS_PERSON, need=need) for need in self._needs)
        for need in filter(None, [self.row.or_unknown(needs.failed_turn), *notes.lost(self.row)]):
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
            self._turns = self._turns or Turns(self.row, self._since, started_later=True)
            yield from map(self._of_turn, self._turns.look(self.row))

    def _of_agents_exit(self, successor: int) -> Iterator[Event]:
        turns, self._turns = self._turns, None
        yield from map(self._of_turn, turns.at_exit(self.row, successor) if turns else ())

    def _of_turn(self, happened: "TurnEvent") -> Event:
        kind, turn, said = happened
        event = self.event(kind, id=text.bookend_id(said))
        if kind == EventKind.TURN_FAILED:
            return event._replace(message=turn.failure and redact(turn.failure))
        if kind != EventKind.TURN_ENDED:
            return event
        reply = turn.reply and redact(turn.reply)
        ended = event._replace(reply=reply, interrupted=turn.is_cut_short)
        return ended._replace(guessed=True) if turn.guessed else ended

    def _of_commands(self) -> Iterator[Event]:
        """The end of a typed command. That of `run` or `new` is logged, and told from the log."""
        seen, job = self.row.seen, self.row.state.get("job")
        if job and not job.get("finished") and not seen.profile:
            command_exit.concluded(self._context, seen, job, timed=self._was_job_seen)
        launch = self.row.state.get("launch")
        if seen.status == Status.ENDED and launch and launch["is_job"]:
            command_exit.log_end_of_launch(self._context, seen)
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
        job = self.row.state.get("job")
        return job["id"] if job and job.get("finished") else None

    def _current_needs(self, row: Row, notes: Notes) -> list[Need]:
        found = [*notes.handed_off(row), *filter(None, [needs.asked_on_screen(row)])]
        return [next((old for old in self._needs if _is_same(old, new)), new) for new in found]

    def _is_steady(self, present: list[Need]) -> bool:
        """Whether a change of needs has lasted, since a look can catch half a frame."""
        dialog, needed = self.row.seen.dialog, ASKING_FOR
        is_announced = _is_announced(self.row)
        if dialog and not dialog.is_drawn:
            needed = UNDRAWN_DIALOG_FOR
        elif is_announced and not self._needs:
            needed = ANNOUNCED_FOR
        elif dialog and self._was_announced and not is_announced:
            needed = STATUS_LAG  # Its call has ended, and so it only seems to be another dialog.
        self._is_changing = self._shown.seconds(present) < needed and present != self._needs
        if present != self._needs and not self._is_changing:
            self._was_announced = is_announced
        return not self._is_changing


def _is_announced(row: Row) -> bool:
    """Whether it shows a dialog whose request the hook has told of."""
    request = row.seen.dialog and row.seen.dialog.request
    return bool(request and request.source == Source.HOOK)


def _is_same(old: Need, new: Need) -> bool:
    """Whether two looks saw the same need. A question's line grows as the answer is typed."""
    if old.kind != new.kind or old.kind == NeedKind.DIALOG:
        return (old.kind, old.id) == (new.kind, new.id)
    return new.detail.startswith(old.detail) and (
        old.kind != NeedKind.HANDOFF or old.detail == new.detail
    )


class TurnEvent(NamedTuple):
    kind: EventKind
    turn: Turn = Turn()
    said: str = ""


class Turns:
    """The starts and ends of one agent's turns. Its transcript tells of those between looks."""

    def __init__(self, row: Row, since: float, started_later: bool) -> None:
        """Start from this row. An open turn is no event, unless the agent `started_later`."""
        assert row.seen.profile
        self.agent, self._profile = row.seen.program.pid, row.seen.profile
        self._transcript_hints = row.seen.transcript_hints()
        # Older records have been dealt with, or belong to the agent before its restart.
        self._since = (
            max(since, processes.started(self.agent)) if started_later else since - CLOCK_SLACK
        )
        self._known: set[UserMessage] = set()  # So have these messages.
        self._open: list[UserMessage] = []  # Other turns can pass while one waits for its subagent.
        self._transcript: Transcript | None = None
        self._read: list[Timed] = []
        self._version: object = None
        self._found_by: object = None
        self._settled, self._was_running = polling.Steady(), False
        self._last_message = None if started_later else _message_id(row)
        self._began = since
        self._awaits_report, self._next_look = False, polling.Deadline(0)
        if not started_later:
            self._catch_up(row)

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    @property
    def is_due(self) -> bool:
        """Whether it needs a look though its screen stands still, as it may at a subagent's end."""
        return self._awaits_report and not self._next_look.left()

    def look(self, row: Row) -> Iterator[TurnEvent]:
        self._awaits_report, self._next_look = False, polling.Deadline(SUBAGENT_INTERVAL)
        return self._by_records(row) if self._profile.transcript else self._by_screen(row)

    def at_exit(self, row: Row, successor: int) -> Iterator[TurnEvent]:
        """The turns that ended before the agent did. The pid `successor` may write there too."""
        if self._profile.transcript and not self._transcript:
            message = row.state.get("message")
            words = conversation.arguments_of(row.session, row.state)
            self._transcript = conversation.holding_after_exit(
                self._profile, self._transcript_hints, message, words
            )
        if not self._transcript:
            return
        self._load(Status.ENDED)
        until = processes.started(successor) if processes.get(successor) else math.inf
        self._read = [each for each in self._read if each[0] <= until]
        yield from self._turns(None, 0.0)

    def _catch_up(self, row: Row) -> None:
        """Take in the turns from before the stream, without telling of them."""
        if not self._profile.transcript:
            self._open = [(self._began, "")] if row.seen.status == Status.RUNNING else []
            self._was_running = self.is_open
            return
        self._find_transcript(row)
        if self._transcript and row.seen.status != Status.IDLE:
            self._since = min(self._since, self._transcript.last_message_time())
        self._load(row.seen.status)
        for _ in self._turns(row, 0.0):
            pass
        is_recent = self._open and self._open[-1][0] > self._began - STATUS_LAG
        if row.seen.status == Status.IDLE and not is_recent:
            self._known |= _user_messages(self._read)
            self._open = []

    def _by_records(self, row: Row) -> Iterator[TurnEvent]:
        self._load(row.seen.status)
        if not self.is_open and _user_messages(self._read) <= self._known:
            self._find_transcript(row)
            self._load(row.seen.status)
        yield from self._turns(row, self._settled.seconds((row.seen.status, self._version)))

    def _find_transcript(self, row: Row) -> None:
        """Find the conversation on show. A person can begin another, and only the screen tells."""
        seen, message = row.seen, row.state.get("message")
        shown = seen.screen.rows[: seen.box and seen.box.top], seen.status, message
        if shown == self._found_by and self._transcript:
            return
        is_new = _message_id(row) != self._last_message
        found = conversation.holding(seen, message) if is_new else None
        if found:
            self._last_message = _message_id(row)
        found = found or conversation.on_show(seen, message)
        self._found_by = None if is_new else shown
        if found and found != self._transcript:
            self._transcript, self._version = found, None

    def _load(self, status: Status) -> None:
        """Read the transcript again if it or the status has changed, as at a subagent's end."""
        if self._transcript and (version := (self._transcript.version(), status)) != self._version:
            self._version, self._read = version, self._transcript.since(self._since)

    def _turns(self, row: Row | None, settled: float) -> Iterator[TurnEvent]:
        for said, rest in self._unended():
            if said not in self._open:
                self._open, settled = [*self._open, said], 0.0
                yield TurnEvent(EventKind.TURN_STARTED, said=said[1])
            later = iter(rest)
            turn = transcript.after_message(event for _, event in later)
            # What `after_message` has read belongs to this turn, but for a message that follows it.
            part = rest[: len(rest) - len([*later]) - turn.followed]
            self._known |= {said, *(m for m in _user_messages(part) if m[1] not in turn.others)}
            self._awaits_report = self._awaits_report or turn.awaits_report
            if ended := _as_ended(turn, row, said[0], settled):
                self._open.remove(said)
                self._forget_before(min(time.time(), *(at for at, _ in (said, *self._open))))
                kind = EventKind.TURN_FAILED if ended.failure else EventKind.TURN_ENDED
                yield TurnEvent(kind, ended, said[1])

    def _forget_before(self, when: float) -> None:
        self._since = max(self._since, when - CLOCK_SLACK)
        self._read = [each for each in self._read if each[0] >= self._since]
        self._known = {each for each in self._known if each[0] >= self._since}

    def _unended(self) -> Iterator[tuple[UserMessage, list[Timed]]]:
        """The message of each turn that is open or new, and what has happened since."""
        read, recorded = self._read, _user_messages(self._read)
        # An agent may take a turn that it has given up out of its records.
        for said in [each for each in self._open if each not in recorded]:
            yield said, [(0.0, transcript_events.Event(transcript_events.ABORT))]
        for place, (at, event) in enumerate(read):
            said = at, event.text
            is_new = at >= self._since and said not in self._known
            if event.kind == transcript_events.USER and (is_new or said in self._open):
                yield said, read[place + 1 :]

    def _by_screen(self, row: Row) -> Iterator[TurnEvent]:
        """The turns of an agent that has no transcript, guessed from its status."""
        seen, message = row.seen, _message_id(row)
        is_running = seen.status == Status.RUNNING
        quiet = self._settled.seconds((seen.status, seen.screen.rows[: seen.box and seen.box.top]))
        if not self.is_open and (is_running or message != self._last_message):
            self._open, self._was_running, quiet = [(time.time(), "")], False, 0.0
            yield TurnEvent(EventKind.TURN_STARTED)
        self._last_message, self._was_running = message, self._was_running or is_running
        needed = QUIET_AFTER_WORK if self._was_running else QUIET_AFTER_TEXT
        if self.is_open and seen.status == Status.IDLE and quiet >= needed:
            self._open, mark = [], row.state.get("mark")
            reply = watermarks.as_reply(watermarks.new_lines(seen, mark)) if mark else None
            guess = Turn(finished=True, reply=reply or None, guessed=True)
            yield TurnEvent(EventKind.TURN_ENDED, guess)


def _as_ended(turn: Turn, row: Row | None, began: float, settled: float) -> Turn | None:
    """The turn if it is over, else None. With no row, the agent has gone."""
    if row is None:
        return turn if turn.finished and not turn.awaits_report else None
    if is_over(turn, row.seen, settled):
        return turn
    may_begin = not turn.began and row.seen.reported is None
    if may_begin and time.time() - began < BEGINS_WITHIN:
        return None
    # The agent has stopped with no record of an end, as after a tool call that was declined.
    has_stopped = row.seen.status == Status.IDLE and settled >= QUIET_AFTER_TEXT
    return turn._replace(aborted=turn.reply is None) if has_stopped else None


def _user_messages(read: list[Timed]) -> set[UserMessage]:
    return {(at, event.text) for at, event in read if event.kind == transcript_events.USER}


def _message_id(row: Row) -> str | None:
    message = row.state.get("message")
    return message["id"] if message else None
