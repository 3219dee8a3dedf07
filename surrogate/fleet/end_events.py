"""What a live stream takes from the history, since no look can show it."""

import time
from collections.abc import Collection, Iterator, Sequence

from surrogate import history
from surrogate.audit import log
from surrogate.fleet import past_events
from surrogate.fleet.needs import Notes
from surrogate.fleet.past_events import Present, SessionPast
from surrogate.fleet.session_events import SessionEvents
from surrogate.history import History
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event, Need
from surrogate.model.settings import Settings
from surrogate.model.states import EventKind, NeedKind

DATED_WITHIN = 2.0  # A file's time of change can be so many seconds behind the clock.


class Unseen:
    """The sessions and agents that have come and gone between two looks."""

    def __init__(self, settings: Settings, origins: Collection[str] | None) -> None:
        self._settings, self._origins = settings, origins
        self._began = self._read_at = time.time()
        self.seen: dict[str, set[int]] = {}  # By a session's key, the pids of its known agents.

    def events(self, listed: Collection[str]) -> Iterator[Event]:
        """Those of the histories that have changed. A look will find the `listed` keys."""
        since, self._read_at = self._read_at - DATED_WITHIN, time.time()
        for past in reversed([*history.changed_since(self._settings, since)]):
            if self._origins is not None and past["origin"] not in self._origins:
                continue
            for run in past["runs"]:
                if (key := run["session"]["key"]) in self.seen:
                    yield from self.of_agents(past, key)
                elif run.get("gone", 0.0) >= self._began and key not in listed:
                    self.seen[key] = {agent["hints"]["pid"] for agent in past["agents"]}
                    its = past_events.replay(
                        self._settings, self._began, Present(), [past["origin"]]
                    )
                    yield from (event for event in its if event._key == key)

    def of_agents(self, past: History, key: str) -> Iterator[Event]:
        """The turns of the agents that no look has found in a session that one has."""
        for agent in past["agents"]:
            pid, ended = agent["hints"]["pid"], agent.get("ended", 0.0)
            if agent["key"] == key and ended >= self._began and pid not in self.seen[key]:
                self.seen[key].add(pid)
                yield from SessionPast(self._settings, past).turns_of(agent, self._began)


class UnfinishedNeeds:
    """The needs `lost` and `cut-off`. They outlast a session, so they go by its origin."""

    def __init__(self, context: Context, origins: Collection[str] | None) -> None:
        self._context, self._origins = context, origins
        self.standing: dict[str, Event] = {}

    def of_gone(self, listed: Sequence[SessionEvents], notes: Notes) -> Iterator[Event]:
        """The changes in the needs of all sessions but these."""
        rows = notes.rows_of_gone([session.row for session in listed])
        gone = [SessionEvents(self._context, row, notes, 0.0, started_later=False) for row in rows]
        for origin in self.standing.keys() - {session.origin for session in (*listed, *gone)}:
            yield self._resolved(origin)
        for session in gone:
            if self._origins is None or session.origin in self._origins:
                yield from self.of(session, notes)

    def of(self, session: SessionEvents, notes: Notes) -> Iterator[Event]:
        if not session.row.answered:
            return
        need, origin = session.row.or_unknown(notes.unfinished), session.origin
        old = self.standing[origin].need if origin in self.standing else None
        if old and not (need and (need.kind, need.id) == (old.kind, old.id)):
            yield self._resolved(origin)
        # The history can know of an end before a look does, which first tells of the turn's.
        if need and origin not in self.standing and not session.open_turns:
            facts = {"need": need, "_identity": self._identity_of(need, session)}
            self.standing[origin] = session.event(EventKind.NEEDS_PERSON, **facts)
            yield self.standing[origin]

    def _resolved(self, origin: str) -> Event:
        return self.standing.pop(origin)._replace(event=EventKind.RESOLVED, ts=log.timestamp())

    def _identity_of(self, need: Need, session: SessionEvents) -> str:
        """A turn that was cut off and the need that it leaves are one thing, and get one notice."""
        past = history.load(self._context.settings, session.origin)
        if need.kind == NeedKind.CUT_OFF and past and past["cut_off"]:
            return past_events.turn_identity(session.origin, past["cut_off"]["began"])
        return past_events.identity(need.kind, session.row.session.key)
