"""Tells the history as events. A live event gets its keys here too, so that the two are alike."""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from surrogate import history
from surrogate.agents import limits
from surrogate.audit import entry as audit
from surrogate.audit import integrity, log, timeline
from surrogate.audit.redact import redact
from surrogate.detect.transcript import CLOCK_SLACK
from surrogate.fleet import needs
from surrogate.history import (
    Agent,
    End,
    History,
    Run,
    SeenNeed,
    conversations,
    dialogs,
    noting,
    turns,
    tying,
)
from surrogate.history.dialogs import PastDialog
from surrogate.history.needs import UNANSWERED
from surrogate.history.turns import PastTurn
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.errors import Cancelled
from surrogate.model.results import audit_log
from surrogate.model.results.audit_log import LoggedAction
from surrogate.model.results.fleet import Event, Need
from surrogate.model.settings import Settings
from surrogate.model.states import Answerer, Ending, EventKind, Kind, NeedKind, Status, TurnOutcome
from surrogate.oversight import notifier
from surrogate.store import session_state
from surrogate.system import diagnostics, failures, polling, spool
from surrogate.system.json_io import Record

CUT_OFF = "cut-off"  # This is the `reason` of a turn that its agent did not live to finish.
DIED = "the agent ended in the middle of its turn"

# The history has no screens, so an event's kind says what its session was doing.
_STATUS_AT: dict[str, Status] = {
    EventKind.STARTED: Status.STARTING,
    EventKind.TURN_STARTED: Status.RUNNING,
    EventKind.TURN_ENDED: Status.IDLE,
    EventKind.TURN_FAILED: Status.IDLE,
    EventKind.ENDED: Status.ENDED,
    NeedKind.DIALOG: Status.AWAITING_APPROVAL,
    NeedKind.SECRET: Status.AWAITING_SECRET,
    NeedKind.QUESTION: Status.AWAITING_INPUT,
    NeedKind.STALLED: Status.RUNNING,
}

Facts = dict[str, Any]  # These are an event's kind and the keys that it adds.
# An event has its time, and then its rank among those of that time. A turn's events rank by the
# turn's start, and its end comes after its needs.
Placed = tuple[tuple[float, ...], Event]


def identity(*parts: object) -> str:
    return f"{text.digest(' '.join(map(str, parts))):x}"


def turn_identity(origin: str, began: float) -> str:
    """The identity of a turn's end, however it ended."""
    return identity("end of turn", origin, began)


def start_of_run(key: str) -> Facts:
    return {"event": EventKind.STARTED, "_identity": identity(EventKind.STARTED, key)}


def end_of_run(key: str, how: str, exit_code: int | None) -> Facts:
    facts = {"exit_code": exit_code, "reason": how, "_identity": identity(EventKind.ENDED, key)}
    return {"event": EventKind.ENDED, **facts}


def of_turn(origin: str, turn: PastTurn) -> Facts:
    """The event of a turn's end or, for one that is under way, of its start."""
    if turn.outcome == TurnOutcome.UNDER_WAY:
        start = identity("start of turn", origin, turn.began)
        return {"event": EventKind.TURN_STARTED, "id": turn.id, "_identity": start}
    facts = {"id": turn.id, "_identity": turn_identity(origin, turn.began)}
    if turn.outcome in (TurnOutcome.CUT_OFF, TurnOutcome.FAILED):
        facts |= limits.public_facts(turn.cause)
    if turn.outcome == TurnOutcome.CUT_OFF:
        return {"event": EventKind.TURN_FAILED, **facts, "message": DIED, "reason": CUT_OFF}
    words = turn.words and redact(turn.words)
    if turn.outcome == TurnOutcome.FAILED:
        return {"event": EventKind.TURN_FAILED, **facts, "message": words}
    is_interrupted = turn.outcome == TurnOutcome.INTERRUPTED
    return {"event": EventKind.TURN_ENDED, **facts, "reply": words, "interrupted": is_interrupted}


def of_record(record: Record) -> Facts | None:
    """The event that a record of the audit log tells of, if any."""
    if record.get("target_machine"):
        return None  # The session's own machine tells of it.
    if record.get("decision") == audit.RESULT:
        facts = {"event": EventKind.COMMAND_ENDED, "exit_code": record.get("exit_code")}
        facts["command"] = record.get("detail")
        facts |= {"guessed": True} if record.get("noticed_late") else {}
    elif record.get("undelivered"):
        facts = {"event": EventKind.UNDELIVERED, "reason": record.get("reason")}
        facts |= {
            "message": record.get("message"),
            "sender": record.get("actor_alias") or "outside",
        }
    else:
        return None
    own = identity(facts["event"], record.get("id"), record.get("ts"))
    return {"ts": record.get("ts"), "id": record.get("id"), **facts, "_identity": own}


def of_stranger(record: Record, facts: Facts) -> Event:
    """The event of a record about a session of which nothing else is known."""
    names = {"session": record.get("session", ""), "alias": record.get("target_alias", "")}
    state = {"host": record.get("host", ""), "ui_hint": Kind.UNKNOWN, "status": Status.ENDED}
    return Event(**{**facts, **names, **state, "agent": None, "tags": {}})


class Present(NamedTuple):
    """Where a replay ends, and what a live stream holds open there."""

    at: float = math.inf
    sessions: Mapping[str, Event] = {}  # By its key, any event of each listed session.
    needs: Sequence[Event] = ()  # These stand, so the stream will tell only of their ends.
    turns: Collection[str] = ()  # It will tell of the turns' ends that have these identities.


def replay(
    settings: Settings, since: float, present: Present, origins: Collection[str] | None
) -> Iterator[Event]:
    """All events of these sessions, or of all, from `since` to the present, in the order of time.

    Transcripts are read from their ends, so the events are gathered first, and not in memory.
    """

    def placed() -> Iterator[Placed]:
        # A stream has no result that could hold a warning.
        with diagnostics.collected_warnings() as warnings:
            yield from (
                each for each in _of_all(settings, since, present, origins) if since <= each[0][0]
            )
        for warning in warnings:
            yield (since, 0.0), of_stranger({}, {"ts": log.timestamp(since), **_gap(warning)})

    return spool.in_order(placed())


def _of_all(
    settings: Settings, since: float, present: Present, origins: Collection[str] | None
) -> Iterator[Placed]:
    logged, told = _logged_since(settings, since), set[str]()
    messages = tying.Messages(settings)
    named = filter(None, (history.load(settings, origin) for origin in origins or ()))
    for past in history.newest_first(settings, since) if origins is None else named:
        polling.check_cancelled()
        told.add(past["origin"])
        its = [record for run in past["runs"] for record in logged.pop(run["session"]["key"], ())]
        yield from SessionPast(settings, past).events(since, present, its, messages)
    for key, records in logged.items():
        listed = present.sessions.get(key)
        for record in reversed(records) if listed or origins is None else ():
            if (facts := of_record(record)) and (at := _time_of(record)) <= present.at:
                yield (at, 0.0), listed._replace(**facts) if listed else of_stranger(record, facts)
    for listed in present.sessions.values() if origins else ():
        if listed._origin not in told:
            message = "it has no history; only sessions that surrogate starts, hooks or types to do"
            yield (since, 0.0), listed._replace(ts=log.timestamp(since), **_gap(message))
    for event in present.needs:
        if event._origin not in told:
            yield (present.at, 0.0), event._replace(guessed=True)


def _logged_since(settings: Settings, since: float) -> dict[str, list[Record]]:
    """The records that tell of an event or an answer, by their session's key, the newest first."""
    found, trimmed, record = defaultdict(list), list[object](), Record()
    for record in log.since(settings, since):
        if record.get("action") == Action.TRIM:
            trimmed += [seq + 1 for seq, _ in record.get(integrity.ENDS, ())]
        may_answer = record.get("action") not in (Action.TYPE, Action.RUN) or "asked" in record
        if may_answer or of_record(record):
            found[str(record.get("target_key"))].append(record)
    if record.get("seq") in trimmed:
        diagnostics.warn(f"`audit trim` has removed what the log held before {record.get('ts')}")
    return found


def left_standing(settings: Settings, since: float) -> Iterator[Event]:
    """The ends and failed turns that nothing has followed or dealt with, back to about `since`.

    A running agent's failure is left to a look, which tells whether it is still on show.
    """
    pruned = {*map(notifier.pruned_key, log.since(settings, since))}
    for past in history.changed_since(settings, since):
        if past["runs"][-1]["session"]["key"] not in pruned:
            yield from SessionPast(settings, past).last_words()


class SessionPast:
    """The events of one history."""

    def __init__(self, settings: Settings, past: History) -> None:
        self._settings, self._past, self._origin = settings, past, past["origin"]
        self._turn_starts, self._turn_ends = list[float](), list[float]()  # Of those read so far.

    def events(
        self,
        since: float,
        present: Present,
        logged: Sequence[Record],
        messages: tying.Messages,
    ) -> Iterator[Placed]:
        """Its events, in no order. Some may be from before `since`."""
        gaps = list[str]()
        with self._or_gap(gaps), history.editing(self._settings, self._origin) as edited:
            tying.complete(self._settings, edited, messages)
            self._past = edited if edited["runs"] else self._past
        decisions = dialogs.Decisions(self._past, since)
        with self._or_gap(gaps):
            gaps += conversations.gaps(self._past, since)
            yield from self._of_turns(since, present, decisions)
        actions, _ = timeline.select(timeline.Query(), logged, None)
        yield from self._of_needs(since, present, actions, decisions)
        others = (*self._of_log(logged), *self._of_runs())
        yield from (each for each in others if each[0][0] <= present.at)
        if (whole_since := self._past["whole_since"]) > since:
            gaps.append(f"its history may lack parts before {log.timestamp(whole_since)}")
        yield from self._of_gaps(since, gaps)

    def turns_of(self, agent: Agent, since: float) -> Iterator[Event]:
        """The starts and ends of one agent's turns, in the order of time."""
        since, gaps = max(since, agent["started"]), list[str]()
        with self._or_gap(gaps):
            decisions = dialogs.Decisions(self._past, since)
            placed = self._of_turns(since, Present(at=agent["ended"]), decisions)
            yield from spool.in_order(each for each in placed if since <= each[0][0])
        yield from (event for _, event in self._of_gaps(since, gaps))

    def of_record(self, record: Record, facts: Facts) -> Event:
        run = noting.run_of(self._past, record["target_key"])
        return self._event(_time_of(record), facts, run)

    def last_words(self) -> Iterator[Event]:
        """The end of its last run, and the last turn of an agent that has ended, if that failed."""
        run, agents = self._past["runs"][-1], self._past["agents"]
        has_left = agents and agents[-1]["key"] == run["session"]["key"] and "ended" in agents[-1]
        turn = None
        with self._or_gap([]):
            turn = turns.last(self._past) if has_left else None
        if turn and turn.began >= agents[-1]["started"]:
            if turn.outcome == TurnOutcome.FAILED:
                yield self._of_turn(turn, turn.ended)[1]
            elif turn.outcome == TurnOutcome.CUT_OFF:
                yield self._of_turn(turn, self._over_by(turn.ended))[1]
        if "end" in run:
            yield self._of_end(run, run["end"])[1]

    @contextmanager
    def _or_gap(self, gaps: list[str]) -> Iterator[None]:
        """One transcript that cannot be read must not end the stream of all sessions."""
        try:
            yield
        except Cancelled:
            raise
        except Exception as cause:
            gaps.append(
                f"its turns could not be read: {failures.of(self._settings, cause).message}"
            )

    def _of_gaps(self, since: float, gaps: Sequence[str]) -> Iterator[Placed]:
        return (((since, 0.0), self._event(since, _gap(gap))) for gap in dict.fromkeys(gaps))

    def _of_turns(
        self, since: float, present: Present, decisions: dialogs.Decisions
    ) -> Iterator[Placed]:
        cut_off = []
        for span in conversations.spans(self._past):
            for turn in turns.of_span(span, decisions.noting(span, span.records()), since):
                self._turn_starts.append(turn.began)
                if turn.began > present.at:
                    continue
                start = turn._replace(outcome=TurnOutcome.UNDER_WAY)
                yield self._of_turn(start, turn.began)
                is_left = turn_identity(self._origin, turn.began) in present.turns
                if turn.outcome == TurnOutcome.UNDER_WAY or is_left:
                    continue
                if turn.outcome == TurnOutcome.CUT_OFF:
                    cut_off.append(turn)
                else:
                    self._turn_ends.append(turn.ended)
                    yield self._of_turn(turn, turn.ended)
        for turn in cut_off:
            place, event = self._of_turn(turn, self._over_by(turn.ended))
            yield place, event._replace(guessed=True)

    def _of_turn(self, turn: PastTurn, at: float) -> Placed:
        facts = {**of_turn(self._origin, turn), **self._program_at(turn.began)}
        is_end = turn.outcome != TurnOutcome.UNDER_WAY
        return (at, turn.began, is_end), self._event(at, facts, self._run_at(turn.began))

    def _of_needs(
        self,
        since: float,
        present: Present,
        actions: Sequence[LoggedAction],
        decisions: dialogs.Decisions,
    ) -> Iterator[Placed]:
        standing = {
            (event.need.kind, event.need.id): event
            for event in present.needs
            if event.need and event._origin == self._origin
        }
        for wait in self._waits(since, actions, decisions):
            need, run = wait.need, self._run_at(wait.opened)
            facts = {"event": EventKind.NEEDS_PERSON, "need": need}
            event = self._event(wait.opened, facts, run, wait.opened_is_exact)
            turn = max((at for at in self._turn_starts if at <= wait.opened), default=0.0)
            may_stand = wait.closed is None or wait.closed > present.at or need.id
            if may_stand and (live := standing.pop((need.kind, need.id), None)):
                times = {
                    key: value for key, value in vars(event).items() if key in ("ts", "guessed")
                }
                yield (wait.opened, turn, False), live._replace(**times)
                continue
            if wait.closed is None or wait.opened > present.at:
                continue  # No look has shown it yet, so the stream will tell of it.
            yield (wait.opened, turn, False), event
            facts |= {"event": EventKind.RESOLVED, **self._program_at(wait.opened)}
            yield (
                (wait.closed, turn, False),
                self._event(wait.closed, facts, run, wait.closed_is_exact),
            )
        for (kind, _), event in standing.items():
            at = self._left_unfinished() if kind in (NeedKind.LOST, NeedKind.CUT_OFF) else math.inf
            at = min(at, present.at)
            yield (at, math.inf, True), event._replace(ts=log.timestamp(at), guessed=True)

    def _waits(
        self, since: float, actions: Sequence[LoggedAction], decisions: dialogs.Decisions
    ) -> Iterator["_Wait"]:
        for dialog in dialogs.oldest_first(self._past, actions, since, decisions):
            seen, opened = dialog.need, dialog.opened or dialog.closed
            # A request that a grant has approved before any look has needed nobody.
            if opened is None or (dialog.by == Answerer.GRANT and not seen):
                continue
            need = _need_of(seen) if seen else _need_of_answer(dialog)
            # Only a hook tells of a dialog as it opens.
            is_exact = bool(
                dialog.opened and need.kind == NeedKind.DIALOG and self._is_hooked(opened)
            )
            closed = None if dialog.stands else dialog.closed or self._closed_by(opened, seen)
            yield _Wait(need, min(opened, closed or opened), is_exact, closed, bool(dialog.closed))
        for seen in self._past["needs"]:
            if seen["kind"] in UNANSWERED:
                is_over = "until" in seen or "end" in self._run_at(seen["since"])
                closed = self._closed_by(seen["since"], seen) if is_over else None
                is_exact = closed == seen.get("until") and seen.get("until_is_exact", False)
                yield _Wait(_need_of(seen), seen["since"], False, closed, is_exact)

    def _closed_by(self, opened: float, seen: SeenNeed | None) -> float:
        until = seen.get("until", math.inf) if seen else math.inf
        is_of_turn = not seen or seen["kind"] in (NeedKind.DIALOG, NeedKind.STALLED)
        ends_with_turn = is_of_turn or until == math.inf
        return min(until, self._over_by(opened)) if ends_with_turn else until

    def _is_hooked(self, at: float) -> bool:
        return bool((agent := self._agent_at(at)) and agent["hooked"])

    def _left_unfinished(self) -> float:
        """When the need `lost` or `cut-off` came up: at the last end or start of a program."""
        run, agents = self._past["runs"][-1], self._past["agents"]
        ended = run["end"]["at"] if "end" in run else run["started"]
        return max([ended, *(agent.get("ended", 0.0) for agent in agents)])

    def _of_log(self, logged: Sequence[Record]) -> Iterator[Placed]:
        for record in reversed(logged):
            if facts := of_record(record):
                run, at = noting.run_of(self._past, record["target_key"]), _time_of(record)
                end = run.get("end") if run and facts["event"] == EventKind.COMMAND_ENDED else None
                # An exit code may be logged long after its session has ended.
                if run and end and (ended := self._end_time(run, end)) < at:
                    at, is_exact = ended, record.get("action") == Action.NEW and end["is_exact"]
                    facts |= {} if is_exact else {"guessed": True}
                yield (at, 0.0), self._event(at, facts, run)

    def _of_runs(self) -> Iterator[Placed]:
        for run in self._past["runs"]:
            key = run["session"]["key"]
            its = (each for each in self._past["agents"] if each["key"] == key)
            first = next((a for a in its if a["started"] < run["started"] + CLOCK_SLACK), None)
            facts = {**start_of_run(key), **_program(first)}
            yield (run["started"], math.inf), self._event(run["started"], facts, run)
            if "end" in run:
                yield self._of_end(run, run["end"])

    def _of_end(self, run: Run, end: End) -> Placed:
        at = self._end_time(run, end)
        facts = end_of_run(run["session"]["key"], end["how"], end["exit_code"])
        # A program that exits leaves its session empty. Otherwise an agent may have gone with it.
        agents = [each for each in self._past["agents"] if each["key"] == run["session"]["key"]]
        was_there = agents and agents[-1].get("ended", at) >= at - CLOCK_SLACK
        facts |= _program(agents[-1] if was_there and end["how"] != Ending.EXITED else None)
        return (at, math.inf), self._event(at, facts, run, end["is_exact"])

    def _end_time(self, run: Run, end: End) -> float:
        """An end can be noticed after the restart that followed it."""
        later = (each["started"] for each in self._past["runs"] if each["started"] > run["started"])
        return min(end["at"], next(later, math.inf))

    def _over_by(self, at: float) -> float:
        """The first time by which whatever went on at this one is known to have been over."""
        run = self._run_at(at)
        agents = (each for each in self._past["agents"] if each["started"] <= at)
        times = [
            *self._turn_starts,
            *self._turn_ends,
            *(agent.get("ended", math.inf) for agent in agents),
        ]
        last = self._end_time(run, run["end"]) if "end" in run else time.time()
        return min([max(at, last), *(each for each in times if each > at)])

    def _run_at(self, at: float) -> Run:
        runs = self._past["runs"]
        return next((run for run in reversed(runs) if run["started"] <= at), runs[0])

    def _agent_at(self, at: float) -> Agent | None:
        agents = reversed(self._past["agents"])
        return next((a for a in agents if a["started"] <= at <= a.get("ended", math.inf)), None)

    def _program_at(self, at: float) -> Facts:
        return _program(self._agent_at(at))

    def _event(
        self, at: float, facts: Facts, run: Run | None = None, is_exact: bool = True
    ) -> Event:
        known = (run or self._run_at(at))["session"]
        is_asking = facts["event"] == EventKind.NEEDS_PERSON
        status = _STATUS_AT.get(facts["need"].kind if is_asking else facts["event"], Status.UNKNOWN)
        values: Facts = {
            "event": facts["event"],
            "ts": "",
            **session_state.as_session(self._settings, known).fields(),
            **self._program_at(at),
            "status": status,
            "tags": self._past["tags"],
            **facts,
            **({} if is_exact else {"guessed": True}),
        }
        values["ts"] = log.timestamp(at)
        return Event(**values, _key=known["key"], _origin=self._origin)


class _Wait(NamedTuple):
    """The time for which a need stood."""

    need: Need
    opened: float
    opened_is_exact: bool
    closed: float | None  # None says that it still stands.
    closed_is_exact: bool


def _program(agent: Agent | None) -> Facts:
    name = agent["hints"]["profile"] if agent else None
    return {"ui_hint": Kind.AGENT if agent else Kind.UNKNOWN, "agent": name}


def _need_of(seen: SeenNeed) -> Need:
    return Need(kind=seen["kind"], detail=seen["detail"], id=seen["id"])


def _need_of_answer(dialog: PastDialog) -> Need:
    """The need of a dialog that is known only by its answer."""
    is_own_id = dialog.dialog_id and dialog.dialog_id.isalnum()
    return needs.need_of(NeedKind.DIALOG, dialog.asked, dialog.dialog_id if is_own_id else None)


def _gap(message: str) -> Facts:
    return {"event": EventKind.UNREADABLE, "message": message}


def _time_of(record: Record) -> float:
    return audit_log.seconds(record.get("ts"))
