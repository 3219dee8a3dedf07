"""The events of one session, from one look to the next: its needs, commands and turns."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile
from typing import Any

from surrogate import history
from surrogate.agents import limits, transcript_events
from surrogate.audit import log
from surrogate.detect import conversation, state, transcript, watermarks
from surrogate.detect.agent import BEGINS_WITHIN, QUIET_AFTER_TEXT, STATUS_LAG
from surrogate.detect.transcript import CLOCK_SLACK, Timed, Transcript, Turn
from surrogate.fleet import needs, past_events, stalls
from surrogate.fleet.needs import Notes
from surrogate.fleet.survey import Row
from surrogate.gateway import command_exit
from surrogate.history import End, conversations, noting, turns
from surrogate.history import needs as seen_needs
from surrogate.history.conversations import Span, Use
from surrogate.history.turns import PastTurn
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event, Need
from surrogate.model.states import Ending, EventKind, Kind, NeedKind, Source, Status, TurnOutcome
from surrogate.store import session_state
from surrogate.system import polling, processes
from surrogate.waiting.completion import ASKING_FOR, UNDRAWN_DIALOG_FOR
from surrogate.waiting.turn import QUIET_AFTER_WORK, is_over

SUBAGENT_INTERVAL = 2.0  # A turn that waits for a subagent is looked at this often.
ANNOUNCED_FOR = 0.04  # A dialog that the hook has told of need only stand for this long.

UserMessage = tuple[float, str]  # This is the time and the text of a user's message.


class SessionEvents:
    def __init__(self, context: Context, row: Row, notes: Notes, since: float, started_later: bool):
        """Start from this row. It is no event, unless the session `started_later` than `since`."""
        self._context, self.row, self._since = context, row, since
        self.has_ended = row.seen.status == Status.ENDED and not started_later
        self._turns: Turns | None = None
        self._needs: list[Need] = []
        self._stall_check = polling.Deadline(math.inf)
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
        self.agents = (
            {row.seen.program.pid} if self._turns else set()
        )  # It has followed these pids.
        self._noted_program: object = None
        self._noted_needs: list[Need] | None = None

    @property
    def origin(self) -> str:
        return session_state.origin(self.row.session, self.row.state)

    @property
    def open_turns(self) -> list[str]:
        """The identities of the turns whose ends it has yet to tell of."""
        begun = self._turns.open_since if self._turns else ()
        return [past_events.turn_identity(self.origin, began) for began in begun]

    @property
    def is_settling(self) -> bool:
        """Whether time alone can bring an event."""
        awaits_quiet = self._turns and self._turns.is_open and self.row.seen.status == Status.IDLE
        is_due = (self._turns and self._turns.is_due) or not self._stall_check.left()
        return self._is_changing or bool(awaits_quiet or is_due)

    def look(self, row: Row, notes: Notes, watched: bool) -> Iterator[Event]:
        """`watched` says that the stream has not paused, so that a change has only just come."""
        with self._or_unknown():
            yield from self._look(row, notes)
            if row.answered:
                self._feed_history(watched)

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
        if not self._stall_check.left():  # A look that fails must not leave another one due.
            self._stall_check = polling.Deadline(stalls.CHECK_INTERVAL)
        if self.has_ended or not row.answered:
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

    def _feed_history(self, watched: bool) -> None:
        """Write what only a look can see, once, if the session has a history."""
        seen, stored = self.row.seen, self.row.state
        if seen.profile and not (seen.box or seen.dialog or self._needs or self._noted_needs):
            return  # It may be only a launcher, as Gemini CLI's first process is.
        talk = self._turns and (self._turns.agent, self._turns.transcript, self._turns.rested)
        program = talk, seen.exit_code, seen.session.alias
        has_new_needs = self._needs != self._noted_needs and not self._is_changing
        if program == self._noted_program and not has_new_needs:
            return
        if not (past := history.load(self._context.settings, self.origin)):
            return
        run = noting.run_of(past, seen.session.key)
        if run and ("gone" in run or "ending" in run):
            return  # A prune tells how it ends, and not the exit code that this causes.
        if program != self._noted_program:
            conversations.note_shown(seen, stored)
            self._noted_program = program
        if has_new_needs:
            if seen.status != Status.ENDED:
                watched = watched and self._noted_needs is not None
                seen_needs.note(seen, stored, self._needs, watched)
            self._noted_needs = self._needs

    def at_end(self, end: End | None, restarted_at: float) -> Iterator[Event]:
        """The session's last events. `end` is its history's, if that has one."""
        self.has_ended, self._is_changing = True, False
        self._stall_check = polling.Deadline(math.inf)
        seen = self.row.seen
        ended = self.row._replace(seen=seen._replace(status=Status.ENDED, dialog=None))
        self.row = ended
        yield from (self.event(EventKind.RESOLVED, need=need) for need in self._needs)
        self._needs = []
        with self._or_unknown():
            yield from self._of_agents_exit(restarted_at)
        self.row = ended
        code = end["exit_code"] if end and seen.exit_code is None else seen.exit_code
        how = end["how"] if end else Ending.CLOSED if code is None else Ending.EXITED
        yield self.event(**past_events.end_of_run(seen.session.key, how, code))

    def event(self, event: str, **more: Any) -> Event:
        fields = self.row.seen.fields(brief=True)
        facts = {"agent": self.row.agent, "tags": self.row.tags, **more}
        facts |= {"_key": self.row.session.key, "_origin": self.origin}
        return Event(**{"event": event, "ts": log.timestamp(), **fields, **facts})

    def asking(self) -> list[Event]:
        """The events that would have told of what it waits for at present."""
        return [self.event(EventKind.NEEDS_PERSON, need=need) for need in self._needs]

    def failures(self, notes: Notes) -> Iterator[Event]:
        """The events that would have told of its failed turn and its undelivered messages."""
        if self._turns and (need := self.row.or_unknown(needs.failed_turn)):
            with self._or_unknown():
                turn = self._turns.last()
                told = past_events.of_turn(self.origin, turn) if turn else {}
                is_same = told.get("event") == EventKind.TURN_FAILED
                own = {"event": EventKind.TURN_FAILED, "id": None, "message": need.detail}
                own |= limits.public_facts(None)
                yield self.event(**(told if is_same else own))
        for need in notes.not_delivered(self.row):
            yield self.event(EventKind.UNDELIVERED, id=need.id, message=need.detail)

    def _of_turns(self) -> Iterator[Event]:
        seen, followed = self.row.seen, self._turns
        has_gone = followed and seen.kind == Kind.SHELL and not processes.get(followed.agent)
        if followed and seen.program.pid != followed.agent and (seen.profile or has_gone):
            yield from self._of_agents_exit(start_of(seen.program.pid if seen.profile else 0))
        if seen.profile:
            self.agents.add(seen.program.pid)
            self._turns = self._turns or Turns(self.row, self._since, started_later=True)
            is_guessed = not seen.profile.transcript
            yield from (self._of_turn(turn, is_guessed) for turn in self._turns.look(self.row))

    def _of_agents_exit(self, replaced_at: float) -> Iterator[Event]:
        followed, self._turns = self._turns, None
        if followed:
            left = followed.at_exit(self.row, replaced_at)
            yield from (self._of_turn(turn)._replace(agent=followed.name) for turn in left)

    def _of_turn(self, turn: PastTurn, is_guessed: bool = False) -> Event:
        event = self.event(**past_events.of_turn(self.origin, turn))
        has_ended = event.event == EventKind.TURN_ENDED
        return event._replace(guessed=True) if is_guessed and has_ended else event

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
        verdict = stalls.judge(row)
        self._stall_check = polling.Deadline(verdict.holds_for)
        own = filter(None, [needs.asked_on_screen(row), needs.of_stall(verdict)])
        found = [*notes.handed_off(row), *own]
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
        # The time in a stall's detail grows.
        shown = [need.id if need.kind == NeedKind.STALLED else need for need in present]
        self._is_changing = self._shown.seconds(shown) < needed and present != self._needs
        if present != self._needs and not self._is_changing:
            self._was_announced = is_announced
        return not self._is_changing


def _is_announced(row: Row) -> bool:
    """Whether it shows a dialog whose request the hook has told of."""
    request = row.seen.dialog and row.seen.dialog.request
    return bool(request and request.source == Source.HOOK)


def _is_same(old: Need, new: Need) -> bool:
    """Whether two looks saw the same need. A question's line grows as the answer is typed."""
    if old.kind != new.kind or old.kind in (NeedKind.DIALOG, NeedKind.STALLED):
        return (old.kind, old.id) == (new.kind, new.id)
    return new.detail.startswith(old.detail) and (
        old.kind != NeedKind.HANDOFF or old.detail == new.detail
    )


def start_of(pid: int) -> float:
    """When this process started. One that does not run has yet to."""
    return processes.started(pid) if processes.get(pid) else math.inf


class Turns:
    """One agent's turns, as each begins and ends. Its transcript has those between two looks."""

    def __init__(self, row: Row, since: float, started_later: bool) -> None:
        """Start from this row. An open turn is no event, unless the agent `started_later`."""
        assert row.seen.profile
        self.agent, self._profile = row.seen.program.pid, row.seen.profile
        self.name = row.agent
        self.rested = 0.0  # The turn that began then is over, and only the screen has said so.
        self._transcript_hints = row.seen.transcript_hints()
        # Older records have been dealt with, or belong to the agent before its restart.
        self._since = (
            max(since, processes.started(self.agent)) if started_later else since - CLOCK_SLACK
        )
        self._known: set[UserMessage] = set()  # So have these messages.
        self._open: list[UserMessage] = []  # Other turns can pass while one waits for its subagent.
        self.transcript: Transcript | None = None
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
    def open_since(self) -> list[float]:
        return [began for began, _ in self._open]

    @property
    def is_due(self) -> bool:
        """Whether it needs a look though its screen stands still, as it may at a subagent's end."""
        return self._awaits_report and not self._next_look.left()

    def look(self, row: Row) -> Iterator[PastTurn]:
        self._awaits_report, self._next_look = False, polling.Deadline(SUBAGENT_INTERVAL)
        return self._by_records(row) if self._profile.transcript else self._by_screen(row)

    def last(self) -> PastTurn | None:
        """The agent's latest turn, however old, as its history would have it."""
        return self.transcript and _last_turn(self.transcript, noting.start_of(self.agent))

    def at_exit(self, row: Row, replaced_at: float) -> Iterator[PastTurn]:
        """The turns that are left once the agent has gone. Its successor may write there too."""
        if self._profile.transcript and not self.transcript:
            message = row.state.get("message")
            words = conversation.arguments_of(row.session, row.state)
            self.transcript = conversation.holding_after_exit(
                self._profile, self._transcript_hints, message, words
            )
        if self.transcript:
            self._load(Status.ENDED)
            if replaced_at > self._transcript_hints["started"]:  # Else it is only its launcher.
                self._read = [each for each in self._read if each[0] <= replaced_at]
            yield from self._turns(None, 0.0)
        yield from (_past_turn(said, TurnOutcome.CUT_OFF) for said in self._open)

    def _catch_up(self, row: Row) -> None:
        """Take in the turns from before the stream, without telling of them."""
        if not self._profile.transcript:
            self._open = [(self._began, "")] if row.seen.status == Status.RUNNING else []
            self._was_running = self.is_open
            return
        self._find_transcript(row)
        if row.seen.status != Status.IDLE and (turn := self.last()):
            self._since = min(self._since, turn.began)
        self._load(row.seen.status)
        for _ in self._turns(row, 0.0):
            pass
        is_recent = self._open and self._open[-1][0] > self._began - STATUS_LAG
        if row.seen.status == Status.IDLE and not is_recent:
            self._known |= _user_messages(self._read)
            self._open = []

    def _by_records(self, row: Row) -> Iterator[PastTurn]:
        self._load(row.seen.status)
        if not self.is_open and _user_messages(self._read) <= self._known:
            self._find_transcript(row)
            self._load(row.seen.status)
        yield from self._turns(row, self._settled.seconds((row.seen.status, self._version)))

    def _find_transcript(self, row: Row) -> None:
        """Find the conversation on show. A person can begin another, and only the screen tells."""
        seen, message = row.seen, row.state.get("message")
        shown = seen.screen.rows[: seen.box and seen.box.top], seen.status, message
        if shown == self._found_by and self.transcript:
            return
        is_new = _message_id(row) != self._last_message
        found = conversation.holding(seen, message) if is_new else None
        if found:
            self._last_message = _message_id(row)
        found = found or conversation.on_show(seen, message)
        self._found_by = None if is_new else shown
        if found and found != self.transcript:
            if not self.transcript:
                self._since = min(self._since, _start_of_inherited_turn(found, self._since))
            self.transcript, self._version = found, None

    def _load(self, status: Status) -> None:
        """Read the transcript again if it or the status has changed, as at a subagent's end."""
        if self.transcript and (version := (self.transcript.version(), status)) != self._version:
            self._version, self._read = version, self.transcript.since(self._since)

    def _turns(self, row: Row | None, settled: float) -> Iterator[PastTurn]:
        for said, part, turn in self._unended():
            if said not in self._open:
                self._open, settled = [*self._open, said], 0.0
                yield _past_turn(said, TurnOutcome.UNDER_WAY)
            self._known |= {said, *(m for m in _user_messages(part) if m[1] not in turn.others)}
            self._awaits_report = self._awaits_report or turn.awaits_report
            if ended := _as_ended(turn, row, said[0], settled):
                self._open.remove(said)
                self.rested = said[0] if turn.awaits_report or not turn.finished else self.rested
                self._forget_before(min(time.time(), *(at for at, _ in (said, *self._open))))
                past = _past_turn(said, _outcome(ended), ended.failure or ended.reply)
                yield past._replace(cause=ended.cause and ended.cause.for_process(self.agent))

    def _forget_before(self, when: float) -> None:
        self._since = max(self._since, when - CLOCK_SLACK)
        self._read = [each for each in self._read if each[0] >= self._since]
        self._known = {each for each in self._known if each[0] >= self._since}

    def _unended(self) -> Iterator[tuple[UserMessage, Sequence[Timed], Turn]]:
        """Each turn that is open or new, with its message and its part of the events."""
        read, recorded = self._read, _user_messages(self._read)
        # An agent may take a turn that it has given up out of its records.
        for said in [each for each in self._open if each not in recorded]:
            yield said, (), Turn(finished=True, aborted=True)
        wanted = {*self._open, *(recorded - self._known)}
        # What comes before these is over, also where only the screen has said so.
        rest = dropwhile(lambda each: (each[0], each[1].text) not in wanted, read)
        for part, turn in transcript.turns_in([*rest]):
            if (said := (part[0][0], part[0][1].text)) in wanted:
                yield said, part, turn

    def _by_screen(self, row: Row) -> Iterator[PastTurn]:
        """The turns of an agent that has no transcript, guessed from its status."""
        seen, message = row.seen, _message_id(row)
        is_running = seen.status == Status.RUNNING
        quiet = self._settled.seconds((seen.status, seen.screen.rows[: seen.box and seen.box.top]))
        if not self.is_open and (is_running or message != self._last_message):
            self._open, self._was_running, quiet = [(time.time(), "")], False, 0.0
            yield _past_turn(self._open[0], TurnOutcome.UNDER_WAY)
        self._last_message, self._was_running = message, self._was_running or is_running
        needed = QUIET_AFTER_WORK if self._was_running else QUIET_AFTER_TEXT
        if self.is_open and seen.status == Status.IDLE and quiet >= needed:
            said, mark = self._open.pop(), row.state.get("mark")
            reply = watermarks.as_reply(watermarks.new_lines(seen, mark)) if mark else None
            yield _past_turn(said, TurnOutcome.ANSWERED, reply or None)


def _last_turn(found: Transcript, since: float) -> PastTurn | None:
    span = Span(found, [Use(since, math.inf)])
    return next(turns.of_span(span, span.records()), None)


def _start_of_inherited_turn(found: Transcript, since: float) -> float:
    """When a turn began that a daemon has gone on with across its agent's restart, or infinity."""
    if not ((goes_on := found.reader.goes_on) and (turn := _last_turn(found, 0.0))):
        return math.inf
    if turn.outcome == TurnOutcome.UNDER_WAY:
        return turn.began if goes_on(found.path, turn.ended) else math.inf
    is_news = turn.outcome in (TurnOutcome.ANSWERED, TurnOutcome.FAILED) and turn.ended >= since
    return turn.began if is_news else math.inf


def _past_turn(said: UserMessage, outcome: TurnOutcome, words: str | None = None) -> PastTurn:
    return PastTurn(said[0], time.time(), outcome, [said[1]], words)


def _outcome(ended: Turn) -> TurnOutcome:
    if ended.failure:
        return TurnOutcome.FAILED
    return TurnOutcome.INTERRUPTED if ended.is_cut_short else TurnOutcome.ANSWERED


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


def _user_messages(read: Sequence[Timed]) -> set[UserMessage]:
    return {(at, event.text) for at, event in read if event.kind == transcript_events.USER}


def _message_id(row: Row) -> str | None:
    message = row.state.get("message")
    return message["id"] if message else None
