"""A short soak over a link that is cut, and proof that its judge can fail."""

import pytest

from soak.linked.run import soak
from soak.linked.verdict import Call, judge


@pytest.mark.slow
def test_a_short_soak_doubles_and_misreports_nothing(tools):
    report = soak(tools, messages=40, seed=1)
    assert not report.violations, str(report)
    assert report.outcomes["confirmed"] and report.faults["cut"], str(report)
    assert report.pressure.opened, str(report)


TEXT = Call(1, "a").text
OK = {"ok": True, "delivery": "confirmed"}


def logged(delivery):
    return [{"id": "x", "work_id": "m1", "decision": "allow", "delivery": delivery}]


@pytest.mark.parametrize(
    ("got", "result", "near", "far", "violations"),
    [
        ([TEXT], OK, "confirmed", "confirmed", set()),
        ([TEXT, TEXT], OK, "confirmed", "confirmed", {"doubled"}),
        ([], OK, "confirmed", "confirmed", {"lost"}),
        ([TEXT[:-2]], OK, "confirmed", "confirmed", {"in part", "lost"}),
        ([TEXT], {**OK, "reply": "m0"}, "confirmed", "confirmed", {"wrong reply"}),
        ([TEXT], {"delivery": "none"}, "none", "confirmed", {"arrived", "logs disagree"}),
        ([TEXT], {"delivery": "unconfirmed"}, "unconfirmed", "confirmed", {"status"}),
        ([TEXT], OK, "unconfirmed", "confirmed", {"log and result disagree"}),
    ],
)
def test_the_judge(got, result, near, far, violations):
    received = {"a": (" ".join(got), got)}
    found = judge([Call(1, "a", result=result)], received, logged(near), logged(far))
    assert {violation.kind for violation in found} == violations


@pytest.mark.parametrize(
    ("got", "ending", "violations"),
    [
        ([TEXT], {"decision": "allow", "delivery": "confirmed"}, set()),
        ([], {"decision": "deny", "delivery": "none", "undelivered": True}, set()),
        ([], {"decision": "allow", "delivery": "confirmed"}, {"lost"}),
        ([], {"decision": "attempt"}, {"lost"}),
        ([TEXT], {"decision": "deny", "delivery": "none", "undelivered": True}, {"arrived"}),
    ],
)
def test_a_queued_message_must_arrive_or_be_logged_as_undelivered(got, ending, violations):
    about = {"id": "x", "work_id": "m1"}
    queued = about | {"decision": "queued", "delivery": "queued"}
    call = Call(1, "a", result={"ok": True, "delivery": "queued"})
    found = judge([call], {"a": (" ".join(got), got)}, [queued], [queued, about | ending])
    assert {violation.kind for violation in found} == violations


@pytest.mark.parametrize(
    ("is_logged", "violations"), [(True, set()), (False, {"log and result disagree"})]
)
def test_a_wait_that_outlasts_the_queue_must_agree_with_the_far_log(is_logged, violations):
    queued = [{"id": "x", "work_id": "m1", "decision": "queued", "delivery": "queued"}]
    far = queued + logged("confirmed") if is_logged else queued
    found = judge([Call(1, "a", result=OK)], {"a": (TEXT, [TEXT])}, queued, far)
    assert {violation.kind for violation in found} == violations
