"""How soon a grant approves and an owner hears, and what the watcher costs."""

import random
import time

from support.world import eventually

from benchmarks import load, report
from benchmarks.bench import F
from benchmarks.drivers import job
from benchmarks.groups.teams import QUIET_AFTER, SESSIONS, delays
from benchmarks.sample import Sample, require, token
from benchmarks.targets import memory, times_f

WATCHER_MB = 40


def run(bench):
    approvals(bench)
    rows, loads = [], {}
    for host in bench.hosts:
        rows += watched_team(bench, host, loads)
        bench.close_worlds()
    report.note("From a worker's opening its dialog until its owner has the message.")
    report.facts(rows)
    report.note(load.METHOD)
    report.loads(loads, {n: [f.under(0.01), memory(f, WATCHER_MB)] for n, f in loads.items()})


def approvals(bench):
    cases = {}
    for host in bench.hosts:
        cases[f"approved by the hook's reply on {host}"] = granted(bench.world(host), "granted")
        by_key = granted(bench.world(host), "approve", "--no-reply")
        cases[f"approved by its key on {host}"] = by_key
    figures = bench.measure(cases)
    report.note("By the fake agent's own clock, from its request until it has the approval.")
    report.timings(figures, {name: [times_f(f, 2.5)] for name, f in figures.items() if name != F})
    bench.close_worlds()


def granted(world, approval, *flags):
    (folder := world.home / "shop").mkdir()
    agent = world.hooked_agent("w1", *flags, cwd=folder)
    world.person("surrogate", "grant", "w1", "--for", "1h", "--command", "pytest")
    eventually(lambda: world.ok("grant")["grants"])

    def request():
        before = len(agent.events(approval))
        world.ok("type", "w1", f"MOCK:SLOW=0.5 MOCK:ASK={f'pytest {token()}'.encode().hex()}")
        time.sleep(1.5)  # Nothing else may run meanwhile.
        world.ok("wait", "w1")
        require(len(agent.events(approval)) == before + 1, "it was not approved")
        return Sample(agent.events(approval)[-1]["at"] - agent.events("asking")[-1]["at"])

    return request


def watched_team(bench, host, loads):
    world, chance = bench.world(host), random.Random(0)
    lead = world.agent("lead", "--evidence")
    workers = [world.agent(job(number), "--evidence") for number in range(SESSIONS)]
    meter = load.Meter(world)
    for worker in workers:
        world.ok("set", worker.name, "--owner", "lead")
    time.sleep(QUIET_AFTER)
    (watcher,) = world.watchers()
    loads[f"the watcher of {SESSIONS} idle agents on {host}"] = meter.read(watcher.pid)

    def delay(worker):
        time.sleep(1 + chance.random())
        before = len(lead.events("submit"))
        worker.open_dialog()
        (heard,) = eventually(lambda: lead.events("submit")[before:])
        require(worker.name in heard["text"], heard)
        worker.decline()
        return heard["at"] - worker.events("dialog")[-1]["at"]

    seconds = [*map(delay, workers[: bench.options.rounds])]
    return [delays(f"an idle owner hears of a dialog, among {SESSIONS} on {host}", seconds, 3)]
