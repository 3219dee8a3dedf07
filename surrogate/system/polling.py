"""The one wait loop. It looks often at first and then seldom, so waits are prompt and cheap."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

T = TypeVar("T")

# All times are in seconds.
SHORTEST_INTERVAL = 0.003
LONGEST_INTERVAL = 0.3
BRISK_FOR = 3.0  # After this long with no change, a wait saves processor time.
LOOKING_SHARE = 0.007  # A long wait spends this share of its time on looks.
SLOWEST_LOOKS = 2.0  # Looks are never further apart than this, however much one costs.
READING_INTERVAL, SLOW_READING_INTERVAL = 0.004, 0.05
SLEEPING_READING_INTERVAL = 0.5  # Asleep, a wait expects a change to show as news first.
LONGEST_SLEEP = 15.0  # A wait that sleeps on a journal still looks this often.
AWAKE_FOR = 0.5  # News after a sleep brings looks for this long, since a status can lag.

_cancel_check: ContextVar[Callable[[], None] | None] = ContextVar("cancel_check", default=None)


@contextmanager
def cancelled_by(check: Callable[[], None] | None) -> Iterator[None]:
    """Inside, waits call `check` between looks, and it raises to end them. None stops that."""
    token = _cancel_check.set(check)
    try:
        yield
    finally:
        _cancel_check.reset(token)


def check_cancelled() -> None:
    if check := _cancel_check.get():
        check()


class News(NamedTuple):
    """A file that changes whenever a look could find something new."""

    version: Callable[[], object]  # This is as cheap as a quick reading.
    longest_sleep: Callable[[], float]  # It is 0 while the file cannot be relied on.


_NO_NEWS = News(lambda: None, lambda: 0.0)


def until(
    look: Callable[[], T | None],
    timeout: float,
    quick_reading: Callable[[], object] | None = None,
    eager_for: float = 0.0,
    news: News = _NO_NEWS,
) -> T | None:
    """The first thing that `look` finds, or None after the timeout.

    `quick_reading` is far cheaper, and is taken between looks. A change in it brings a look.
    While there is no `news`, looks are put off. News brings them back, but no closer together.
    For the first `eager_for` seconds, there is no pause between looks.
    """
    started = changed = stirred = time.monotonic()
    woken, version = -AWAKE_FOR, news.version()
    while True:
        reading = quick_reading() if quick_reading else None
        began = time.monotonic()
        if (found := look()) is not None:
            return found
        now = time.monotonic()
        if now - started >= timeout:
            return None
        check_cancelled()
        if now - started < eager_for:
            continue
        gap = min(LONGEST_INTERVAL, max(SHORTEST_INTERVAL, (now - changed) / 5))
        brisk = now - changed < BRISK_FOR
        if not brisk and now - woken >= AWAKE_FOR:
            gap = min(SLOWEST_LOOKS, max(gap, (now - began) / LOOKING_SHARE))
        sleep = 0.0 if now - max(changed, stirred) < BRISK_FOR else news.longest_sleep()
        due, wake = (min(now + each, started + timeout) for each in (gap, max(gap, sleep)))
        reading_gap = max(READING_INTERVAL, (now - changed) / 100)
        reading_gap = reading_gap if brisk and quick_reading else SLOW_READING_INTERVAL
        read = now
        while (left := wake - time.monotonic()) > 0:
            time.sleep(left if news is _NO_NEWS and not quick_reading else min(left, reading_gap))
            check_cancelled()
            if quick_reading and (
                not sleep or time.monotonic() - read >= SLEEPING_READING_INTERVAL
            ):
                read = time.monotonic()
                if quick_reading() != reading:
                    changed = read
                    break
            if (latest := news.version()) != version:
                version, stirred, wake = latest, time.monotonic(), due
                woken, sleep = stirred if sleep else woken, 0.0


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())


class Steady:
    """Tells how long a reading has stayed the same."""

    def __init__(self) -> None:
        self._reading: object = self
        self._since = 0.0

    def seconds(self, reading: object) -> float:
        if reading != self._reading:
            self._reading, self._since = reading, time.monotonic()
        return time.monotonic() - self._since
