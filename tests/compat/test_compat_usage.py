"""The comparison of options lets a call that worked keep working, and nothing else."""

import pytest

from compat.usage import breaks


def usage(required):
    option = {"takes_value": True, "required": required}
    return {"verbs": [], "arguments": [], "options": {"--dialog": option}}


@pytest.mark.parametrize(("was", "now"), [(True, False), (False, True)])
def test_an_option_may_become_optional_but_not_required(was, now):
    assert bool(list(breaks(usage(was), usage(now)))) == now
