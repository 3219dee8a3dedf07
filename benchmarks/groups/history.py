"""`report` as the transcripts grow, and everyday calls beside thousands of ended sessions."""

import os
import shutil
import time
from functools import partial
from pathlib import Path

from support.world import SHELLS, eventually

from benchmarks import report
from benchmarks.drivers import Surrogate
from benchmarks.sample import MB, require, timed, token
from benchmarks.targets import memory, no_bigger, no_slower, times_f
from benchmarks.transcript import Transcript

SESSIONS, MEGABYTES = 20, (10, 100)
ENDED = 3000


def run(bench):
    reports(bench)
    bench.close_worlds()
    beside_ended(bench)


def reports(bench):
    report.note(f"{SESSIONS} idle stand-ins, whose transcripts all lie in the report's period.")
    small, large = (f"report: {SESSIONS} sessions of {size} MB" for size in MEGABYTES)
    cases = [report_case(bench.world(), size) for size in MEGABYTES]
    figures = bench.measure(dict(zip((small, large), cases, strict=True)), most_rounds=5)
    less, more = figures[small], figures[large]
    targets = {
        small: [times_f(less, 15), memory(less, 150)],
        large: [no_slower(more, less, "at 10 MB", 10), no_bigger(more, less, "at 10 MB")],
    }
    report.timings(figures, targets)


def report_case(world, megabytes):
    for number in range(SESSIONS):
        world.new_agent(f"w{number}")
        world.ok("type", "--wait", f"w{number}", "hello")
    added = world.path / "added.jsonl"
    night = Transcript(added, megabytes * MB, began=time.time())
    for path in world.home.glob(".claude/projects/*/*.jsonl"):
        with added.open("rb") as source, path.open("ab") as transcript:
            shutil.copyfileobj(source, transcript)
    os.sync()  # Writing these back must not run beside the samples.

    def sample():
        taken = timed(world, "surrogate", "--json", "report")
        parts = taken.json["sessions"]
        require(
            [part["turns"]["answered"] for part in parts] == [night.turns + 1] * SESSIONS, parts
        )
        require(all(part["tokens"]["output"] >= night.output_tokens for part in parts), parts)
        return taken

    return sample


def beside_ended(bench):
    report.note("Each ended session was lost and never pruned, so all of its files are there.")
    cases = {}
    for count in (0, ENDED):
        world = bench.world()
        if count:
            lose_sessions(world, count)
        driver = Surrogate(world, world.shell())
        cases[f"who, with {count:,} ended"] = partial(
            timed, world, "surrogate", "who", shows="shell"
        )
        cases[f"type, with {count:,} ended"] = driver.type
        cases[f"new, with {count:,} ended"] = partial(new, world)
    figures, names = bench.measure(cases), [*cases]
    pairs = zip(names[:3], names[3:], strict=True)
    targets = {many: [no_slower(figures[many], figures[none], "none", 1.2)] for none, many in pairs}
    report.timings(figures, targets)


def new(world):
    name = token()
    sample = timed(world, "surrogate", "new", "--name", name, "--", *SHELLS["bash"])
    world.ok("prune-sessions", name)
    return sample


def lose_sessions(world, count):
    """Lose one session, and copy each of its files under other keys."""
    world.ok("new", "--name", "lost", "--", *SHELLS["bash"])
    world.ok("run", "lost", "true")
    key = world.journal_of("lost").name
    world.tmux("kill-server")
    eventually(lambda: world.ok("who", "--lost")["count"] == 1 and not world.writers())
    eventually(lambda: world.ok("list") and not [*world.state.glob("unredacted/*")])
    files = [path for path in world.state.rglob("*") if key in str(path) and path.is_file()]
    for number in range(1, count):
        other = key.replace("-", f"-{number}", 1)
        for path in files:
            copy = Path(str(path).replace(key, other))
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(path.read_bytes().replace(key.encode(), other.encode()))
    require(f"{count}" in world.surrogate("who").err.replace(",", ""), "they do not count as lost")
    os.sync()
