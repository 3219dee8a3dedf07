"""Giving a grant as a person does, and seeing what it covers."""

import itertools
import json

from support.world import Done, eventually

from surrogate import hosts
from surrogate.agents.interface import ToolRequest
from surrogate.model.caller import Caller, Context, Via
from surrogate.model.settings import Settings
from surrogate.model.states import Asks
from surrogate.verbs import approve

TESTS = ("--for", "1h", "--command", "pytest")
_calls = itertools.count()


def at_terminal(world, *argv, env=None):
    """Run a program on a terminal of a person's, and give what it has printed."""
    out = world.path / f"person-{next(_calls)}"
    line = '"$@" >"$0" 2>"$0.err"'
    person = world.person("sh", "-c", line, str(out), *argv, env=env)
    return Done(person.process.wait(60), out.read_text(), out.with_suffix(".err").read_text())


def try_to_give(world, *words, env=None):
    return at_terminal(world, "surrogate", "--json", "grant", *words, env=env)


def give(world, *words, env=None):
    done = try_to_give(world, *words, env=env)
    assert done.code == 0, done
    return done.json


def project(world, name="shop"):
    """A git checkout with one commit."""
    (folder := world.home / name).mkdir(parents=True)
    git(world, folder, "init", "-q")
    git(world, folder, "commit", "-q", "--allow-empty", "-m", "first")
    return folder


def git(world, folder, *words):
    me = "-c", "user.name=t", "-c", "user.email=t@example.com"
    done = world.call("git", *me, *map(str, words), cwd=folder)
    assert done.code == 0, done


def hooks_context(world, **variables):
    """The context of a hook whose agent has these variables."""
    settings = Settings({**world.env, **variables}, world.home, str(world.home))
    return Context(Caller(Via.HOOK, 0, str(world.home)), settings)


def to_run(folder, line="pytest -q"):
    request = ToolRequest(Asks.PERMISSION, "Bash", line, id=f"call-{next(_calls)}")
    return request._replace(runs_in=str(folder), is_final=True)


def is_covered(world, name, folder, line="pytest -q"):
    context = hooks_context(world)
    return approve.is_covered(context, hosts.find(context.settings, name), [to_run(folder, line)])


def file_of(world, grant):
    return world.state / "grants" / f"{grant['id']}.json"


def change_term(world, grant, **changes):
    """Make the grant look as it would after a step of the clocks. Numbers are added."""
    stored = json.loads((file := file_of(world, grant)).read_text())
    for key, change in changes.items():
        stored["term"][key] = change if key == "boot" else stored["term"][key] + change
    file.with_suffix(".new").write_text(json.dumps(stored))
    file.with_suffix(".new").replace(file)


def logged(world, action):
    return [(r["decision"], r["reason"]) for r in world.records() if r["action"] == action]


def await_use(world, count=1):
    """Wait for the outcomes of so many uses, which are logged after the agent has gone on."""
    eventually(lambda: sum(how != "attempt" for how, _ in logged(world, "approve")) >= count)
