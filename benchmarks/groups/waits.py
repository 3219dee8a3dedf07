"""How soon a wait returns, what a long one costs, and the last reply of a long transcript."""

import random
from functools import partial

from support.world import SHELLS

from benchmarks import load, report
from benchmarks.bench import F
from benchmarks.sample import MB, Sample, require, timed, token
from benchmarks.targets import NOISE, no_bigger, no_slower, within

LONG = load.START_UP + load.WINDOW + 2  # seconds that a long wait lasts
TRANSCRIPT_MB = 100


def run(bench):
    worlds = [bench.world(host) for host in bench.hosts]
    for world in worlds:
        world.ok("new", "--name", "shell", "--", *SHELLS["bash"])
    delays(bench, worlds)
    long_waits(worlds)
    last_reply(bench)


def start(world, command):
    """Leave a command running."""
    done = world.surrogate("run", "shell", command, "-t", "10ms")
    require(done.code == 124, done)


def delays(bench, worlds):
    chance = random.Random(0)
    # The wait has to be up before the command ends, however slow this machine is.
    least = max(0.5, 4 * min(bench.empty_command().seconds for _ in range(3)))

    def delay(world):
        # A varied length keeps the end from always falling at the same point between two looks.
        start(world, f"sleep {least + chance.uniform(0, 0.25):.3f}; echo $EPOCHREALTIME")
        sample = timed(world, "surrogate", "--json", "wait", "shell")
        require(sample.json["exit_code"] == 0 and sample.json["output"], f"needs bash 5: {sample}")
        return Sample(sample.ended - float(sample.json["output"]), sample.megabytes)

    figures = bench.measure({f"delay of `wait` on {w.host}": partial(delay, w) for w in worlds})
    targets = {name: [within(figure, 0.05)] for name, figure in figures.items() if name != F}
    report.note(
        f"From the end of a command of {least:.2f} to {least + 0.25:.2f} s, "
        "by the shell's own clock, until the process of `wait` has exited."
    )
    report.timings(figures, targets)


def long_waits(worlds):
    figures = {}
    for world in worlds:
        meter, word = load.Meter(world), token()
        start(world, f"sleep {LONG}; echo {word}")
        figures[f"long wait for a command on {world.host}"] = waiting(world, meter, word, "shell")
        word = token()
        world.ok("type", "shell", f"sleep {LONG}; echo {word[:3]}''{word[3:]}")
        figures[f"long wait for a pattern on {world.host}"] = waiting(
            world, meter, word, "shell", word
        )
        world.agent()
        meter, word = load.Meter(world), token()
        world.ok("type", "agent", f"MOCK:SLOW={LONG} MOCK:SAY={word}")
        figures[f"long wait for a turn on {world.host}"] = waiting(world, meter, word, "agent")
    report.note(load.METHOD)
    report.loads(figures, {name: [figure.under(0.01)] for name, figure in figures.items()})


def waiting(world, meter, word, *arguments):
    process = world.spawn("surrogate", "wait", *arguments, "-t", str(3 * LONG))
    figure = meter.read(process.pid)
    out, _ = process.communicate()
    require(process.returncode == 0 and word in out, f"wait {arguments} printed {out!r}")
    return figure


def last_reply(bench):
    large = f"{TRANSCRIPT_MB} MB"
    agents = {"small": replied(bench, 0), large: replied(bench, TRANSCRIPT_MB)}
    commands = {
        "`wait`": ("wait", "agent"),
        "`read --conversation`": ("read", "agent", "--conversation", "-n", "1"),
    }

    def reply(world, word, arguments):
        sample = timed(world, "surrogate", "--json", *arguments, shows=word)
        require(sample.json["source"] == "transcript", sample)
        return sample

    figures = bench.measure(
        {
            f"last reply by {what}: {size} transcript": partial(reply, *agent, arguments)
            for what, arguments in commands.items()
            for size, agent in agents.items()
        }
    )
    targets = {}
    for what in commands:
        figure = figures[name := f"last reply by {what}: {large} transcript"]
        small = figures[f"last reply by {what}: small transcript"]
        targets[name] = [
            no_slower(figure, small, "small", NOISE),
            no_bigger(figure, small, "small"),
        ]
    report.timings(figures, targets)


def replied(bench, megabytes):
    """A world whose agent said a word after this much earlier conversation, and the word."""
    world, word = bench.world(), token()
    world.agent()
    world.ok("type", "--wait", "agent", "an earlier question")
    (transcript,) = world.home.glob(".claude/projects/*/*.jsonl")
    turn = transcript.read_bytes()
    with transcript.open("ab") as file:
        while file.tell() < megabytes * MB:
            file.write(turn)
    world.ok("type", "--wait", "agent", f"MOCK:SAY={word}")
    return world, word
