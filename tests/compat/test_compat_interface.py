"""Programs written against a pinned release keep working."""

import pytest

from compat import mcp_tools, python_api, scenes, shapes, usage
from compat.releases import FOLDER, RELEASES, load

PINNED_SCENES = sorted({file.stem for file in FOLDER.glob("*/results/*.json")})


def broken(part, now, breaks):
    """One line for each promise of any release that `now` does not keep."""
    found = []
    for release in RELEASES:
        if not (FOLDER / release / f"{part}.json").exists():
            continue  # This part is newer than this release.
        for name, pinned in load(release, part).items():
            causes = breaks(pinned, now[name]) if name in now else ["it is gone"]
            found += [f"{release}, {name!r}: {cause}" for cause in causes]
    return "\n".join(found)


def test_verbs_arguments_options_and_defaults(world):
    assert not (report := broken("usage", usage.of_all(world), usage.breaks)), report


def test_mcp_tools_and_their_arguments(world):
    assert not (report := broken("tools", mcp_tools.of_all(world), mcp_tools.breaks)), report


def test_python_names_attributes_and_parameters():
    assert not (report := broken("python-api", python_api.of_all(), python_api.breaks)), report


@pytest.mark.parametrize("scene", PINNED_SCENES)
@pytest.mark.slow
def test_exit_codes_and_json(make_world, scene):
    results = scenes.play(scene, make_world)
    assert not (report := broken(f"results/{scene}", results, shapes.breaks)), report


def test_every_scene_is_pinned():
    assert sorted(scenes.SCENES) == PINNED_SCENES
