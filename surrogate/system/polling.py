"""The one wait loop. It looks often at first and then seldom, so waits are prompt and cheap."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# All times are in seconds.
SHORTEST_GAP = 0.003
LONGEST_GAP = 0.3
BRISK_FOR = 3.0  # After this long with no change, a wait saves processor time.
LOOKING_SHARE = 0.007  # A long wait spends this share of its time on looks.
SLOWEST_LOOKS = 2.0  # Looks are never further apart than this, however much one costs.
READING_GAP, SLOW_READING_GAP = 0.004, 0.05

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


def until(
    look: Callable[[], T | None],
    timeout: float,
    quick_reading: Callable[[], object] | None = None,
    eager_for: float = 0.0,
) -> T | None:
    """The first thing that `look` finds, or None after the timeout.

    `quick_reading` is far cheaper, and is taken between looks. A change in it brings a look.
    For the first `eager_for` seconds, there is no pause between looks.
    """
    started = changed = time.monotonic()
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
        gap = min(LONGEST_GAP, max(SHORTEST_GAP, (now - changed) / 5))
        brisk = now - changed < BRISK_FOR
        if not brisk:
            gap = min(SLOWEST_LOOKS, max(gap, (now - began) / LOOKING_SHARE))
        wake = min(now + gap, started + timeout)
        reading_gap = READING_GAP if brisk else SLOW_READING_GAP
        while (left := wake - time.monotonic()) > 0:
            time.sleep(min(left, reading_gap) if quick_reading else left)
            if quick_reading and quick_reading() != reading:
                changed = time.monotonic()
                break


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
