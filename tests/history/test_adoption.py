"""Launch specs that have no history get one, at no cost to later calls."""

import json
import math
import shutil

import pytest
from support.world import ROOT

from surrogate import history
from surrogate.history import adoption
from surrogate.model.settings import Settings
from surrogate.store import launch_specs
from surrogate.system import polling

SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def settings(tmp_path):
    return Settings({"PATH": "/nonexistent"}, tmp_path, None)


def leave(settings, key, **more):
    """The files of a session from an earlier release's `new`, which has gone since."""
    spec = (ROOT / "tests/stored/teams-v1/recipe.json").read_text().replace("KEY", key)
    launch = {"id": "0" * 12, "owner": "outside", "is_job": True, "tags": {"token": SECRET}}
    for folder, text in (("recipes", spec), ("sessions", json.dumps({"launch": launch, **more}))):
        (settings.state_dir / folder).mkdir(parents=True, exist_ok=True)
        (settings.state_dir / folder / f"{key}.json").write_text(text)


def adopt(settings, seconds=math.inf):
    return adoption.adopt(settings, polling.Deadline(seconds))


def test_each_is_adopted_once_with_its_past_unknown_and_its_tags_masked(settings, monkeypatch):
    leave(settings, "lost")
    leave(settings, "exited", logged_exit=True)
    assert adopt(settings, seconds=0) == 2 and adopt(settings) == 0
    lost, exited = (history.load(settings, key) for key in ("lost", "exited"))
    assert lost["whole_since"] and SECRET not in str(lost) and "token" in lost["tags"]
    assert history.with_ended_process(settings) == {"lost", "exited"}
    assert "end" not in lost["runs"][0] and exited["runs"][0]["end"]["how"] == "exited"
    monkeypatch.delattr(launch_specs, "origins")
    assert not adoption.is_due(settings) and adopt(settings) == 0


def test_one_that_an_earlier_release_starts_later_is_adopted_too(settings):
    leave(settings, "first")
    adopt(settings)
    shutil.move(folder := settings.state_dir / "recipes", settings.home / "before")
    shutil.copytree(settings.home / "before", folder)  # Its time could stay within a clock's tick.
    leave(settings, "second")
    adopt(settings)
    assert history.origins(settings) == {"first", "second"}


def test_new_looks_at_the_launch_specs_only_now_and_then(settings, monkeypatch):
    leave(settings, "first")
    sweeps = []
    monkeypatch.setattr(launch_specs, "expire", sweeps.append)
    for _ in range(3):
        launch_specs.expire_if_due(settings)
    assert sweeps == [settings]
