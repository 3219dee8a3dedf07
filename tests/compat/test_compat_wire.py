"""What 250e42e sends over ssh, or has stored of a call, is still understood."""

import json
import os
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest
from remote.requests import request

from surrogate import model
from surrogate.frontends import far_end
from surrogate.model import states
from surrogate.model.results import Frozen
from surrogate.model.results.fleet import Need
from surrogate.remote import wire

FACTS = json.loads((Path(__file__).parent / "sources/250e42e.json").read_text())


def facts(kind):
    found = {key.split()[1]: value for key, value in FACTS.items() if key.split()[0] == kind}
    assert found
    return found


def test_each_class_decodes_with_all_its_attributes_and_goes_back_the_same():
    for name, old in facts("class").items():
        sent = {"class": name, "of": {key: f"its {key}" for key in old["attributes"]}}
        assert wire.encoded(wire.decoded(sent)) == sent


def test_no_attribute_has_got_a_default_that_the_release_lacks():
    """A default is not sent, so the release would find no value for it."""
    for name, old in facts("class").items():
        assert [key for key in old["required"] if hasattr(wire.CLASSES[name], key)] == [], name


def test_each_class_of_today_has_a_name_on_the_wire():
    for module in pkgutil.walk_packages(model.__path__, f"{model.__name__}."):
        import_module(module.name)

    def below(kind):
        return {found for each in kind.__subclasses__() for found in (each, *below(each))}

    ours = {kind for kind in below(Frozen) if kind.__module__.startswith("surrogate.")}
    assert ours == {*wire.CLASSES.values()}


def test_each_value_of_an_enum_is_still_known():
    for name, values in facts("enum").items():
        assert {*values} <= {*getattr(states, name)}


@pytest.mark.parametrize("kind", states.NeedKind)
def test_a_need_is_sent_as_a_kind_that_the_release_knows(kind):
    """It sorts by the kind, and crashes on any other."""
    need = Need(kind=kind, detail="why", id=None)
    sent = wire.parsed(wire.line({"item": wire.encoded(need)}))["item"]
    assert sent["of"]["kind"] in facts("enum")["NeedKind"]
    assert wire.decoded(sent) == need


def test_each_verb_is_served_with_all_its_arguments(world, monkeypatch):
    """The refusal names the first unknown argument in the alphabet, and nothing is run."""
    for name in [*os.environ]:
        monkeypatch.delenv(name)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    for verb, arguments in facts("verb").items():
        asked = request(verb) | {"arguments": dict.fromkeys([*arguments, "zzz"])}
        error = far_end.serve(wire.line(asked), None, print, lambda: None).error
        assert error.code == "incompatible" and "the argument 'zzz'" in error.message, verb
    assert world.records() == []
