"""The results and errors of the Client, as a Python program sees them."""

import json
import sys

from support.world import ROOT


def client(stage):
    world = stage.world
    world.agent()
    world.agent("deaf", "--eat-enters", "99")
    argv = (sys.executable, "-m", "compat.python_program")
    done = world.call(*argv, env={"PYTHONPATH": str(ROOT / "tests")})
    assert done.code == 0, done
    for step, body in map(json.loads, done.out.splitlines()):
        stage.keep(step, 0, body)
