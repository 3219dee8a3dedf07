"""The programs that the soak puts on its world's PATH."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from soak.roles import AGENT_PROGRAMS, KIRO

HERE = Path(__file__).parent


def install(world):
    (world.bin / "dcg").symlink_to(HERE / "dcg.sh")
    (world.bin / KIRO).symlink_to(shutil.which("script"))
    for program in AGENT_PROGRAMS:
        world.agent_command("", program=program)  # writes its script


def behind(relay, argv):
    if not relay:
        return argv
    if sys.platform == "darwin":
        return [relay, "-q", os.devnull, *argv]
    return [relay, "-qfc", f"exec {shlex.join(argv)}", os.devnull]
