"""Pins a release. Run it in `tests/` with the Python of a venv that has that release installed.

usage: python -m compat.record COMMIT [PART…]

A part is `usage`, `tools`, `python-api`, `home`, `team-home` or the name of a scene.
The default is all of them.
"""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from support.world import World, link_tools

from compat import mcp_tools, python_api, releases, sample_home, scenes, team_home, usage


def record(release, part, make_world):
    if part == "usage":
        releases.save(release, "usage", usage.of_all(make_world()))
    elif part == "tools":
        releases.save(release, "tools", mcp_tools.of_all(make_world()))
    elif part == "python-api":
        releases.save(release, "python-api", python_api.of_all())
    elif part == "team-home":
        for name, entries in team_home.record(make_world()).items():
            releases.save(release, f"team-home/{name}", entries)
    elif part == "home":
        for name, entries in sample_home.record(make_world(), release).items():
            releases.save(release, f"home/{name}", entries)
    else:
        releases.save(release, f"results/{part}", scenes.play(part, make_world))


def main(release, *parts):
    with ExitStack() as cleanup:
        tools = link_tools(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))

        def make_world(**options):
            world = World(tools, **options)
            cleanup.callback(world.close)
            return world

        for part in parts or ("usage", "tools", "python-api", "home", "team-home", *scenes.SCENES):
            record(release, part, make_world)


if __name__ == "__main__":
    main(*sys.argv[1:])
