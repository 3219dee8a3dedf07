"""An audit log of a million records."""

import os
import time
from functools import partial

from benchmarks import report
from benchmarks.drivers import Surrogate
from benchmarks.sample import MB, Sample, require, timed, timed_on_terminal, token
from benchmarks.targets import NOISE, memory, no_slower, times_f
from surrogate.audit import log
from surrogate.model.settings import Settings

RECORDS = 1_000_000
RECENT_ACTIONS = 10
DAY = 86400
APPENDS = 100  # in one sample, since one alone is too short to time well
VERIFY_ROUNDS = 3


def run(bench):
    full, empty = bench.world(), bench.world()
    drivers = {world: Surrogate(world, world.shell()) for world in (full, empty)}
    drivers[full].type()
    # The records of a real action are the model for all the others.
    sealing = ("v", "seq", "ts", "prev", "hash")
    action = [{k: v for k, v in record.items() if k not in sealing} for record in full.records()]
    head = write_log(full.log, action)
    files = list(full.path.glob(f"{full.log.name}*"))
    megabytes = sum(file.stat().st_size for file in files) / MB
    report.note(
        f"{RECORDS:,} records in {len(files)} files, {megabytes:.0f} MB, with {RECENT_ACTIONS} "
        f"actions in the last hour. `verify` gets at most {VERIFY_ROUNDS} rounds, "
        "on a terminal so that it draws its progress bar."
    )
    queries(bench, full, head)  # first, while the log holds just what was written
    appends(bench, drivers, full, empty, action[0])


def write_log(path, action):
    """Repeat the action over a month, rotating as the product does. Gives the chain's head."""
    now, count = time.time(), RECORDS // len(action)
    old, previous = count - RECENT_ACTIONS, None
    file = path.open("wb")
    for number in range(count):
        age = DAY + 30 * DAY * (old - number) / old if number < old else count - number
        stamp = {"ts": log.timestamp(now - age), "id": f"{number:012x}"}
        for record in action:
            if file.tell() >= log.ROTATE_AT:
                file.close()
                path.rename(f"{path}.{previous['seq']:012}")
                file = path.open("wb")
            line = log.sealed({"ts": None, **record, **stamp}, previous)
            file.write(line + b"\n")
            seq = previous["seq"] + 1 if previous else 1
            previous = {"seq": seq, "hash": line[-66:-2].decode()}
    file.close()
    path.chmod(0o600)
    os.sync()  # or writing back would compete with the samples
    return previous["hash"]


def queries(bench, world, head):
    def recent():
        sample = timed(world, "surrogate", "audit", "--since", "1h")
        require(len(sample.out.splitlines()) == RECENT_ACTIONS, sample)
        return sample

    name = "`audit --since 1h`"
    figures = bench.measure({name: recent})
    targets = {name: [times_f(figures[name], 3), memory(figures[name])]}
    name = "`audit verify`"
    verify = partial(timed_on_terminal, world, "surrogate", "audit", "verify", shows=head)
    figures[name] = bench.measure({name: verify}, VERIFY_ROUNDS, warm_up=False)[name]
    report.timings(figures, targets | {name: [memory(figures[name])]})


def appends(bench, drivers, full, empty, record):
    def by_command(world):
        size = reset(world)
        sample = drivers[world].type()
        require(world.log.stat().st_size != size, "nothing was logged")
        return sample

    def alone(world):
        seconds, mark = 0, token()
        settings = Settings(world.env, world.home, None)
        for _ in range(APPENDS):
            reset(world)
            started = time.perf_counter()
            log.append(settings, {**record, "id": mark})
            seconds += time.perf_counter() - started
        require(next(log.newest_first(settings))["id"] == mark, "nothing was appended")
        return Sample(seconds / APPENDS)

    def reset(world):
        if world is empty:
            world.log.write_bytes(b"")
        return world.log.stat().st_size

    ways = {"`type`": by_command, "one append, in process": alone}
    logs = {"empty log": empty, "full log": full}
    figures = bench.measure(
        {f"{way}: {size}": partial(ways[way], logs[size]) for way in ways for size in logs}
    )
    # The target is about what a caller pays. The bare append shows what start-up hides.
    name = "`type`: full log"
    target = no_slower(figures[name], figures["`type`: empty log"], "empty", NOISE)
    report.timings(figures, {name: [target]})
