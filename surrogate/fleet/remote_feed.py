"""The sessions of all other machines, kept up to date for `watch` and `serve`.

At the far end: the fleet and single screens, for `watch` and `serve` on another machine.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any

from surrogate import hosts, store
from surrogate.audit.follow import Tail
from surrogate.fleet.cards import Cards
from surrogate.fleet.events import TICK
from surrogate.fleet.fleet_state import FleetState
from surrogate.fleet.screen_feed import Viewer
from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error
from surrogate.model.results.fleet import Event
from surrogate.model.states import EventKind, Status
from surrogate.model.views import Card, Frame, Picture, Sight
from surrogate.oversight import notifier
from surrogate.remote import streams
from surrogate.store import machines_file, session_state
from surrogate.store.machines_file import Machine
from surrogate.system import failures, polling

SCREEN_TICK = 0.05


REMEMBERED = 1000  # So many events, and so many keys of pruned sessions, are kept for a machine.
WATCHED_FOR = 3.0  # A screen is followed for this many seconds after it was last asked for.


def sights(context: Context) -> Iterator[Sight]:
    """The first has what the sessions need now. Each later one comes after a change."""
    roster = FleetState(context)
    board, lookout, last = Cards(context, roster), roster.stream.lookout, None
    events, trouble = [*roster.stream.standing()], ""
    with closing(Tail(context.settings)) as tail:
        while True:
            is_paused = session_state.pause_file(context.settings).exists()
            now = Sight(cards=board.cards(), all_paused=is_paused, trouble=trouble or lookout.hung)
            pruned = [*filter(None, map(notifier.pruned_key, tail.records()))]
            if now != last or events or pruned:
                yield now._replace(events=events, pruned=pruned, is_first=last is None)
            last, events, trouble = now, [], ""
            time.sleep(TICK)
            polling.check_cancelled()
            try:
                events += roster.step_calmly()
            except Error as error:
                trouble = error.message


def pictures(context: Context, name: str) -> Iterator[Picture]:
    viewer = Viewer(hosts.find(context.settings, name))
    while True:
        if frame := viewer.new_frame():
            yield Picture._of_frame(frame)
        time.sleep(SCREEN_TICK)
        polling.check_cancelled()


class OtherMachines:
    def __init__(self, context: Context) -> None:
        self._context, self._version = context, object()
        self._posts: dict[Machine, _Post] = {}
        self._problem = ""

    @property
    def names(self) -> list[str]:
        return [machine.name for machine in self._posts]

    @property
    def trouble(self) -> str:
        return "; ".join(filter(None, [self._problem, *(p.trouble for p in self._posts.values())]))

    def cards(self) -> list[Card]:
        return [card for post in self._posts.values() for card in post.cards]

    def step(self) -> Iterator[tuple[Event, bool]]:
        """The events since the last step, each with whether it was so before the first look."""
        self._read_file()
        for post in self._posts.values():
            while post.events:
                yield post.events.popleft()

    def was_dealt_with(self, event: Event) -> bool:
        """As `Notifier` asks of this machine's own files."""
        post = next((p for m, p in self._posts.items() if m.name == event.machine), None)
        if post is None:
            return True
        if event.event == EventKind.UNDELIVERED and post.is_linked:
            return all(need.id != event.id for card in post.cards for need in card.needs)
        return event._key.rpartition("@")[0] in post.pruned

    def viewer(self, key: str) -> "FarViewer | None":
        posts = self._posts.items()
        found = (m for m, post in posts if any(c.key == key and c.listed for c in post.cards))
        machine = next(found, None)
        return machine and FarViewer(self._context, machine, key.rpartition("@")[0])

    def _read_file(self) -> None:
        """If it cannot be used, the machines of the last good one stay."""
        settings = self._context.settings
        if (version := store.version(machines_file.path(settings))) == self._version:
            return
        self._version, self._problem = version, ""
        try:
            machines = machines_file.load(settings).others.values()
        except Error as error:
            self._problem = error.message
            return
        earlier = self._posts
        self._posts = {m: earlier.get(m) or _Post(self._context, m) for m in machines}
        for machine in earlier.keys() - self._posts.keys():
            earlier[machine].is_wanted = False


class _Post:
    def __init__(self, context: Context, machine: Machine) -> None:
        self._machine, self.is_wanted, self.is_linked = machine, True, False
        self.cards: list[Card] = []
        self.events: deque[tuple[Event, bool]] = deque(maxlen=REMEMBERED)
        self.pruned: deque[str] = deque(maxlen=REMEMBERED)
        self.trouble, self._is_lost = "", False
        _follow(context, machine, "_sights", {}, lambda: self.is_wanted, self._take)

    def _take(self, sight: Sight | Error) -> None:
        if self._is_lost != isinstance(sight, Error):
            self._is_lost = not self._is_lost
            lost = sight if isinstance(sight, Error) else None
            self.events.append((streams.of_machine(self._machine, lost), False))
        self.is_linked = not self._is_lost
        if isinstance(sight, Error):
            self.cards, self.trouble = [*map(_out_of_sight, self.cards)], sight.message
            return
        name = self._machine.name
        problems = [f"on {name}: {sight.trouble}"] * bool(sight.trouble)
        problems += [f"all input on {name} is paused"] * sight.all_paused
        self.cards, self.trouble = [*sight.cards], "; ".join(problems)
        self.pruned += sight.pruned
        self.events += [(event, sight.is_first) for event in sight.events]


class FarViewer:
    """Like `Viewer`, for a session on another machine."""

    is_stirred = False

    def __init__(self, context: Context, machine: Machine, key: str) -> None:
        self._latest: Picture | Error | None = None
        self._shown: object = None
        self._wanted = polling.Deadline(WATCHED_FOR)
        self._start = partial(
            _follow,
            context,
            machine,
            "_pictures",
            {"session": key},
            lambda: self._wanted.left(),
            self._take,
        )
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

    def _take(self, picture: Picture | Error) -> None:
        self._latest = picture


def _follow(
    context: Context,
    machine: Machine,
    verb: str,
    arguments: Mapping[str, Any],
    is_wanted: Callable[[], object],
    take: Callable[[Any], None],
) -> threading.Thread:
    def check() -> None:
        if not is_wanted():
            raise Cancelled

    def run() -> None:
        with suppress(Cancelled), polling.cancelled_by(check):
            for item in streams.lasting(context, machine, verb, arguments):
                try:
                    if item is not None:
                        take(item)
                except Exception as cause:  # Nobody may be there to start it again.
                    take(failures.of(context.settings, cause))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _out_of_sight(card: Card) -> Card:
    """What it showed last may be long out of date, so nothing is offered to answer."""
    if card.status == Status.ENDED:
        return card
    unknown = card._replace(status=Status.UNKNOWN, snippet=f"{card.machine} cannot be reached")
    return unknown._replace(dialog=None, needs=(), buttons=(), prompt="", question="", queue=())
