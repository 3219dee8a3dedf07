"""The data that `compat.record` captured from each release. Add a release; never edit one."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent / "pinned"
RELEASES = sorted(folder.name for folder in FOLDER.glob("*/"))
# These have the queue, keys, journals, the page and other machines. 468fc99 has none of that.
TEAM_RELEASES = [release for release in RELEASES if (FOLDER / release / "team-home").exists()]


def load(release, name):
    return json.loads((FOLDER / release / f"{name}.json").read_text())


def save(release, name, entries):
    """Each entry gets a line of its own, so that grep finds it whole."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    file = FOLDER / release / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
