"""Finds what a worker's owner should know, and puts that into its inbox. Repeats add nothing."""

import time
from collections.abc import Iterable
from itertools import chain, takewhile

from surrogate import history
from surrogate.audit import timeline
from surrogate.fleet import past_events
from surrogate.fleet.survey import Row
from surrogate.history import History, dying, turns
from surrogate.history.turns import PastTurn
from surrogate.model import text
from surrogate.model.actions import Action
from surrogate.model.results import audit_log
from surrogate.model.results.fleet import Event, Need
from surrogate.model.settings import Settings
from surrogate.model.states import Ending, EventKind, Kind, NeedKind, TurnOutcome
from surrogate.store import launch_specs, reports, session_state, unescaped
from surrogate.store.reports import ENDED, FINISHED, TURN, Fate, Report
from surrogate.store.session_state import KnownSession
from surrogate.store.watch_list import Watch
from surrogate.team import retries, senders, wording
from surrogate.team.senders import Party

NEEDS = (NeedKind.DIALOG, NeedKind.SECRET, NeedKind.QUESTION, NeedKind.STALLED)
REPLAYED_FOR = reports.KEPT_FOR / 2  # An inbox still knows whatever is not older than this.
RENEWED_AFTER = 3600.0  # A need that stands is noted again this often, so its report is kept.

_UNFINISHED = (TurnOutcome.FAILED, TurnOutcome.CUT_OFF)


def is_paused(row: Row) -> bool:
    """Whether a pause keeps the owner from this worker. Its needs are then told afterwards."""
    return row.paused or session_state.pause_file(row.session.settings).exists()


class Worker:
    """A watched session whose owner is told about it."""

    def __init__(self, settings: Settings, origin: str, watch: Watch) -> None:
        self._settings, self._origin, self._watch = settings, origin, watch
        self._since = max(watch["since"], time.time() - REPLAYED_FOR)

    def note(self, events: Iterable[Event], row: Row | None) -> None:
        """Report what these events tell, and what its latest look shows if it is listed."""
        for event in events:
            if event.event == EventKind.TURN_FAILED:
                self._failed(event)
            elif event.event == EventKind.TURN_ENDED:
                self._finished(event)
            elif event.event == EventKind.UNDELIVERED:
                self._not_delivered(event)
            elif event.event == EventKind.RESOLVED and event.need:
                self._waits_no_more(event.need, event._key)
            elif event.need and row:
                self._waits(event.need, row)
        if row and row.seen.kind == Kind.SHELL:
            self._shows_shell(row)

    def note_ends(self, past: History | None) -> None:
        """Report the ends of its runs. With no history, it is known only to have gone."""
        if not past:
            return self._ended(self._watch["session"], self._since, Ending.CLOSED, None)
        for run in past["runs"]:
            if (end := run.get("end")) and end["at"] >= self._since:
                self._ended(run["session"], run["started"], end["how"], end["exit_code"])

    def _waits(self, need: Need, row: Row) -> None:
        """Report a need that stands. This is asked again and again, and to word it can run DCG."""
        if need.kind not in NEEDS or is_paused(row):
            return
        name, message = self._id_of(need, row.session.key), row.state.get("message")
        with reports.editing(self._settings, self._watch["owner"]) as inbox:
            known = next((each for each in inbox["reports"] if each["id"] == name), None)
            if known and known["fate"] != Fate.OVER:
                if time.time() - known["noted"] > RENEWED_AFTER:
                    known["noted"] = time.time()
                return
            if known:  # It was only out of sight.
                inbox["reports"].remove(known)
        self._add(
            need.kind,
            name,
            wording.of_need(self._settings, need),
            at=0.0 if need.id or not message else message["sent"],
            need_id=need.id or "",
            outcome=need.id or row.seen.status,
        )

    def _waits_no_more(self, need: Need, key: str) -> None:
        """Make room for a prompt that comes again in the same words, since it has no id."""
        if need.kind in NEEDS and not need.id:
            with reports.editing(self._settings, self._watch["owner"]) as inbox:
                for report in inbox["reports"]:
                    if report["id"] == self._id_of(need, key):
                        report["id"] += f" until {time.time()}"

    def _failed(self, event: Event) -> None:
        """Report a turn that has failed. One that was cut off is told with the agent's end."""
        if event.reason == past_events.CUT_OFF or not (turn := self._turn_of(event)):
            return
        series = retries.series(self._settings, self._origin)
        later = senders.turns_since(self._settings, self._origin, turn.ended) if series else []
        if any(each.began > turn.began for each in later):
            series = None  # It is about a later turn.
        is_given_up = bool(series and series.at is None)
        task = self._task_of(turn, Party(self._settings, self._watch["owner"]))
        named = event._replace(id=task.id) if task else event
        words = wording.of_failure(self._settings, named, is_given_up)
        series_id = series.id if series and not is_given_up else ""
        self._of_turn(NeedKind.TURN_FAILED, event, turn, words, series_id)

    def _finished(self, event: Event) -> None:
        """Report the end of a task from the owner, unless the worker has written to it since."""
        if not (turn := self._turn_of(event)):
            return
        owner, worker = (Party(self._settings, o) for o in (self._watch["owner"], self._origin))
        written = worker.actions_on(owner.keys, turn.began, Action.TYPE)
        cancels = owner.actions_on(worker.keys, turn.began, Action.CANCEL)
        known_by = cancels if event.interrupted else written
        times = (audit_log.seconds(record.get("ts")) for record in known_by)
        if not any(at <= turn.ended for at in times) and (task := self._task_of(turn, owner)):
            words = wording.of_reply(self._settings, event._replace(id=task.id))
            self._of_turn(FINISHED, event, turn, words)

    def _not_delivered(self, event: Event) -> None:
        """Report a task from the owner that will never arrive, unless the owner took it back."""
        records = timeline.find(self._settings, event.id) if event.id else []
        owner = Party(self._settings, self._watch["owner"])
        if event.id and records and owner.made(records[0]) and event.reason != "cancelled":
            kind, sent = NeedKind.UNDELIVERED, audit_log.seconds(records[0].get("ts"))
            words = wording.of_undelivered(self._settings, event)
            self._add(kind, f"{kind} {event.id}", words, sent, outcome=event.id, need_id=event.id)

    def _ended(self, known: KnownSession, started: float, how: str, code: int | None) -> None:
        identity = past_events.end_of_run(known["key"], how, code)["_identity"]
        self._add(
            ENDED, identity, wording.of_end(how, code), started, identity=identity, session=known
        )

    def _shows_shell(self, row: Row) -> None:
        """Report an agent that has ended, and left its session to a shell."""
        past = history.load(self._settings, self._origin)
        for agent in past["agents"][-1:] if past else ():
            if agent["key"] == row.session.key and agent.get("ended", 0.0) >= self._since:
                name = f"agent {agent['hints']['pid']} {agent['started']}"
                self._add(ENDED, name, wording.LEFT_A_SHELL, agent["started"])

    def _id_of(self, need: Need, key: str) -> str:
        return f"{need.kind} {key} {need.id or text.digest(need.detail)}"

    def _turn_of(self, event: Event) -> PastTurn | None:
        """The turn whose end this is, unless that is older than the watch."""
        past, at = history.load(self._settings, self._origin), audit_log.seconds(event.ts)
        for turn in turns.newest_first(past, self._since) if past else ():
            if past_events.turn_identity(self._origin, turn.began) == event._identity:
                return turn._replace(ended=at) if event.interrupted else turn
        if at < self._since:
            return None
        # With no transcript, it is taken for the turn of the last message.
        last = launch_specs.latest_state(self._settings, self._origin).get("message")
        message_id = event.id or (last["id"] if last and event.guessed else "")
        began = last["sent"] if last and last["id"] == message_id else at
        said = text.bookended("", "unknown", message_id) if message_id else ""
        return PastTurn(began, at, TurnOutcome.UNDER_WAY, [said], None)

    def _of_turn(
        self, kind: str, event: Event, turn: PastTurn, words: str, series: str = ""
    ) -> None:
        # Without a recorded end, a wait can have returned it before the watcher has seen it.
        is_recorded = turn.outcome != TurnOutcome.UNDER_WAY and not event.interrupted
        name = f"{TURN} {self._origin} {turn.id}" if turn.id else event._identity
        at = turn.ended if is_recorded else turn.began
        # Some agents abort their turn as they die. That must not be told as someone's stop.
        due = time.time() + dying.DIES_WITHIN if event.interrupted else 0.0
        self._add(
            kind, name, words, at, identity=event._identity, outcome=TURN, need_id=series, due=due
        )

    def _task_of(self, last: PastTurn, owner: Party) -> PastTurn | None:
        """The turn that the owner asked for: this, or an unfinished one that it went on with."""
        past = history.load(self._settings, self._origin)
        before = (t for t in (turns.newest_first(past) if past else ()) if t.began < last.began)
        for turn in chain([last], takewhile(lambda each: each.outcome in _UNFINISHED, before)):
            if any(map(owner.sent, turn.messages)) or self._is_first_prompt(turn, owner):
                return turn
            if wording.is_report(turn.messages[0]):
                break
        return None

    def _is_first_prompt(self, turn: PastTurn, owner: Party) -> bool:
        """Whether the owner started the agent with this turn's message as an argument."""
        spec = launch_specs.load(self._settings, self._origin)
        launch = launch_specs.latest_state(self._settings, self._origin).get("launch")
        starter = launch.get("agent") if launch else None
        words = [unescaped(word) for word in spec["argv"][1:]] if spec else []
        said = text.squeezed(turn.messages[0])
        is_given = said and any(text.squeezed(word).endswith(said) for word in words)
        return bool(is_given and starter and starter["session"] in owner.keys)

    def _add(
        self,
        kind: str,
        name: str,
        words: str,
        at: float,
        *,
        outcome: str = ENDED,
        need_id: str = "",
        identity: str = "",
        due: float = 0.0,
        session: KnownSession | None = None,
    ) -> None:
        new = Report(
            id=name,
            kind=kind,
            worker=self._origin,
            session=session or self._watch["session"],
            at=at,
            noted=time.time(),
            due=due,
            need_id=need_id,
            identity=identity,
            outcome=outcome,
            words=words,
            fate=Fate.WAITING,
            is_offered=False,
            message="",
        )
        with reports.editing(self._settings, self._watch["owner"]) as inbox:
            if all(each["id"] != name for each in inbox["reports"]):
                inbox["reports"].append(new)
                inbox["variables"] = self._watch["variables"]
