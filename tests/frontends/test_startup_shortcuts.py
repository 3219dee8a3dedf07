"""`deferring` shortens a command's start."""

import pickle
import sys

import pytest

from surrogate.frontends.cli.deferred import deferring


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
