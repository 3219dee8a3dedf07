"""A queued message once its way is clear, and the stream of events among many sessions."""

import json
import os
import random
import signal
import subprocess
import time
from statistics import median

from support.world import SHELLS, eventually

from benchmarks import load, report
from benchmarks.drivers import job
from benchmarks.sample import require, token
from benchmarks.targets import Target

SESSIONS, AGENTS = 50, 10
QUIET_AFTER = 9  # A terminal that has been still for so many seconds is only watched for a sign.


def run(bench):
    rows, loads = [], {}
    for host in bench.hosts:
        rows += _queue(bench, host, loads)
        bench.close_worlds()
        rows += _events(bench, host, loads)
        bench.close_worlds()
    report.note("Each delay has a random phase, and its target is for the slowest of the rounds.")
    report.facts(rows)
    report.note(load.METHOD)
    report.loads(loads, {n: [f.under(0.03)] if "events" in n else [] for n, f in loads.items()})


def delays(name, seconds, most):
    shown = f"median {median(seconds) * 1e3:.0f} ms, slowest {max(seconds) * 1e3:.0f} ms"
    return name, shown, Target(f"≤ {most:g} s", max(seconds) <= most)


def _queue(bench, host, loads):
    """From the agent's closing its dialog to its taking the message, both by its own clock."""
    world, chance = bench.world(host), random.Random(0)
    agent = world.agent("agent", "--evidence")

    def delay(pause, while_waiting=lambda: None):
        agent.open_dialog()
        word = token()
        require(world.ok("type", "--queue", "agent", word)["delivery"] == "queued", "not queued")
        time.sleep(pause + chance.random())
        while_waiting()
        agent.decline()
        eventually(lambda: word in agent.messages())
        eventually(lambda: not world.couriers())
        return agent.events("submit")[-1]["at"] - agent.events("decline")[-1]["at"]

    def measure_courier():
        loads[f"a waiting courier on {host}"] = meter.read(world.couriers()[0].pid)

    meter = load.Meter(world)
    seconds = [delay(1) for _ in range(bench.options.rounds)] + [
        delay(QUIET_AFTER, measure_courier)
    ]
    return [delays(f"a queued message after its dialog, on {host}", seconds, 0.5)]


def _events(bench, host, loads):
    world, chance = bench.world(host), random.Random(0)
    agents = [world.agent(job(number)) for number in range(AGENTS)]
    for number in range(AGENTS, SESSIONS):
        world.start(job(number), *SHELLS["bash"])
    pids = [agent.pid for agent in agents]
    time.sleep(QUIET_AFTER)
    meter = load.Meter(world)
    stream = world.spawn("surrogate", "events", "--json", stderr=subprocess.PIPE)
    stream.stderr.readline()
    loads[f"idle `events` of {SESSIONS} sessions on {host}"] = meter.read(stream.pid)
    taken = {}

    def timed(kind, cause, *arguments):
        time.sleep(chance.random() / 2)
        began = time.monotonic()
        cause(*arguments)
        while json.loads(stream.stdout.readline())["event"] != kind:
            pass
        taken.setdefault(kind, []).append(time.monotonic() - began)

    for turn in range(bench.options.rounds):
        agent, pid, name = agents[turn % AGENTS], pids[turn % AGENTS], f"late{turn}"
        timed("needs-person", os.kill, pid, signal.SIGUSR1)
        timed("resolved", agent.decline)
        world.ok("type", "--stage", agent.name, "hello")
        timed("turn-ended", world.press, agent.name, "\r")
        timed("started", world.start, name, "cat")
        timed("ended", world.press, name, "\x04")
    stream.kill()
    stream.communicate()
    among = f"among {SESSIONS} sessions on {host}"
    return [delays(f"`{kind}` {among}", seconds, 1) for kind, seconds in taken.items()]
