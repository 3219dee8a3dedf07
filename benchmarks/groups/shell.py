"""Everyday jobs in a shell: surrogate, raw tmux and pairmux side by side."""

from functools import partial

from benchmarks import report
from benchmarks.drivers import Pairmux, Surrogate, Tmux, job
from benchmarks.targets import memory, times_f

JOBS = {
    "type": lambda driver: driver.type(),
    "read": lambda driver: driver.read(),
    "list": lambda driver: driver.list(),
    "run `true`": lambda driver: driver.run("true"),
    "run `sleep 0.5`": lambda driver: driver.run("sleep 0.5", lasts=0.5),
}
MOST_F = {"type": 1.7, "read": 1.2, "list": 1.2, "run `true`": 2.1}


def run(bench):
    drivers = {}
    for host in bench.hosts:
        world = bench.world(host)
        drivers[f"surrogate on {host}"] = Surrogate(world, world.shell(job()))
    ours = list(drivers)
    if bench.options.beside:
        world = bench.world()
        (world.bin / "surrogate").symlink_to(bench.options.beside)
        drivers["the other release on tmux"] = Surrogate(world, world.shell(job()))
    world = bench.world()
    drivers["raw tmux"] = Tmux(world, world.shell(job()))
    if bench.has("pairmux"):
        drivers["pairmux"] = Pairmux(bench.world(), job()).start()
    else:
        report.note("pairmux is not installed, so it is left out.")
    figures = bench.measure(
        {
            f"{what}: {tool}": partial(do, driver)
            for what, do in JOBS.items()
            for tool, driver in drivers.items()
        }
    )
    targets = {}
    for tool in ours:
        for what in JOBS:
            figure = figures[name := f"{what}: {tool}"]
            targets[name] = [times_f(figure, MOST_F[what])] if what in MOST_F else []
            targets[name].append(memory(figure))
    report.timings(figures, targets)
