"""The comparison of options lets a call that worked keep working, and nothing else."""

import pytest

from compat.usage import breaks


def usage(required):
    option = {"takes_value": True, "required": required}
    return {"verbs": [], "arguments": [], "options": {"--dialog": option}}


@pytest.mark.parametrize(("was", "now"), [(True, False), (False, True)])
def test_an_option_may_become_optional_but_not_required(was, now):
    assert bool(list(breaks(usage(was), usage(now)))) == now


@pytest.mark.parametrize(
    ("was", "now", "is_break"),
    [("-", "+", False), ("+", "-", True), ("--", "-+", False), ("--", "+-", True)],
)
def test_only_the_last_argument_may_come_to_repeat(was, now, is_break):
    def taking(signs):
        arguments = [{"required": True, "repeats": sign == "+"} for sign in signs]
        return {"verbs": [], "arguments": arguments, "options": {}}

    assert bool(list(breaks(taking(was), taking(now)))) == is_break
