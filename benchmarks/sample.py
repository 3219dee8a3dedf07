"""One timed run of one command."""

import json
import shutil
import sys
import uuid
from pathlib import Path
from typing import NamedTuple

from support.world import eventually

LAUNCHER = Path(__file__).with_name("launcher.py")
MB = 1e6
TIMEOUT = 300


class Sample(NamedTuple):
    seconds: float
    megabytes: float | None = None
    ended: float = 0  # by the wall clock
    out: str = ""

    @property
    def json(self):
        return json.loads(self.out)


class NotDone(Exception):
    """The command did not do its job, so its time means nothing."""


def require(condition, evidence):
    if not condition:
        raise NotDone(str(evidence)[:2000])


def token():
    """A word that no earlier sample has left on a screen."""
    return f"w{uuid.uuid4().hex[:10]}"


def timed(world, *argv, shows="", **options):
    """Run a command that must succeed, and print `shows`."""
    report = world.path / token()
    done = world.call(*_launch(world, report, argv), timeout=TIMEOUT, **options)
    return _sample(report, argv, shows, done.out, done.err)


def timed_on_terminal(world, *argv, shows="", env=None):
    """The same in a tmux pane of its own. The output is what the pane shows at the end."""
    name, last = token(), token()
    variables = [f"{key}={value}" for key, value in (env or {}).items()]
    stay = ["sh", "-c", f'"$@"; echo {last}; exec sleep {TIMEOUT}', "sh"]
    world.start(name, *variables, *stay, *_launch(world, world.path / name, argv), host="tmux")
    eventually((world.path / name).exists, TIMEOUT)  # looking at the pane would disturb it
    eventually(lambda: last in world.screen(name, "tmux"))
    screen = world.screen(name, "tmux")
    world.tmux("kill-session", "-t", f"={name}")
    return _sample(world.path / name, argv, shows, screen)


def _launch(world, report, argv):
    program = shutil.which(argv[0], path=world.env["PATH"])
    require(program, f"{argv[0]} is not installed")
    return [sys.executable, "-IS", str(LAUNCHER), str(report), program, *argv[1:]]


def _sample(report, argv, shows, out, err=""):
    require(report.exists(), f"{argv} did not start: {err}")
    seconds, peak, ended, code = map(float, report.read_text().split())
    report.unlink()
    require(code == 0, f"{argv} ended with {code:.0f}: {err} {out}")
    require(shows in out, f"{argv} did not print {shows!r}: {out}")
    return Sample(seconds, peak / MB, ended, out)
