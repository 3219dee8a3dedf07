"""At the far end: the fleet and single screens, for `watch` and `serve` on another machine."""

import time
from collections.abc import Iterator
from contextlib import closing

from surrogate import hosts
from surrogate.audit.follow import Tail
from surrogate.fleet.board import Board
from surrogate.fleet.events import TICK
from surrogate.fleet.roster import Roster
from surrogate.fleet.viewer import Viewer
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.views import Picture, Sight
from surrogate.oversight import notifier
from surrogate.store import session_state
from surrogate.system import polling

SCREEN_TICK = 0.05


def sights(context: Context) -> Iterator[Sight]:
    """The first has what the sessions need now. Each later one comes after a change."""
    roster = Roster(context)
    board, lookout, last = Board(context, roster), roster.stream.lookout, None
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
