"""The one wait loop. It looks often at first and then seldom, so waits are prompt and cheap."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

SHORTEST_GAP = 0.003
LONGEST_GAP = 0.3
BRISK_FOR = 3.0  # seconds; after that, looking is rationed
LOOKING_SHARE = 0.007  # of the time, in a long wait
SLOWEST_LOOKS = 2.0  # seconds apart, however much a look costs
PULSE_GAP, SLOW_PULSE_GAP = 0.004, 0.05

# Called between looks. The MCP server sets one that raises once its call is cancelled.
checkpoint: ContextVar[Callable[[], None] | None] = ContextVar("checkpoint", default=None)


def check_cancelled() -> None:
    if check := checkpoint.get():
        check()


def uncancelled(work: Callable[[], T]) -> T:
    """Do work that no cancellation may cut short."""
    token = checkpoint.set(None)
    try:
        return work()
    finally:
        checkpoint.reset(token)


def until(
    look: Callable[[], T | None], timeout: float, pulse: Callable[[], object] | None = None
) -> T | None:
    """The first thing that `look` finds, or None after the timeout.

    `pulse` is a far cheaper reading, taken between looks. A change in it brings a look at once.
    """
    started = roused = time.monotonic()
    while True:
        beat = pulse() if pulse else None
        began = time.monotonic()
        if (found := look()) is not None:
            return found
        now = time.monotonic()
        if now - started >= timeout:
            return None
        check_cancelled()
        gap = min(LONGEST_GAP, max(SHORTEST_GAP, (now - roused) / 5))
        brisk = now - roused < BRISK_FOR
        if not brisk:
            gap = min(SLOWEST_LOOKS, max(gap, (now - began) / LOOKING_SHARE))
        wake = min(now + gap, started + timeout)
        while (left := wake - time.monotonic()) > 0:
            time.sleep(min(left, PULSE_GAP if brisk else SLOW_PULSE_GAP) if pulse else left)
            if pulse and pulse() != beat:
                roused = time.monotonic()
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
