"""The sessions and screens of other machines, streamed over ssh for `watch` and `serve`.

`OtherMachines` is the caller's side. The last two functions run at the far end.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

from surrogate import hosts, store
from surrogate.audit.timeline import Tail
from surrogate.fleet.cards import Cards
from surrogate.fleet.deferrals import Deferrals
from surrogate.fleet.events import TICK
from surrogate.fleet.fleet_state import FleetState
from surrogate.fleet.screen_feed import Viewer
from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error
from surrogate.model.results.fleet import Event
from surrogate.model.states import EventKind, Status
from surrogate.model.views import Card, FleetUpdate, Frame, RemoteFrame
from surrogate.oversight import notifier
from surrogate.remote import streams
from surrogate.store import machines_file, session_state
from surrogate.store.machines_file import Machine
from surrogate.system import failures, polling

SCREEN_TICK = 0.05
REMEMBERED = 1000  # So many events, and so many keys of pruned sessions, are kept for a machine.
WATCHED_FOR = 3.0  # A screen is followed for this many seconds after it was last asked for.


class OtherMachines:
    """Follows each machine in machines.toml, in a thread of its own."""

    def __init__(self, context: Context) -> None:
        self._context, self._version = context, object()
        self._feeds: dict[Machine, _MachineFeed] = {}
        self._config_problem = ""

    @property
    def names(self) -> list[str]:
        return [machine.name for machine in self._feeds]

    @property
    def problems(self) -> str:
        found = [self._config_problem, *(feed.problem for feed in self._feeds.values())]
        return "; ".join(filter(None, found))

    @property
    def deferred(self) -> list[str]:
        """What `Deferrals.present` gives on each machine that answers."""
        return [each for feed in self._feeds.values() if feed.is_linked for each in feed.deferred]

    def cards(self) -> list[Card]:
        return [card for feed in self._feeds.values() for card in feed.cards]

    def step(self) -> Iterator[tuple[Event, bool]]:
        """The events since the last step, each with whether it was so before the first look."""
        self._read_file()
        for feed in self._feeds.values():
            while feed.events:
                yield feed.events.popleft()

    def was_dealt_with(self, event: Event) -> bool:
        """Whether the event needs no notice any more. `Notifier` asks this of remote events."""
        feed = next((f for m, f in self._feeds.items() if m.name == event.machine), None)
        if feed is None:
            return True
        if event.event == EventKind.UNDELIVERED and feed.is_linked:
            return all(need.id != event.id for card in feed.cards for need in card.needs)
        return event._key.rpartition("@")[0] in feed.pruned

    def viewer(self, key: str) -> "RemoteViewer | None":
        feeds = self._feeds.items()
        found = (m for m, feed in feeds if any(c.key == key and c.listed for c in feed.cards))
        machine = next(found, None)
        return machine and RemoteViewer(self._context, machine, key.rpartition("@")[0])

    def _read_file(self) -> None:
        """Follow the machines in the file. If it is unusable, those of the last good one stay."""
        settings = self._context.settings
        if (version := store.version(machines_file.path(settings))) == self._version:
            return
        self._version, self._config_problem = version, ""
        try:
            machines = machines_file.load(settings).others.values()
        except Error as error:
            self._config_problem = error.message
            return
        earlier = self._feeds
        self._feeds = {m: earlier.get(m) or _MachineFeed(self._context, m) for m in machines}
        for machine in earlier.keys() - self._feeds.keys():
            earlier[machine].is_wanted = False


class _MachineFeed:
    """The latest cards of one machine, and its events that have not been taken yet."""

    def __init__(self, context: Context, machine: Machine) -> None:
        self._machine, self.is_wanted, self.is_linked = machine, True, False
        self.cards: list[Card] = []
        self.events: deque[tuple[Event, bool]] = deque(maxlen=REMEMBERED)
        self.pruned: deque[str] = deque(maxlen=REMEMBERED)
        self.deferred: Sequence[str] = ()
        self.problem, self._is_lost = "", False
        _follow(context, machine, "_sights", {}, lambda: self.is_wanted, self._take)

    def _take(self, update: FleetUpdate | Error) -> None:
        if self._is_lost != isinstance(update, Error):
            self._is_lost = not self._is_lost
            lost = update if isinstance(update, Error) else None
            self.events.append((streams.link_event(self._machine, lost), False))
        self.is_linked = not self._is_lost
        if isinstance(update, Error):
            self.cards, self.problem = [*map(_as_unreachable, self.cards)], update.message
            return
        name = self._machine.name
        problems = [f"on {name}: {update.trouble}"] if update.trouble else []
        if update.all_paused:
            problems.append(f"all input on {name} is paused")
        self.cards, self.problem = [*update.cards], "; ".join(problems)
        self.pruned += update.pruned
        self.deferred = update.deferred
        self.events += [(event, update.is_first) for event in update.events]


class RemoteViewer:
    """Like `Viewer`, for a session on another machine."""

    has_just_changed = False

    def __init__(self, context: Context, machine: Machine, key: str) -> None:
        self._latest: RemoteFrame | Error | None = None
        self._shown: object = None
        self._wanted = polling.Deadline(WATCHED_FOR)
        stream = context, machine, "_pictures", {"session": key}
        self._start = partial(_follow, *stream, lambda: self._wanted.left(), self._take)
        self._thread = self._start()

    def new_frame(self, is_urgent: bool = False) -> Frame | None:
        self._wanted = polling.Deadline(WATCHED_FOR)
        if not self._thread.is_alive():
            self._thread = self._start()
        if (latest := self._latest) is self._shown or latest is None:
            return None
        self._shown = latest
        if isinstance(latest, Error):
            raise latest
        return latest._frame()

    def _take(self, frame: RemoteFrame | Error) -> None:
        self._latest = frame


def _follow(
    context: Context,
    machine: Machine,
    verb: str,
    arguments: Mapping[str, Any],
    is_wanted: Callable[[], object],
    take: Callable[[Any], None],
) -> threading.Thread:
    """Start a thread that gives `take` each item or error of a stream, while it is wanted."""

    def check() -> None:
        if not is_wanted():
            raise Cancelled

    def run() -> None:
        with suppress(Cancelled), polling.cancelled_by(check):
            for item in streams.reconnecting(context, machine, verb, lambda: arguments):
                try:
                    if item is not None:
                        take(item)
                except Exception as cause:  # Nobody may be there to start it again.
                    take(failures.of(context.settings, cause))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _as_unreachable(card: Card) -> Card:
    """The card with nothing to answer, since what it showed last may be long out of date."""
    if card.status == Status.ENDED:
        return card
    unknown = card._replace(status=Status.UNKNOWN, snippet=f"{card.machine} cannot be reached")
    return unknown._replace(dialog=None, needs=(), buttons=(), prompt="", question="", queue=())


def fleet_updates(context: Context) -> Iterator[FleetUpdate]:
    """Stream this machine's fleet: first what the sessions need now, and then each change."""
    fleet = FleetState(context)
    cards, deferrals, last = Cards(context, fleet), Deferrals(context, fleet.stream.poller), None
    events, problem = [*fleet.stream.standing()], ""
    with closing(Tail(context.settings)) as tail:
        while True:
            is_paused = session_state.pause_file(context.settings).exists()
            problem = problem or fleet.stream.poller.hung
            now = FleetUpdate(cards=cards.cards(), all_paused=is_paused, trouble=problem)
            deferrals.note(events)
            now = now._replace(deferred=deferrals.present())
            pruned = [*filter(None, map(notifier.pruned_key, tail.records()))]
            if now != last or events or pruned:
                yield now._replace(events=events, pruned=pruned, is_first=last is None)
            last, events, problem = now, [], ""
            polling.doze(TICK, fleet.due_in)
            polling.check_cancelled()
            try:
                events += fleet.step_paced()
            except Error as error:
                problem = error.message


def screen_frames(context: Context, name: str) -> Iterator[RemoteFrame]:
    """Stream one session's screen, whenever it changes."""
    viewer = Viewer(hosts.find(context.settings, name))
    while True:
        if frame := viewer.new_frame():
            yield RemoteFrame._of_frame(frame)
        time.sleep(SCREEN_TICK)
        polling.check_cancelled()
