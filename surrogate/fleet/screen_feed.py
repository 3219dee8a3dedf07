"""One session's screen, followed closely for as long as a page shows it."""

from surrogate import hosts
from surrogate.detect import state
from surrogate.detect.state import Activity
from surrogate.model.errors import Ended
from surrogate.model.screen import Screen
from surrogate.model.session import Session
from surrogate.model.states import ASKING
from surrogate.model.views import Frame
from surrogate.system import polling

# All times are in seconds.
BUSY_INTERVAL, QUIET_INTERVAL = 0.14, 3.0  # Between looks, by whether the screen may be changing.
JUST_CHANGED_FOR = 1.0
# Nobody can read a screen that has changed at so many looks in a row, so it gets fewer.
STREAMS_AFTER, STREAMING_INTERVAL = 7, 0.3


class Viewer:
    def __init__(self, session: Session) -> None:
        self._session, self._activity = session, Activity(session)
        self._shown: tuple[object, str] | None = None
        self._state: object = None
        self._just_changed = polling.Deadline(0)
        self._changes = 0  # The screen has changed at so many last looks.

    @property
    def has_just_changed(self) -> bool:
        """Whether its state has just changed, so that its card should follow at once."""
        return bool(self._just_changed.left())

    def new_frame(self, is_urgent: bool = False) -> Frame | None:
        """The screen, or None if it is as it was. A still terminal costs no call to its host."""
        if is_urgent:  # A person is typing, and waits for each echo.
            self._changes = 0
        interval = STREAMING_INTERVAL if self._changes >= STREAMS_AFTER else BUSY_INTERVAL
        if not (is_urgent or self._activity.is_due(None, interval, QUIET_INTERVAL)):
            return None
        self._activity.before_look(None)
        earlier, self._shown = self._shown, None  # After a failure, even the same screen is news.
        try:
            screen = hosts.of(self._session).screen(self._session)
        except Ended:
            return None  # Its last frame stays.
        is_same = earlier and earlier[0] == _appearance(screen)
        self._changes = 0 if is_same else self._changes + 1
        # A dialog's id can change while its screen does not, as when a state file comes late.
        if earlier and is_same and not earlier[1]:
            self._shown = earlier
            return None
        seen = state.with_screen_or_unknown(self._session, screen)
        self._shown = _appearance(screen), seen.dialog.id if seen.dialog else ""
        now = seen.status, seen.kind, seen.status in ASKING and seen.question, self._shown[1]
        if now != self._state:
            self._state, self._just_changed = now, polling.Deadline(JUST_CHANGED_FOR)
        height = max(seen.terminal.height if seen.program.pid else 0, len(screen.rows))
        frame = Frame(screen, height, self._shown[1], seen.question)
        return None if self._shown == earlier else frame


def _appearance(screen: Screen) -> object:
    cursor = screen.cursor_x, screen.cursor_y
    return screen.styled_rows, cursor, screen.width, screen.modes, screen.title
