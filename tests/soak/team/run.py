"""Queued and keyed messages to fake agents, while senders and couriers are killed."""

import contextlib
import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from support.world import World, eventually

from soak.forks import Forks
from soak.judge import Violation
from soak.report import listed, violations_listed
from soak.senders import PATIENCE
from soak.team.upsets import Upsets
from soak.team.verdict import Note, judge

SENDERS = 4
STUCK_AFTER = 30  # seconds in which no queue gets shorter
KILLED, RACED = 0.3, 0.15  # These shares of first calls are killed, or race with their repeat.
OPTIONS = {
    ("--queue",): 60,
    ("--queue", "--follow-up"): 10,
    ("--queue", "--expires", "700ms"): 15,
    (): 15,
}


@dataclass
class Report:
    heading: str
    endings: Counter
    faults: Counter
    approved: list  # Each has its session, and the age of its dialog in seconds.
    violations: list

    def __str__(self):
        lines = [self.heading, f"endings: {listed(self.endings)}", f"faults: {listed(self.faults)}"]
        lines.append(f"dialogs that a key approved: {len(self.approved)}")
        lines += [f"  in {name} at {age * 1000:.1f} ms" for name, age in self.approved]
        return "\n".join(lines + violations_listed(self.violations))


def soak(tools, messages, seed, zmx="0.7.0"):
    began, chance = time.monotonic(), random.Random(seed)
    with closing(World(tools, zmx=zmx)) as world, closing(Forks(world, True)) as forks:
        agents = _agents(world)
        options = chance.choices([*OPTIONS], [*OPTIONS.values()], k=messages)
        notes = [
            Note(number, chance.choice([*agents]), each, round(2 * 200 ** chance.random()))
            for number, each in enumerate(options)
        ]
        senders = _Senders(forks, seed)
        upsets = Upsets(world, agents, senders.call, seed)
        try:
            with ThreadPoolExecutor(SENDERS) as pool:
                list(pool.map(senders.send, notes))
        finally:
            upsets.finish()
        left = [*_leftovers(world, upsets, senders.call)]
        received = {n: (a.received().decode(), a.messages()) for n, a in agents.items()}
        endings, violations = judge(notes, received, world.records())
        approvals = ((n, each) for n, agent in agents.items() for each in agent.events("approve"))
        approved = [(name, each["answered"] - each["drawn"]) for name, each in approvals]
    heading = f"{messages} queued and keyed messages, seed {seed}, {time.monotonic() - began:.0f} s"
    return Report(heading, endings, upsets.counts + senders.counts, approved, violations + left)


def _agents(world):
    agents = {}
    for host in ("tmux", "zmx"):
        for flags in ((), ("--modal",)):
            name = f"{host}{len(flags)}"
            script, agents[name] = world.launcher(name)
            world.ok("new", "--name", name, "--host", host, "--", script, "--evidence", *flags)
    return agents


class _Senders:
    def __init__(self, forks, seed):
        self._forks, self._seed, self.counts = forks, seed, Counter()

    def call(self, *words):
        return self._result(self._forks.start(["--json", *words], {}, None))

    def send(self, note):
        chance = random.Random(f"{self._seed} {note.tag}")
        words = ["--json", "type", "--key", note.tag, *note.options, note.name, note.text]

        def start():
            return self._forks.start(words, {"SURROGATE_WORK_ID": note.tag}, None)

        calls, fate = [start()], chance.random()
        if fate < KILLED:
            time.sleep(0.3 * chance.random() ** 2)
            self.counts["kill sender"] += calls[0].is_running()
            calls[0].kill()
        if fate < KILLED + RACED:
            calls.append(start())
            self.counts["race"] += fate >= KILLED
        note.results = [*filter(None, map(self._result, calls))]
        time.sleep(chance.uniform(0, 0.6))  # Without a gap, every queue would soon be full.

    @staticmethod
    def _result(sender):
        _, out, _ = sender.ending(PATIENCE)
        return json.loads(out) if out.endswith("\n") else None


def _leftovers(world, upsets, call):
    def count():
        for name in upsets.agents:
            upsets.clear_way(name)
        return call("queue")["count"]

    with contextlib.suppress(AssertionError):
        while waiting := count():
            eventually(lambda: count() < waiting, STUCK_AFTER)
        eventually(lambda: not world.couriers())
    for first in (each for each in call("queue")["messages"] if each["waits_for"] != "earlier"):
        shown = call("read", "-n", "6", first["session"])["text"]
        yield Violation("stuck", f"{first['session']}: {first['reason']}: {shown!r}")
    for left in (*world.couriers(), *world.state.glob("queue/*")):
        yield Violation("left over", str(left))
    if not call("audit", "verify")["ok"]:
        yield Violation("log", "it does not verify")
