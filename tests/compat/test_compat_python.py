"""The comparison of the Python API lets additions pass, and nothing else."""

import pytest

from compat.python_api import breaks

SESSION, LINES = {"kind": "POSITIONAL_OR_KEYWORD"}, {"kind": "POSITIONAL_OR_KEYWORD", "default": 5}
FLAG = {"kind": "KEYWORD_ONLY", "default": False}
METHOD = {"session": SESSION, "lines": LINES, "all": FLAG}
CLASS = {"bases": ["Result"], "attributes": ["id"], "members": {"IDLE": "idle"}}


def causes(parameters):
    return list(breaks({"parameters": METHOD}, {"parameters": parameters}))


def test_a_new_option_or_default_passes():
    assert not causes({**METHOD, "session": LINES, "new": FLAG})


@pytest.mark.parametrize(
    "parameters",
    [
        {"session": SESSION, "lines": LINES},
        {"session": SESSION, "new": LINES, "lines": LINES, "all": FLAG},
        {**METHOD, "lines": {**LINES, "default": 6}},
        {**METHOD, "lines": {**LINES, "kind": "KEYWORD_ONLY"}},
        {**METHOD, "lines": SESSION},
        {**METHOD, "new": {"kind": "KEYWORD_ONLY"}},
    ],
)
def test_a_lost_moved_or_required_parameter_is_a_break(parameters):
    assert causes(parameters)


@pytest.mark.parametrize("change", [{"bases": []}, {"attributes": []}, {"members": {"IDLE": "x"}}])
def test_a_lost_base_attribute_or_member_is_a_break(change):
    assert list(breaks(CLASS, {**CLASS, **change}))
