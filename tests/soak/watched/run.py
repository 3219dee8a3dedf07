"""A lead gives tasks to fake workers, while the watcher is killed. Each outcome is told once."""

import contextlib
import random
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import psutil
from support.team import say, told
from support.world import World, eventually

from soak.report import listed, violations_listed
from soak.violations import Violation

WORKERS = {"w1": "tmux", "w2": "tmux", "w3": "zmx"}
OUTCOMES = {"finishes": 4, "fails": 2, "asks": 3}
TOLD_WITHIN = 90  # seconds
GLANCE = 0.005


@dataclass
class Report:
    heading: str
    things: Counter
    faults: Counter
    violations: list

    def __str__(self):
        lines = [self.heading, f"things: {listed(self.things)}", f"faults: {listed(self.faults)}"]
        return "\n".join(lines + violations_listed(self.violations))


def soak(tools, tasks, seed, zmx="0.7.0"):
    began = time.monotonic()
    with closing(World(tools, zmx=zmx)) as world:
        team = _Team(world, random.Random(seed))
        with closing(_Killer(world, random.Random(f"{seed} kills"))) as killer:
            for number in range(tasks):
                team.give_task(number)
            team.end()
            team.await_news(team.expected)
        violations = [*_leftovers(world), *judge(team.expected, told(team.lead))]
    heading = f"{tasks} tasks of watched workers, seed {seed}, {time.monotonic() - began:.0f} s"
    return Report(heading, team.counts, killer.counts, violations)


def judge(expected, messages):
    """A violation for each of these texts that the messages do not have exactly once."""
    for words in expected:
        if (count := " ".join(messages).count(words)) != 1:
            yield Violation("told twice" if count else "never told", words)


class _Team:
    def __init__(self, world, chance):
        self._world, self._chance = world, chance
        self.lead = world.agent("lead", "--reacts", say("noted"))
        self.expected, self.counts = [], Counter()
        self._workers, self._dialogs = {}, {}  # The second has each one's open dialog.
        for name, host in WORKERS.items():
            script, self._workers[name] = world.launcher(name)
            world.ok("new", "--name", name, "--host", host, "--owner", "lead", "--", script)

    def give_task(self, number):
        name = self._chance.choice([*WORKERS])
        [outcome] = self._chance.choices([*OUTCOMES], [*OUTCOMES.values()])
        command = f"make part-{number}-of-it"
        steering = {"fails": "MOCK:FAIL=400", "asks": f"MOCK:ASK={command.encode().hex()}"}
        words = f"MOCK:SLOW={self._chance.uniform(0, 1.5):.2f} {steering.get(outcome, '')}"
        self._approve(name)
        sent = self.lead.call("type", "--queue", "--follow-up", name, f"{words} {say('done')}")
        self.counts[outcome] += 1
        how = "failed" if outcome == "fails" else "finished"
        self.expected.append(f"{name} has {how} the task id={sent['id']}")
        if outcome == "asks":
            self._dialogs[name] = command
            self.expected.append(command)

    def end(self):
        for name in WORKERS:
            self._approve(name)
        for name, worker in self._workers.items():
            self._world.surrogate("wait", name)
            psutil.Process(worker.pid).kill()
            self.counts["ends"] += 1
            self.expected.append(f"{name} has ended")

    def await_news(self, expected):
        def is_all_told():
            return all(words in " ".join(told(self.lead)) for words in expected)

        with contextlib.suppress(AssertionError):
            eventually(is_all_told, TOLD_WITHIN)

    def _approve(self, name):
        """Answer the worker's dialog, but only once it is told, since then it would be over."""
        if command := self._dialogs.pop(name, None):
            self.await_news([command])
            dialog = self._world.ok("read", name)["dialog"]["id"]
            self._world.ok("answer", name, "yes", "--dialog", dialog)


class _Killer:
    """Half of its kills strike just as the watcher has written an inbox or queued a message."""

    def __init__(self, world, chance):
        self._world, self._chance, self.counts = world, chance, Counter()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()

    def _run(self):
        while not self._stop.wait(self._chance.uniform(0.5, 3)):
            watchers, is_aimed = self._world.watchers(), self._chance.random() < 0.5
            before, until = self._written(), time.monotonic() + 3
            while is_aimed and self._written() == before and time.monotonic() < until:
                time.sleep(GLANCE)
            for watcher in watchers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    watcher.kill()
                    self.counts["kill watcher as it writes" if is_aimed else "kill watcher"] += 1
            self._stop.wait(self._chance.uniform(0, 2))
            self._world.surrogate("list")

    def _written(self):
        folders = (self._world.state / name for name in ("reports", "queue"))
        return [folder.exists() and folder.stat().st_mtime_ns for folder in folders]


def _leftovers(world):
    """Let the watcher and the couriers end, after which nothing more can be told."""
    with contextlib.suppress(AssertionError):
        eventually(lambda: not (world.watchers() or world.couriers()), TOLD_WITHIN)
    for process in (*world.watchers(), *world.couriers()):
        yield Violation("left over", str(process))
    for note in world.ok("queue")["undelivered"]:
        yield Violation("undelivered", note["message"])
    if world.surrogate("audit", "verify").code:
        yield Violation("log", "it does not verify")
