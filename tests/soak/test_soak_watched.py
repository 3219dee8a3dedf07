"""A short soak of the watcher, and proof that its judge can fail."""

import pytest

from soak.watched.run import judge, soak


@pytest.mark.slow
def test_a_short_soak_tells_each_thing_once_though_the_watcher_is_killed(tools):
    report = soak(tools, tasks=15, seed=1)
    assert not report.violations, str(report)
    assert len(report.things) == 4 and report.faults.total(), str(report)


def test_the_judge():
    found = judge(["once", "twice", "never"], ["once, twice", "twice"])
    assert [*found] == [("told twice", "twice"), ("never told", "never")]
