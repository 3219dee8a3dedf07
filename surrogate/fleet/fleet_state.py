"""All sessions with what each needs, kept up to date. `watch` and the page both show this."""

from collections.abc import Callable, Collection, Iterator

from surrogate import hosts
from surrogate.detect.observation import Observation
from surrogate.fleet.events import Stream
from surrogate.fleet.needs import Notes, asked, failed
from surrogate.fleet.survey import Row
from surrogate.identity import caller as callers
from surrogate.model.caller import Context
from surrogate.model.results.fleet import Event, Need
from surrogate.model.session import Session
from surrogate.model.views import Item
from surrogate.queue import supervisor
from surrogate.system import processes

# Each screen that is in use adds so many seconds between two looks at one, up to the longest gap.
# So a busy fleet costs about as much as a few busy sessions.
INTERVAL_PER_SCREEN, SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.3, 0.6, 8.0


class FleetState:
    def __init__(self, context: Context) -> None:
        """It leaves out the session that the caller occupies, which would show itself in itself."""
        caller = callers.identify(context.caller, hosts.sessions(context.settings))
        own = set() if caller.source == "environment" else {s.key for s in caller.own}

        def is_wanted(session: Session) -> bool:
            """A caller in the background leaves its session to other programs."""
            me = processes.get(context.caller.pid) if session.key in own else None
            return not (me and me.terminal and me.group == me.foreground)

        self.stream = Stream(context, is_wanted)
        self._revival = supervisor.Revival(context.settings)
        self._items: dict[str, tuple[Observation, Item, list[Need]]] = {}

    def step(self, gap_of: Callable[[str], float]) -> Iterator[Event]:
        self._revival.tick()
        return self.stream.step(gap_of)

    def step_calmly(self, urgent: Collection[str] = ()) -> Iterator[Event]:
        """The sessions whose keys are in `urgent` get a look now."""
        busy = self.stream.lookout.count_in_use()
        gap = min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, INTERVAL_PER_SCREEN * busy))
        return self.step(lambda key: 0.0 if key in urgent else gap)

    def items(self, notes: Notes) -> list[Item]:
        """Those that need a person come first."""
        lookout = self.stream.lookout
        rows = lookout.rows
        self._items = {key: row.or_unknown(self._known) for key, row in rows.items()}
        items = [
            item._replace(
                session=rows[key].session,
                quiet=lookout.quiet(key),
                needs=[*rows[key].or_unknown(notes.handed_off), *on_screen, *notes.lost(rows[key])],
            )
            for key, (_, item, on_screen) in self._items.items()
        ]
        return sorted(items, key=Item.rank)

    def row_of(self, item: Item) -> Row:
        """The row that this item was made from. It is `unknown` if that has failed."""
        key = item.session.key
        return self.stream.lookout.rows[key]._replace(
            seen=self._items[key][0]._replace(session=item.session)
        )

    def _known(self, row: Row) -> tuple[Observation, Item, list[Need]]:
        """A snippet and a failed turn come from a transcript, so each is read once a look."""
        seen, known = row.seen, self._items.get(row.session.key)
        if known and known[0].screen is seen.screen:
            return known
        program = (seen.profile or seen.program).name
        item = Item(
            row.session, seen.status, seen.screen, program, row.project, row.snippet(), row.paused
        )
        return seen, item, [*filter(None, [asked(row), failed(row)])]
