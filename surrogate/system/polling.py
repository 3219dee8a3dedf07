"""Waiting: the one wait loop, the one retry policy, deadlines, and cancelling a wait.

All times are in seconds.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

T = TypeVar("T")

SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.003, 0.3  # Between looks, while a wait is brisk.
BRISK_FOR = 3.0  # After this long with no change, a wait saves processor time.
LOOKING_SHARE = 0.007  # A long wait spends this share of its time on looks.
SLOWEST_LOOKS = 2.0  # Looks are never further apart than this, however much one costs.
READING_INTERVAL, SLOW_READING_INTERVAL = 0.004, 0.05  # Between quick readings.
SLEEPING_READING_INTERVAL = 0.5  # Asleep, a wait expects a change to show as news first.
LONGEST_SLEEP = 15.0  # A wait that sleeps on a journal still looks this often.
AWAKE_FOR = 0.5  # News after a sleep brings looks for this long, since a status can lag.

_cancel_check: ContextVar[Callable[[], None] | None] = ContextVar("cancel_check", default=None)


class Clock(Protocol):
    """What a wait needs of the `time` module, which is the real clock."""

    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class News(NamedTuple):
    """A file that changes whenever a look could find something new, such as a journal."""

    version: Callable[[], object]  # It must be as cheap as a quick reading.
    longest_sleep: Callable[[], float]  # It gives 0 while the file cannot be relied on.
    # Some news says by itself that a look is due. `doze` explains the value.
    due_in: Callable[[], float] = lambda: math.inf


def until(
    look: Callable[[], T | None],
    timeout: float,
    quick_reading: Callable[[], object] | None = None,
    eager_for: float = 0.0,
    news: News | None = None,
    clock: Clock = time,
    between_looks: Callable[[], None] | None = None,
) -> T | None:
    """Call `look` until it finds something, and return that; None after the timeout.

    For the first `eager_for` seconds there is no pause between looks. `between_looks` is called
    after each look that finds nothing and during the pause, and may raise to end the wait. `_Pace`
    explains `quick_reading` and `news`.
    """

    def check() -> None:
        check_cancelled()
        if between_looks:
            between_looks()

    deadline, eager = Deadline(timeout, clock), Deadline(eager_for, clock)
    pace = _Pace(quick_reading, news, clock)
    while True:
        pace.note_look()
        if (found := look()) is not None:
            return found
        if not deadline.left():
            return None
        check()
        if not eager.left():
            pace.pause(deadline.left(), check)


def doze(
    seconds: float,
    due_in: Callable[[], float],
    sleep: Callable[[float], object] | None = None,
    clock: Clock = time,
) -> bool:
    """Sleep for so long, unless something falls due first, and return whether it has.

    `due_in` gives 0 if it has, and else the seconds after which to ask again. Another `sleep`, such
    as an event's `wait`, can end the pause too, by returning true.
    """
    deadline = Deadline(seconds, clock)
    while left := deadline.left():
        if not (pause := due_in()) or (sleep or clock.sleep)(min(pause, left)):
            return True
    return False


class _Pace:
    """Spaces the looks of one wait: often at first and then seldom, so it is prompt and cheap.

    `quick_reading` is far cheaper than a look, and is taken between looks. A change in it brings a
    look at once. While there is no `news`, the wait sleeps through its looks. News brings them
    back, but no closer together.
    """

    def __init__(
        self, quick_reading: Callable[[], object] | None, news: News | None, clock: Clock
    ) -> None:
        self._quick_reading, self._news, self._clock = quick_reading, news, clock
        self._reading: object = None
        self._version = news.version() if news else None
        self._look_began = self._changed_at = self._news_at = clock.monotonic()
        self._awake = Deadline(0, clock)

    def note_look(self) -> None:
        """Call it just before a look, so that a change during the look brings another."""
        self._reading = self._quick_reading() if self._quick_reading else None
        self._look_began = self._clock.monotonic()

    def pause(self, longest: float, check: Callable[[], None]) -> None:
        """Sleep until the next look is due, and call `check` now and then."""
        clock, quick_reading, news = self._clock, self._quick_reading, self._news
        now = read_at = clock.monotonic()
        interval, tick, sleep = self._look_interval(now), self._reading_interval(now), 0.0
        if news and now - max(self._changed_at, self._news_at) >= BRISK_FOR:
            sleep = news.longest_sleep()
        due, wake = now + min(interval, longest), now + min(max(interval, sleep), longest)
        while (left := wake - clock.monotonic()) > 0:
            if not news:
                clock.sleep(min(left, tick) if quick_reading else left)
            elif doze(min(left, tick), news.due_in, clock=clock):
                return
            check()
            now = clock.monotonic()
            if quick_reading and (not sleep or now - read_at >= SLEEPING_READING_INTERVAL):
                read_at = now
                if quick_reading() != self._reading:
                    self._changed_at = now
                    return
            if news and (version := news.version()) != self._version:
                if sleep:
                    self._awake = Deadline(AWAKE_FOR, clock)
                self._version, self._news_at, wake, sleep = version, now, due, 0.0

    def _look_interval(self, now: float) -> float:
        unchanged_for = now - self._changed_at
        interval = min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, unchanged_for / 5))
        if unchanged_for < BRISK_FOR or self._awake.left():
            return interval
        return min(SLOWEST_LOOKS, max(interval, (now - self._look_began) / LOOKING_SHARE))

    def _reading_interval(self, now: float) -> float:
        unchanged_for = now - self._changed_at
        if self._quick_reading and unchanged_for < BRISK_FOR:
            return max(READING_INTERVAL, unchanged_for / 100)
        return SLOW_READING_INTERVAL


class Retry(NamedTuple):
    """How long to pause after each failure, and when to give up."""

    pauses: tuple[float, ...] = ()  # One for each retry.
    doubles_to: float = 0.0  # If set, the last pause goes on doubling up to this, without end.

    def intervals(self) -> Iterator[float]:
        """The pause before each retry. It ends when there is to be no further one."""
        pause = self.doubles_to
        for pause in self.pauses:
            yield pause
        while self.doubles_to:
            yield (pause := min(2 * pause, self.doubles_to))

    def attempts(self) -> Iterator[bool]:
        """Pace a loop by sleeping between its rounds. Each value tells whether it is the last."""
        for interval in self.intervals():
            yield False
            time.sleep(interval)
        yield True

    def interval_after(self, failing_for: float) -> float:
        """The doubled pause, for a caller that knows how long it has failed, but not how often."""
        return min(failing_for, self.doubles_to)


class Deadline:
    def __init__(self, seconds: float, clock: Clock = time) -> None:
        self._clock, self._end = clock, clock.monotonic() + seconds

    def left(self) -> float:
        return max(0.0, self._end - self._clock.monotonic())


class Steady:
    """Tells how long a reading has stayed the same."""

    def __init__(self, clock: Clock = time) -> None:
        self._clock, self._since = clock, 0.0
        self._reading: object = self

    def seconds(self, reading: object) -> float:
        if reading != self._reading:
            self._reading, self._since = reading, self._clock.monotonic()
        return self._clock.monotonic() - self._since


@contextmanager
def cancelled_by(check: Callable[[], None] | None) -> Iterator[None]:
    """Let `check` end each wait in this block, by raising between looks. With None, nothing can."""
    token = _cancel_check.set(check)
    try:
        yield
    finally:
        _cancel_check.reset(token)


def check_cancelled() -> None:
    """Raise if the current call has been cancelled."""
    if check := _cancel_check.get():
        check()
