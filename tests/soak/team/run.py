"""Queued and keyed messages to fake agents, while senders and couriers are killed."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from support.world import World

from soak import dialogs
from soak.decliner import Decliner
from soak.dialogs import AGENTS
from soak.forks import Forks
from soak.report import listed, violations_listed
from soak.team.upsets import Upsets
from soak.team.verdict import Note, judge
from soak.violations import Violation, undrained_queues

SENDERS = 4
# An agent that takes one message a turn gets fewer, or its queue would always be full.
SHARES = {"claude": 4, dialogs.MODAL_PROGRAM: 1}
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
    pressure: dialogs.Pressure
    violations: list

    def __str__(self):
        lines = [self.heading, f"endings: {listed(self.endings)}", f"faults: {listed(self.faults)}"]
        lines.append(str(self.pressure))
        return "\n".join(lines + violations_listed(self.violations))


def soak(tools, messages, seed, zmx="0.7.0"):
    began, chance = time.monotonic(), random.Random(seed)
    with closing(World(tools, zmx=zmx)) as world, closing(Forks(world, True)) as forks:
        agents = _agents(world)
        notes = [_note(number, chance) for number in range(messages)]
        senders = _Senders(forks, seed)
        decliner = Decliner(forks.call)
        upsets = Upsets(world, agents, forks.call, decliner.clear_way, seed)
        try:
            with ThreadPoolExecutor(SENDERS) as pool:
                list(pool.map(senders.send, notes))
        finally:
            upsets.finish()
        left = [*_leftovers(world, decliner), *decliner.unmeant(agents)]
        received = {n: (a.received().decode(), a.messages()) for n, a in agents.items()}
        endings, violations = judge(notes, received, world.records())
        pressure = _pressure(agents, notes)
    heading = f"{messages} queued and keyed messages, seed {seed}, {time.monotonic() - began:.0f} s"
    return Report(heading, endings, upsets.counts + senders.counts, pressure, violations + left)


def _agents(world):
    agents = {}
    for name, (host, program, flags) in AGENTS.items():
        script, agents[name] = world.launcher(name, program)
        world.ok("new", "--name", name, "--host", host, "--", script, *flags)
    return agents


def _note(number, chance):
    [options] = chance.choices([*OPTIONS], [*OPTIONS.values()])
    size = round(2 * 200 ** chance.random())
    [name] = chance.choices([*AGENTS], [SHARES[program] for _, program, _ in AGENTS.values()])
    return Note(number, name, options, size, dialogs.steer(chance))


def _pressure(agents, notes):
    pressure = dialogs.Pressure()
    for name, (host, _, _) in AGENTS.items():
        its = [note for note in notes if note.name == name]
        pressure.count_dialogs(host, agents[name].events("dialog"), its)
        for note in its:
            pressure.count_wait(host, next((r for r in note.results if not r.get("repeated")), {}))
    return pressure


class _Senders:
    def __init__(self, forks, seed):
        self._forks, self._seed, self.counts = forks, seed, Counter()

    def send(self, note):
        chance = random.Random(f"{self._seed} {note.tag}")
        words = ["--json", "type", "--key", note.tag, *note.options, note.name, note.text]

        def start():
            return self._forks.start(words, {"SURROGATE_WORK_ID": note.tag}, None)

        note.started = time.time()
        calls, fate = [start()], chance.random()
        if fate < KILLED:
            time.sleep(0.3 * chance.random() ** 2)
            self.counts["kill sender"] += calls[0].is_running()
            calls[0].kill()
        if fate < KILLED + RACED:
            calls.append(start())
            self.counts["race"] += fate >= KILLED
        note.results = [result for call in calls if (result := call.result())]
        note.ended = time.time()
        time.sleep(chance.uniform(0, 0.6))  # Without a gap, every queue would soon be full.


def _leftovers(world, decliner):
    yield from undrained_queues(world, decliner.clear_way)
    for left in world.state.glob("queue/*"):
        yield Violation("left over", str(left))
    if world.surrogate("audit", "verify").code:
        yield Violation("log", "it does not verify")
