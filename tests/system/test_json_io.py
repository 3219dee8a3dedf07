"""Values that orjson alone would refuse or change keep their meaning."""

import json
import math
import os
from pathlib import Path

import pytest

from surrogate.system import json_io

NOT_UTF8 = os.fsdecode(b"caf\xe9")
DEEP = json.loads("[" * 300 + "]" * 300)
VALUES = ["é\u2028\n", NOT_UTF8, 2**64 - 1, 2**64, -(2**63) - 1, 10**30, math.inf, None, DEEP]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_crosses_to_and_from_a_release_that_uses_the_standard_library(value):
    sent = {"value": [value]}
    assert repr(json.loads(json_io.dumps(sent))) == repr(sent)
    assert repr(json_io.loads(json.dumps(sent).encode())) == repr(sent)


def test_a_path_is_written_as_its_name():
    assert json_io.loads(json_io.dumps([Path(NOT_UTF8), Path("a")])) == [NOT_UTF8, "a"]


@pytest.mark.parametrize("value", [NOT_UTF8, math.inf, math.nan])
def test_nothing_is_stored_that_could_not_be_read_back(value):
    with pytest.raises(ValueError):
        json_io.encoded({"value": (value,)})


@pytest.mark.parametrize(
    "data", [b"", b"[]", b'{"a":NaN}', b'{"a":"\xff"}', b'{"a":' * 100_000], ids=range(5)
)
def test_bad_data_holds_no_object(data):
    assert json_io.object_in(data) is None
