"""The comparison of results lets additions pass, and nothing else."""

import pytest

from compat.shapes import breaks, shape_of

ROWS = [{"age": 1, "hint": None}, {"age": 2, "hint": "shop"}]
BODY = {"ok": True, "id": None, "status": "idle", "rows": ROWS}


def causes(body, code=0):
    return list(breaks({"exit": 0, **shape_of(BODY)}, {"exit": code, **shape_of(body)}))


def test_new_keys_and_rows_pass():
    assert not causes({**BODY, "new": 1, "rows": [*ROWS, {"age": 3, "hint": None, "new": 1}]})


def test_a_call_that_was_not_logged_may_now_be():
    assert not causes({**BODY, "id": "0a1b2c3d4e5f"})


def test_another_exit_status_is_a_break():
    assert causes(BODY, code=1)


@pytest.mark.parametrize(
    "body",
    [
        {"ok": True, "id": None, "rows": ROWS},
        {**BODY, "ok": False},
        {**BODY, "status": "IDLE"},
        {**BODY, "rows": []},
        {**BODY, "rows": [{"age": 1.0, "hint": None}, ROWS[1]]},
        {**BODY, "rows": [{"age": 1}, ROWS[1]]},
        {**BODY, "rows": [{"age": 1, "hint": ""}, ROWS[1]]},
    ],
)
def test_a_lost_key_or_another_type_or_word_is_a_break(body):
    assert causes(body)
