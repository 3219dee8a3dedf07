"""The latest fleet and screens. A browser asks for what is newer than its own, and waits for that.

Nothing is kept for a browser, so a stalled one costs no memory. A flood only replaces a frame.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from surrogate.api.page import TICK, FarViewer, Sentry, Viewer
from surrogate.frontends.web import cells
from surrogate.frontends.web.replies import encoded, visible, with_encoded
from surrogate.model.errors import Error
from surrogate.model.views import Card, Fleet

# All times are in seconds.
SCREEN_TICK, ECHO_TICK = 0.05, 0.015
WATCHED_FOR = 3.0  # A screen is followed for this long after a browser last waited for it.
ECHO_WITHIN = 0.1  # After a key, the screen gets every look for this long.
BEHIND_AFTER = 4.0  # With no whole look at the fleet for this long, the page says so.
SHOWN_FOR = 30.0  # With no browser for this long, no cards are made.


class Latest(NamedTuple):
    version: int = 0
    json: bytes = b"null"


class _Screen:
    def __init__(self, viewer: Viewer | FarViewer) -> None:
        self.viewer, self.latest = viewer, Latest()
        self.wanted_at, self.touched_at = time.monotonic(), 0.0
        self.touched = threading.Event()


class Feed:
    def __init__(self, sentry: Sentry) -> None:
        self.fleet, self.is_closing = Latest(), False
        self._sentry, self._versions = sentry, count(1)
        self._screens: dict[str, _Screen] = {}
        self._cards: dict[Card, bytes] = {}
        self._wanted_at, self._looked_at = 0.0, time.monotonic()
        self._stirred, self._news = threading.Event(), asyncio.Event()

    @property
    def is_behind(self) -> bool:
        return time.monotonic() - self._looked_at > BEHIND_AFTER

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._follow_fleet, daemon=True).start()

    def want(self, key: str) -> Latest:
        """Say that a browser shows the fleet and, if there is a key, that session's screen."""
        self._wanted_at = time.monotonic()
        if self.fleet.version == 0:
            self._stirred.set()
        if key and key not in self._screens and (viewer := self._sentry.viewer(key)):
            self._screens[key] = screen = _Screen(viewer)
            threading.Thread(target=self._follow, args=(key, screen), daemon=True).start()
        if not (shown := self._screens.get(key)):
            return Latest()
        shown.wanted_at = self._wanted_at
        return shown.latest

    def touch(self, key: object) -> None:
        """An action has changed something, and its result should show at once."""
        if screen := self._screens.get(str(key)):
            screen.touched_at = time.monotonic()
            screen.touched.set()

    async def news(self, patience: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), patience)

    def _latest(self, value: object) -> Latest:
        return Latest(next(self._versions), encoded(value))

    def _encoded(self, fleet: Fleet) -> bytes:
        """Most cards are as they were, and encoding them again would be half of all the work."""
        known = self._cards
        self._cards = {c: known.get(c) or encoded(visible(c.to_dict())) for c in fleet.sessions}
        rest = visible(fleet._replace(sessions=()).to_dict())
        del rest["sessions"]
        return with_encoded(rest, {"sessions": b"[%s]" % b",".join(self._cards.values())})

    def _tell(self) -> None:
        def wake() -> None:
            news, self._news = self._news, asyncio.Event()
            news.set()

        self._in_loop(wake)

    def _in_loop(self, call: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The server has ended.
            self._loop.call_soon_threadsafe(call)

    def _follow_fleet(self) -> None:
        shown: Fleet | None = None
        while not self.is_closing:
            open_screens = self._screens.copy().items()
            if self._sentry.step({key for key, screen in open_screens if screen.viewer.is_stirred}):
                self._looked_at = time.monotonic()
            if time.monotonic() - self._wanted_at > SHOWN_FOR:
                shown, self.fleet = None, Latest()
            elif (fleet := self._sentry.fleet()) != shown:
                shown, self.fleet = fleet, Latest(next(self._versions), self._encoded(fleet))
                self._tell()
            self._stirred.wait(TICK)
            self._stirred.clear()

    def _follow(self, key: str, screen: _Screen) -> None:
        """Each screen has its own thread, so that a host that hangs holds up no other."""
        try:
            while (now := time.monotonic()) - screen.wanted_at < WATCHED_FOR:
                awaits_echo = now - screen.touched_at < ECHO_WITHIN
                try:
                    if frame := screen.viewer.new_frame(awaits_echo):
                        screen.latest = self._latest({"key": key, **cells.of_frame(frame)})
                        self._tell()
                except (Error, OSError) as error:
                    screen.latest = self._latest(visible({"key": key, "trouble": str(error)}))
                    self._tell()
                    time.sleep(TICK)
                screen.touched.wait(ECHO_TICK if awaits_echo else SCREEN_TICK)
                screen.touched.clear()
        finally:
            self._in_loop(lambda: self._screens.pop(key))
