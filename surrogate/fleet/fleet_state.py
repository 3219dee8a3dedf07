"""All sessions and their needs, kept up to date for `watch` and the page."""

from collections.abc import Callable, Collection, Container, Iterator
from typing import Generic, TypeVar

from surrogate import hosts, queue
from surrogate.detect.observation import Observation
from surrogate.fleet.events import Stream
from surrogate.fleet.needs import Notes, asked_on_screen, failed_turn, stalled
from surrogate.fleet.survey import Row
from surrogate.identity import caller as callers
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event, Need
from surrogate.model.session import Session
from surrogate.model.states import Status
from surrogate.model.views import DashboardRow
from surrogate.queue import undelivered
from surrogate.store import session_state
from surrogate.system import processes

T = TypeVar("T")

# Each screen that is in use adds so many seconds between two looks at one, up to the longest.
# So a busy fleet costs about as much as a few busy sessions.
INTERVAL_PER_SCREEN, SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.3, 0.6, 8.0


class FleetState:
    def __init__(self, context: Context) -> None:
        """Follow all sessions but the one that the caller occupies, which would show itself."""
        caller = callers.identify(context.caller, hosts.sessions(context.settings))
        own = set() if caller.source == "environment" else {s.key for s in caller.own}

        def is_wanted(session: Session) -> bool:
            # A caller in the background leaves its session to other programs.
            me = processes.get(context.caller.pid) if session.key in own else None
            return not (me and me.terminal and me.group == me.foreground)

        self.stream = Stream(context, is_wanted)
        self._revival = queue.Revival(context.settings)
        self._items: dict[str, tuple[Observation, DashboardRow, list[Need]]] = {}
        self._settings = context.settings
        self._unfinished, self._needy = Cache[Need | None](), Cache[list[Row]]()

    def step(self, interval_of: Callable[[str], float]) -> Iterator[Event]:
        """Look once, and restart couriers that have died. `Stream.step` explains the rest."""
        self._revival.tick()
        return self.stream.step(interval_of)

    def step_paced(self, urgent: Collection[str] = ()) -> Iterator[Event]:
        """A step that looks less often the busier the fleet is. `urgent` keys get a look now."""
        busy = self.stream.poller.count_in_use()
        interval = min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, INTERVAL_PER_SCREEN * busy))
        return self.step(lambda key: 0.0 if key in urgent else interval)

    def due_in(self) -> float:
        """For `polling.doze` between two steps: 0 if an agent's hook calls for one."""
        return self.stream.poller.due_in()

    def items(self, notes: Notes) -> list[DashboardRow]:
        """An item for each session. Those that need a person come first."""
        poller = self.stream.poller
        rows = poller.rows
        self._items = {key: row.or_unknown(self._known) for key, row in rows.items()}
        items = [
            item._replace(
                session=rows[key].session,
                quiet=poller.quiet(key),
                needs=[
                    *rows[key].or_unknown(notes.handed_off),
                    *on_screen,
                    *self._left(rows[key], notes),
                ],
            )
            for key, (_, item, on_screen) in self._items.items()
        ]
        return sorted(items, key=DashboardRow.rank)

    def items_of_gone(self, notes: Notes) -> list[DashboardRow]:
        """An item for each session that no host has, but that needs a person."""
        rows = self.stream.poller.rows
        inputs = notes.version, undelivered.version(self._settings), [*rows]
        gone = self._needy.get(inputs, lambda: notes.rows_of_gone([*rows.values()]))
        return [item for row in gone if (item := self.item_of_gone(row, notes)).needs]

    def item_of_gone(self, row: Row, notes: Notes) -> DashboardRow:
        about = "", row.project, "", False, row.quiet, self._left(row, notes)
        return DashboardRow(row.session, Status.ENDED, row.seen.screen, *about)

    def _left(self, row: Row, notes: Notes) -> list[Need]:
        """The needs that an end has left. A cut-off turn takes a transcript, so it is cached."""
        origin = session_state.origin(row.session, row.state)
        if origin not in notes.unfinished_origins:
            return notes.not_delivered(row)
        self._unfinished.keep_only(notes.unfinished_origins)
        inputs = notes.version, row.seen.screen
        need = self._unfinished.get(inputs, lambda: row.or_unknown(notes.unfinished), origin)
        return [*filter(None, [need]), *notes.not_delivered(row)]

    def row_of(self, item: DashboardRow) -> Row:
        """The row that this item was made from. It is `unknown` if that has failed."""
        key = item.session.key
        seen = self._items[key][0]._replace(session=item.session)
        return self.stream.poller.rows[key]._replace(seen=seen)

    def _known(self, row: Row) -> tuple[Observation, DashboardRow, list[Need]]:
        """A row's item and needs. They read a transcript, so they are made once for each look."""
        seen, known = row.seen, self._items.get(row.session.key)
        if known and known[0].screen is seen.screen:
            return known
        program = (seen.profile or seen.program).name
        item = DashboardRow(
            row.session, seen.status, seen.screen, program, row.project, row.snippet(), row.paused
        )
        return seen, item, [*filter(None, [asked_on_screen(row), failed_turn(row), stalled(row)])]


class Cache(Generic[T]):
    """Keeps a value, or one for each key, for as long as what it was made from stays equal."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, T]] = {}

    def get(self, inputs: object, make: Callable[[], T], key: str = "") -> T:
        if key not in self._known or self._known[key][0] != inputs:
            self._known[key] = inputs, make()
        return self._known[key][1]

    def keep_only(self, keys: Container[str]) -> None:
        self._known = {key: known for key, known in self._known.items() if key in keys}
