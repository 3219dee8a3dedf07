"""A short soak of queued and keyed messages, and proof that its judge can fail."""

import pytest

from soak.team.run import soak
from soak.team.verdict import Note, judge


@pytest.mark.slow
def test_a_short_soak_doubles_nothing_and_leaves_no_courier(tools):
    report = soak(tools, messages=60, seed=1)
    assert not report.violations, str(report)
    assert report.endings["delivered"] >= 10 and report.faults["kill sender"], str(report)
    assert report.pressure.opened["tmux"] and report.pressure.opened["zmx"], str(report)


ONE, TWO = Note(1, "a"), Note(2, "a")


def logged(note, *endings):
    about = {"action": "type", "id": note.tag, "work_id": note.tag, "seq": note.number}
    later = [
        {**about, "via": "queue", "delivery": "none", "decision": d, "reason": r}
        for d, r in endings
    ]
    return [{**about, "via": "cli", "decision": "queued"}, *later]


DELIVERED = (("attempt", ""), ("allow", ""))


@pytest.mark.parametrize(
    ("got", "ending", "violations"),
    [
        ([ONE.text, TWO.text], DELIVERED, set()),
        ([ONE.text], [("deny", "expired")], set()),
        ([ONE.text], DELIVERED, {"lost"}),
        ([ONE.text, TWO.text, TWO.text], DELIVERED, {"doubled"}),
        ([TWO.text, ONE.text], DELIVERED, {"out of order"}),
        ([ONE.text, TWO.text[:-3]], DELIVERED, {"damaged"}),
        ([ONE.text, TWO.text], [("deny", "cancelled")], {"arrived"}),
        ([ONE.text], [], {"unfinished"}),
    ],
)
def test_the_judge(got, ending, violations):
    records = logged(ONE, *DELIVERED) + logged(TWO, *ending)
    _, found = judge([ONE, TWO], {"a": (" ".join(got), got)}, records)
    assert {violation.kind for violation in found} == violations
