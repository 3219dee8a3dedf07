"""What a journal costs its program and the machine, and how quickly it is read."""

import random
import time
from functools import partial

import psutil
from support.world import SHELLS, eventually

from benchmarks import load, report
from benchmarks.sample import MB, TIMEOUT, Sample, require, timed, token
from benchmarks.targets import COMMAND_MB, NOISE, Target, no_slower, times_f

MIB = 2**20
IDLE_SESSIONS, IDLE_FOR = 100, 10
SEARCHES = {
    "a word": "undefined reference",
    "either of two words": "FAILED|undefined reference",
    "any case": "(?i)UNDEFINED REF",
    "no fixed word": r"[@=][A-Z]{4}\b",
}


def run(bench):
    for host in bench.hosts:
        slowdown(bench, host)
        gigabyte(bench.world(host))
        bench.close_worlds()
        idle(bench.world(host))
        bench.close_worlds()
    reading(bench)


def write_log(world, megabytes, coloured=False):
    """A build's log, with one error near its end."""
    chance, (on, off) = random.Random(0), ("\x1b[32m", "\x1b[0m") if coloured else ("", "")
    lines = (
        f"[{n % 100:3}%] {on}Building{off} object src/part_{chance.randrange(999)}/file_{n}.cpp.o\n"
        for n in range(20_000)
    )
    block = "".join(lines).encode()
    with (file := world.home / f"{token()}.log").open("wb") as log:
        while log.tell() + len(block) < megabytes * MB:
            log.write(block)
        log.write(block[: block.rindex(b"\n", 0, int(megabytes * MB) - log.tell()) + 1])
        log.write(b"ld: undefined reference to =MAIN\n")
    return file.name


def shell(world, name, *flags):
    world.ok("new", "--name", name, *flags, "--", *SHELLS["bash"])
    return name


def printing(world, name, command):
    """The time by the shell's own clock. No surrogate runs meanwhile."""
    took = world.home / token()
    clock = f'a=$EPOCHREALTIME; {command}; echo "$a $EPOCHREALTIME" > {took}'
    world.ok("type", name, clock)
    eventually(lambda: took.exists() and took.read_text(), TIMEOUT)
    start, end = map(float, took.read_text().split())
    return Sample(end - start)


def slowdown(bench, host):
    world = bench.world(host)
    names = {
        "no journal": shell(world, "plain", "--no-journal"),
        "a reader that discards it": shell(world, "read", "--no-journal"),
        "journal": shell(world, "journaled"),
    }
    # This shows what the host itself spends on passing the output on.
    if host == "tmux":
        world.tmux("pipe-pane", "-t", "read", "cat >/dev/null")
    else:
        world.spawn("sh", "-c", "exec zmx tail read >/dev/null")
    cases, targets = {}, {}
    for kind, coloured in (("plain", False), ("coloured", True)):
        command = f"cat {write_log(world, 100, coloured)}"
        for label, name in names.items():
            cases[f"100 MB, {kind}, on {host}: {label}"] = partial(printing, world, name, command)
    figures = bench.measure(cases, most_rounds=7, warm_up=False)
    for name in filter(lambda name: name.endswith(": journal"), cases):
        without = figures[name.replace(": journal", ": no journal")]
        targets[name] = [no_slower(figures[name], without, "no journal", 1.1)]
    require_no_gap(world, names["journal"])
    report.timings(figures, targets)


def require_no_gap(world, name):
    found = world.ok("log", name, "--grep", "not kept")
    require(not found["matches"], f"the journal has gaps: {found}")


def gigabyte(world):
    name, log = shell(world, "shell"), write_log(world, 100)
    [writer], [server] = world.writers(), load.servers_of(world)
    sizes = []
    for times in (1, 9):
        printing(world, name, f"cat {' '.join([log] * times)}")
        require_no_gap(world, name)
        sizes.append([process.memory_info().rss / MB for process in (writer, server)])
    size = world.ok("log")["bytes"] / MIB
    cap = Target("≤ 64 MiB", size <= 64)
    rows = [(f"the journal after 1 GB on {world.host}", f"{size:.1f} MiB", cap)]
    for (who, process), first, last in zip(
        {"the writer": writer, "the host": server}.items(), *sizes, strict=True
    ):
        target = Target(f"≤ {NOISE} × that after 100 MB ({first:.1f} MB)", last <= NOISE * first)
        rows.append((f"memory of {who} after 1 GB on {world.host}", f"{last:.1f} MB", target))
        # Output that piles up and is worked off again shows only in the peak.
        peak = load.peak_megabytes(process.pid)
        target = Target(f"< {COMMAND_MB} MB", peak < COMMAND_MB)
        rows.append((f"peak memory of {who} on {world.host}", f"{peak:.1f} MB", target))
    report.facts(rows)


def idle(world):
    for number in range(IDLE_SESSIONS):
        world.ok("run", shell(world, f"s{number}"), "ls -l /")
    writers = world.writers()
    require(len(writers) == IDLE_SESSIONS, f"{len(writers)} writers")

    def wakings():
        return sum(sum(writer.num_ctx_switches()) for writer in writers)

    time.sleep(1)
    before = wakings()
    time.sleep(IDLE_FOR)
    woken = wakings() - before
    what = f"{IDLE_SESSIONS} idle writers on {world.host}"
    rows = [(f"{what}: wakings in {IDLE_FOR} s", str(woken), Target("none", not woken))]
    if psutil.LINUX:
        most = max(writer.memory_full_info().pss for writer in writers) / MB
        rows.append((f"{what}: largest PSS", f"{most:.1f} MB", Target("< 6 MB", most < 6)))
    report.facts(rows)


def reading(bench):
    world, cursors, cases = bench.world(), {}, {}
    for size, megabytes in (("1 MiB", MIB / MB), ("64 MiB", 70)):
        name = shell(world, size.replace(" ", ""))
        printing(world, name, f"cat {write_log(world, megabytes)}")
        cursors[size] = world.ok("log", name)["cursor"]
        world.ok("run", name, "echo news")
        log = partial(timed, world, "surrogate", "log", name)
        cases[f"`log -n 100` on {size}"] = partial(log, "-n", "100", shows="news")
        cases[f"`log --since` on {size}"] = partial(log, "--since", cursors[size], shows="news")
    for kind, pattern in SEARCHES.items():
        cases[f"`log --grep` on 64 MiB: {kind}"] = partial(log, "--grep", pattern, shows="=MAIN")
    figures = bench.measure(cases)
    targets = {name: [times_f(figures[name], 5)] for name in cases if "--grep" in name}
    for name in (name for name in cases if name.endswith("64 MiB")):
        small = figures[name.replace("64 MiB", "1 MiB")]
        targets[name] = [no_slower(figures[name], small, "1 MiB", NOISE)]
    report.timings(figures, targets)
