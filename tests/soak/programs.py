"""The programs that the soak puts on its world's PATH."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from support.world import SUPPORT

from soak.roles import KIRO

HERE = Path(__file__).parent


def install(world, zmx):
    (world.bin / "dcg").symlink_to(HERE / "dcg.sh")
    (world.bin / KIRO).symlink_to(shutil.which("script"))
    for program in ("claude", "boxed"):
        world.agent_command("", program=program)  # writes its script
    if "/" not in zmx:
        _hasten_stand_in(world, zmx)


def behind(relay, argv):
    if not relay:
        return argv
    if sys.platform == "darwin":
        return [relay, "-q", os.devnull, *argv]
    return [relay, "-qfc", f"exec {shlex.join(argv)}", os.devnull]


def _hasten_stand_in(world, version):
    """Its short calls are most of the soak's work. They need no `site`, and can use bytecode."""
    usual = (world.bin / "zmx").read_text().splitlines()[-1]
    code = f"import sys; sys.path.append({str(SUPPORT)!r}); import fake_zmx as z"
    quick = shlex.join([sys.executable, "-SEc", f"{code}; z.main(*sys.argv[1:])"])
    short = f'[ "$1" = attach ] || FAKE_ZMX_VERSION={version} exec {quick} "$@"'
    world.script("zmx", f"{short}\n{usual}")
