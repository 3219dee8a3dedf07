"""What `serve` does by itself: it follows the fleet, and calls the person when that is needed."""

from collections.abc import Callable, Collection

from surrogate.fleet.cards import Cards
from surrogate.fleet.deferrals import Deferrals
from surrogate.fleet.fleet_state import FleetState
from surrogate.fleet.remote_feed import OtherMachines, RemoteViewer
from surrogate.fleet.screen_feed import Viewer
from surrogate.model.caller import Context
from surrogate.model.views import Fleet, Site, urgency
from surrogate.oversight.notifier import Notifier
from surrogate.store import session_state
from surrogate.system import failures, polling

# All times are in seconds.
TICK = 0.25
PROBLEM_SHOWS_FOR = 600.0


class NotifyLoop:
    def __init__(self, context: Context, site: Site | None, report: Callable[[str], None]) -> None:
        """Take the first look. `report` gets each later problem once."""
        self._context, self._report = context, report
        self._others = OtherMachines(context)
        self.notifier = Notifier(context.settings, site, self._others.was_dealt_with)
        self._state = FleetState(context)
        self._cards = Cards(context, self._state)
        self._deferrals = Deferrals(context, self._state.stream.poller)
        self.notifier.note(standing := [*self._state.stream.standing()], is_standing=True)
        self._deferrals.note(standing)
        self._error, self._fleet = "", Fleet()
        self._problem, self._problem_shows = "", polling.Deadline(0)

    def step(self, urgent: Collection[str] = ()) -> bool:
        """Look once, send what is due, and return whether the look has worked.

        It never raises, since nobody may be there to start it again. The sessions whose keys are in
        `urgent` get a look now.
        """
        error = ""
        try:
            for event, is_standing in self._others.step():
                self.notifier.note([event], is_standing)
            for event in self._state.step_paced(urgent):
                self.notifier.note([event])
                self._deferrals.note([event])
        except Exception as cause:
            error = failures.of(self._context.settings, cause).message
        if error and error != self._error:
            self._report(error)
        self._error = error
        for problem in self.notifier.step({*self._deferrals.present(), *self._others.deferred}):
            self._problem, self._problem_shows = problem, polling.Deadline(PROBLEM_SHOWS_FOR)
            self._report(problem)
        return not error

    def pause(self, sleep: Callable[[float], object] | None = None) -> None:
        """Sleep until the next step is due. `polling.doze` explains `sleep`."""
        polling.doze(TICK, self._state.due_in, sleep)

    def fleet(self) -> Fleet:
        """The fleet for the page. After a failure it has the last known cards, and says so."""
        settings, error = self._context.settings, self._error
        try:
            cards = self._cards.cards()
        except Exception as cause:
            cards = [card for card in self._fleet.sessions if not card.machine]
            error = failures.of(settings, cause).message
        if far := self._others.cards():  # Each machine's order stays, but for what is urgent.
            cards = sorted([*cards, *far], key=lambda card: urgency(card.needs))
        problem = self._problem if self._problem_shows.left() else ""
        here = error or self._state.stream.poller.hung or problem
        self._fleet = Fleet(
            sessions=cards,
            all_paused=session_state.pause_file(settings).exists(),
            trouble="; ".join(filter(None, [here, self._others.problems])),
            machines=self._others.names,
            notices=[*self.notifier.latest],
            notices_after=self.notifier.config.after,
        )
        return self._fleet

    def viewer(self, key: str) -> Viewer | RemoteViewer | None:
        """A viewer for the screen of the session with this key, on whichever machine."""
        row = self._state.stream.poller.rows.get(key)
        return Viewer(row.session) if row else self._others.viewer(key)
