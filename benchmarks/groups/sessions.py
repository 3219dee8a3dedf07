"""Listings and typing as the count of sessions grows. Each count has a world of its own."""

from functools import partial
from itertools import pairwise

import psutil
from support.world import SHELLS, eventually

from benchmarks import report
from benchmarks.drivers import Pairmux, Surrogate, Tmux, job
from benchmarks.sample import NotDone, require, timed
from benchmarks.targets import linear, memory, no_slower, times_f

MOST_F = {
    100: {"who": 2, "live": 2, "find": 2, "type": 1.6},
    1000: {"who": 2.5, "live": 6, "find": 6},
}
MOST_BESIDE = 100  # pairmux and zmx need a process of their own for each session
SPARE_BYTES = 1e9
VERBS = ("list", "who", "live", "find", "type")
WHO_SHOWS = 20


def run(bench):
    report.note(
        "Idle bash sessions. Nobody is attached, so `live` has `--all --detached`. "
        f"`who` shows the newest {WHO_SHOWS}. zmx and pairmux stop at {MOST_BESIDE} sessions."
    )
    for host in bench.hosts:
        counts = [n for n in bench.options.sessions if host == "tmux" or n <= MOST_BESIDE]
        compare(bench, host, fleets(bench, host, counts))
        bench.close_worlds()


def fleets(bench, host, counts):
    """A world for each count, up to the most that the machine holds."""
    worlds = {}
    for count in counts:
        world = bench.world(host)
        held, cause = fill(world, count)
        if cause:
            report.note(f"This machine held {held:,} of {count:,} sessions on {host}: {cause}")
        if held > max(worlds, default=0):
            worlds[held] = world
        if cause:
            break
    return worlds


def fill(world, count):
    """How many sessions started, and what stopped the rest."""
    held, cause = 0, None
    while held < count and not cause:
        try:
            require(psutil.virtual_memory().available > SPARE_BYTES, "memory is running out")
            world.start(job(held), *SHELLS["bash"])
            held += 1
        except (AssertionError, OSError, NotDone) as error:
            cause = str(error)

    def all_idle():
        return [row["status"] for row in world.ok("list")["sessions"]] == ["idle"] * held

    eventually(all_idle, 120)
    return held, cause


def cases_of(world, count):
    driver = Surrogate(world, job())

    def listed(expected, *arguments):
        sample = timed(world, "surrogate", *arguments)
        require(sample.out.count("job-") == expected, sample)
        return sample

    return {
        "list": partial(driver.list, count),
        "who": partial(listed, min(count, WHO_SHOWS), "who"),
        "live": partial(listed, count, "live", "--all", "--detached"),
        "find": lambda: listed(1, "find", driver.show()),
        "type": driver.type,
    }


def compare(bench, host, worlds):
    def label(verb, count):
        return f"{verb} at {count:,}: surrogate on {host}"

    ours = {count: cases_of(world, count) for count, world in worlds.items()}
    cases = {label(verb, count): ours[count][verb] for verb in VERBS for count in worlds}
    for count, world in worlds.items() if host == "tmux" else ():
        cases[f"list at {count:,}: raw tmux"] = partial(Tmux(world, job()).list, count)
        if bench.has("pairmux") and count <= MOST_BESIDE:
            other = bench.world()
            started = [Pairmux(other, job(number)).start() for number in range(count)]
            cases[f"list at {count:,}: pairmux"] = partial(started[0].list, count)
    figures = bench.measure(cases)
    targets = {label(verb, count): [] for verb in VERBS for count in worlds}
    for count in worlds.keys() & MOST_F.keys():
        for verb, most in MOST_F[count].items():
            figure = figures[name := label(verb, count)]
            targets[name] += [times_f(figure, most), memory(figure, 80)]
    if {1, 100} <= worlds.keys():
        figure, one = figures[name := label("type", 100)], figures[label("type", 1)]
        targets[name].append(no_slower(figure, one, "at 1", 1.25))
    for verb in VERBS:
        for fewer, count in pairwise(worlds):
            figure, smaller = figures[name := label(verb, count)], figures[label(verb, fewer)]
            targets[name].append(linear(figure, count, smaller, fewer, "session"))
    report.timings(figures, targets)
