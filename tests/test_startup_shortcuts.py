"""`Struct` and `deferring` shorten a command's start, and behave as what they replace."""

import copy
import pickle
import sys
from typing import NamedTuple

import pytest

from surrogate.frontends.cli.deferred import deferring
from surrogate.model.struct import Struct


class Standard(NamedTuple):
    name: str
    count: int = 1


class Quick(Struct):
    name: str
    count: int = 1


def matched(kind):
    match kind("a"):
        case kind(name, count):
            return name, count


USES = {
    "by position": lambda kind: kind("a", 2),
    "by name": lambda kind: kind(count=2, name="a"),
    "a default": lambda kind: kind("a").count,
    "replaced": lambda kind: kind("a")._replace(count=3),
    "made": lambda kind: kind._make(iter(["a", 2])),
    "as a dict": lambda kind: kind("a")._asdict(),
    "hashed": lambda kind: hash(kind("a")),
    "shown": lambda kind: repr(kind("a")).removeprefix(kind.__name__),
    "pickled": lambda kind: pickle.loads(pickle.dumps(kind("a", 2))).count,
    "copied": lambda kind: copy.deepcopy(kind("a", 2)).count,
    "subclassed": lambda kind: type("Child", (kind,), {})("a")._asdict(),
    "matched": matched,
}
MISUSES = {
    "too few": lambda kind: kind(),
    "too many": lambda kind: kind("a", 2, 3),
    "twice": lambda kind: kind("a", name="b"),
    "unknown": lambda kind: kind("a", size=2),
    "changed": lambda kind: setattr(kind("a"), "name", "b"),
}


@pytest.mark.parametrize("use", USES)
def test_a_struct_works_as_a_named_tuple(use):
    assert USES[use](Quick) == USES[use](Standard)


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_struct_rejects_what_a_named_tuple_rejects(misuse):
    with pytest.raises((TypeError, AttributeError)) as standard:
        MISUSES[misuse](Standard)
    with pytest.raises(standard.type):
        MISUSES[misuse](Quick)


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """A file that appears when the module `seldom` is really imported."""
    (tmp_path / "seldom.py").write_text("open(__file__ + '.ran', 'x').close()\nanswer = 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "seldom.py.ran"
    sys.modules.pop("seldom", None)


def test_a_deferred_module_is_imported_once_and_only_when_used(imported):
    with deferring("seldom"):
        import seldom
    assert not imported.exists() and "seldom" not in sys.modules
    assert (seldom.answer, seldom.answer) == (42, 42)
    assert imported.exists()


def test_a_module_that_is_needed_at_once_is_not_deferred(imported):
    with deferring("seldom", "pickle"):
        from seldom import answer

        assert sys.modules["pickle"] is pickle
    assert answer == 42 and sys.modules["seldom"].__file__
