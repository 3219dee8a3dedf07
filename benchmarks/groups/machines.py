"""Calls to other machines, each a world behind its own sshd on loopback."""

from functools import partial

from support.machine import Machine
from support.world import eventually

from benchmarks import report
from benchmarks.drivers import job
from benchmarks.sample import require, timed, token
from benchmarks.targets import Target, no_slower

MACHINES = 10
MOST_ADDED = 5  # A machine that hangs may add this many seconds.


def run(bench):
    near, other = bench.world(), bench.world()
    report.note("Connections are warm. Both ends, ssh and sshd share this machine's cores.")
    machines = [serve(bench, near, f"box{number}") for number in range(MACHINES)]
    near.shell(job())
    # This caller has the same machines, and one more that takes a connection and says nothing.
    other.shell(job())
    for machine in machines:
        machine.introduce_to(other)
    serve(bench, other, "hung", cuttable=True).cable.is_silent = True
    figures = bench.measure(
        {
            "type, here": partial(type_, near, job(), near),
            "type, on another machine": partial(type_, near, f"{job()}@box0", machines[0].world),
            "who, here": partial(who, near, 1),
            "who, on ten more machines": partial(who, near, MACHINES + 1, "--machine", "all"),
            "the same, and one hangs": partial(who, other, MACHINES + 1, "--machine", "all"),
        }
    )
    _, typed, typed_far, listed, listed_all, hung = figures.values()
    added = hung.seconds - listed_all.seconds
    targets = {
        "type, on another machine": [no_slower(typed_far, typed, "here", 2.2)],
        "who, on ten more machines": [no_slower(listed_all, listed, "here", 8)],
        "the same, and one hangs": [
            Target(f"adds ≤ {MOST_ADDED} s (is {added:.1f} s)", added <= MOST_ADDED)
        ],
    }
    report.timings(figures, targets)


def serve(bench, near, name, **options):
    machine = Machine(bench.world(), name, **options)
    bench.callback(machine.stop)
    machine.introduce_to(near)
    machine.world.shell(job())
    return machine


def type_(caller, name, target):
    word = token()
    sample = timed(caller, "surrogate", "type", name, f": > {word}")
    eventually((target.home / word).exists)
    return sample


def who(world, rows, *options):
    sample = timed(world, "surrogate", "--json", "who", *options)
    require(sample.json["count"] == rows, sample)
    return sample
