"""Each verb beside the same verb of another release, each in a world of its own."""

import re
from functools import partial

from support.world import Agent, eventually

from benchmarks import report
from benchmarks.sample import require, timed, token

# These need nothing but a shell and an agent, and leave both as they were.
PLAIN = (
    *("type shell true", "send shell Enter", "submit shell", "run shell true"),
    *("type agent hello", "type --wait agent hello", "read shell", "read agent", "wait shell"),
    *("explain shell", "list", "--json list", "alias shell", "whoami", "prime", "who", "active"),
    *("live --detached", "stale", "find hello", "peek", "sweep", "rename shell job", "status"),
    *("prune-bridges", "pause other", "audit", "audit verify", "auto-prune status"),
    *("shell-setup --show", "brief --show-config", "setup pi", "--version", "--help"),
)


def run(bench):
    if not (other := bench.options.beside):
        return report.note("Not measured: give --beside PATH.")
    for host in bench.hosts:
        worlds = {
            "this": furnished(bench.world(host)),
            "other": furnished(bench.world(host), other),
        }
        verbs = {line: partial(plain, line) for line in PLAIN} | {
            "doctor": partial(plain, "doctor")
        }
        verbs |= {verb.__name__: verb for verb in (new, prune, interrupt, clear, answer)}
        rows = []
        for verb, take in verbs.items():
            if re.search(bench.options.calls, verb):
                cases = {side: partial(take, world) for side, world in worlds.items()}
                figures = bench.measure(cases)
                this, before = figures["this"].seconds, figures["other"].seconds
                times = f"{this * 1e3:.0f} ms", f"{before * 1e3:.0f} ms", f"{this / before:.2f}"
                rows.append([f"{host}: `{verb}`", *times])
        report.table(["What", "This release", "The other", "Ratio"], rows)
        bench.close_worlds()


def furnished(world, program=None):
    if program:
        (world.bin / "surrogate").symlink_to(program)
    world.shell()
    world.shell("other")
    world.agent()
    return world


def plain(line, world):
    eventually(lambda: world.status("agent" if "agent" in line else "shell") == "idle")
    return timed(world, "surrogate", *line.split())


def new(world):
    sample = timed(world, "surrogate", "new", "--name", name := token())
    world.ok("prune-sessions", name)
    return sample


def prune(world):
    return timed(world, "surrogate", "prune-sessions", world.shell(token()), shows="pruned")


def interrupt(world):
    require(world.surrogate("run", "-t", "0", "shell", "sleep 600").code == 124, "it did not start")
    return timed(world, "surrogate", "interrupt", "shell", shows="it has stopped")


def clear(world):
    world.ok("type", "--stage", "agent", "hello")
    return timed(world, "surrogate", "clear", "agent", shows="cleared")


def answer(world):
    Agent(world, "agent", None).open_dialog()
    dialog = world.ok("read", "agent")["dialog"]["id"]
    return timed(world, "surrogate", "answer", "agent", "1", "--dialog", dialog, shows="answered")
