"""A confirmed message to an agent, and reading one."""

import json
import os
from pathlib import Path

from support.rig import AGENTS, Rig
from support.world import eventually

from benchmarks import report
from benchmarks.bench import F
from benchmarks.sample import require, timed, token
from benchmarks.targets import memory, times_f

MESSAGE_TARGETS = {"claude": 2, "codex": 2, "pi": 2, "gemini": 3, "opencode": 3}


class Conversation:
    def __init__(self, world, name, heard):
        self.world, self.name, self.heard = world, name, heard
        self.last = None

    def message(self):
        self.last = token()
        text = f"please review my patch {self.last}"
        sample = timed(self.world, "surrogate", "--json", "type", "--message", self.name, text)
        require(sample.json["delivery"] == "confirmed", sample)
        self.world.ok("wait", self.name, "-t", "60")  # the next sample finds the agent idle
        eventually(lambda: any(text in heard for heard in self.heard()))
        return sample

    def read(self):
        # Enough lines for a whole screen, since some agents draw the conversation at its top.
        return timed(self.world, "surrogate", "read", self.name, "-n", "60", shows=self.last)


def run(bench):
    talks = {}
    for host in bench.hosts:
        agent = bench.world(host).agent()
        talks[f"fake agent on {host}"] = Conversation(agent.world, agent.name, agent.submitted)
    compare(bench, talks)
    if not bench.options.agents:
        return report.note("The real agents were left out; `--agents` adds them.")
    rig = bench.world(kind=Rig)

    def heard():
        return [text for request in rig.heard() for text in request]

    report.note(f"Real agents on tmux, with the mock model: {', '.join(versions())}.")
    compare(bench, {name: Conversation(rig, rig.real(name), heard) for name in AGENTS})


def compare(bench, talks):
    cases = {f"confirmed message: {name}": talk.message for name, talk in talks.items()}
    cases |= {f"read: {name}": talk.read for name, talk in talks.items()}
    figures = bench.measure(cases)
    targets = {
        name: [times_f(figure, most_f(name)), memory(figure)]
        for name, figure in figures.items()
        if name != F
    }
    report.timings(figures, targets)


def most_f(case):
    verb, _, target = case.partition(": ")
    return 1.7 if verb == "read" else MESSAGE_TARGETS.get(target, 4)


def versions():
    for name in AGENTS:
        copy = Path(os.environ["SURROGATE_TEST_AGENTS"], name)
        for package in json.loads((copy / "package.json").read_text())["dependencies"]:
            manifest = copy / "node_modules" / package / "package.json"
            yield f"{package} {json.loads(manifest.read_text())['version']}"
