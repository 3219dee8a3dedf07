"""The wait loop's pace and the retry policy, on a clock that takes no time."""

from itertools import islice

import pytest

from surrogate.model.errors import Cancelled
from surrogate.system import polling


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def times_of_looks(clock, timeout, **options):
    times = []
    assert polling.until(lambda: times.append(clock.now), timeout, clock=clock, **options) is None
    return times


def test_a_wait_looks_often_at_first_and_once_more_at_its_timeout():
    times = times_of_looks(Clock(), 10)
    assert times[:2] == [0, polling.SHORTEST_INTERVAL] and times[-1] == pytest.approx(10)
    assert len(times) < 70


def test_a_change_in_the_quick_reading_brings_a_look():
    clock = Clock()
    times = times_of_looks(clock, 10, quick_reading=lambda: clock.now >= 5)
    assert any(5 <= each <= 5 + polling.SLOW_READING_INTERVAL for each in times)


def test_a_wait_sleeps_until_there_is_news():
    clock = Clock()
    times = times_of_looks(clock, 12, news=polling.News(lambda: clock.now >= 10, lambda: 60))
    woken = next(each for each in times if each > polling.BRISK_FOR + polling.LONGEST_INTERVAL)
    assert 10 <= woken <= 10 + polling.SLOW_READING_INTERVAL


def test_a_cancelled_wait_ends_after_one_look():
    def cancel():
        raise Cancelled

    clock = Clock()
    with polling.cancelled_by(cancel), pytest.raises(Cancelled):
        times_of_looks(clock, 10)
    assert clock.now == 0


def test_a_retry_gives_up_after_its_pauses_unless_they_go_on_doubling():
    assert [*polling.Retry((1, 3)).intervals()] == [1, 3]
    assert [*polling.Retry((0, 0)).attempts()] == [False, False, True]
    assert [*islice(polling.Retry((1,), doubles_to=5).intervals(), 5)] == [1, 2, 4, 5, 5]
