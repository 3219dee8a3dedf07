"""Messages to another machine, over a link that is cut at random moments."""

import contextlib
import json
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from support.machine import Machine
from support.world import World, eventually

from soak.forks import Forks
from soak.judge import Violation
from soak.linked.cuts import Cuts
from soak.linked.verdict import Call, judge
from soak.report import listed, violations_listed

PATIENCE = 120  # A call that takes more seconds than this counts as crashed.
# Each session has one sender, so that a reply can only be that of the last message.
OPTIONS = {
    "tmux-agent": [(), ("--wait",), ("--key",)],
    "zmx-agent": [(), ("--wait",), ("--key",)],
    "recorder": [(), ("--key",)],
    "shell": [()],
}


@dataclass
class Report:
    heading: str
    outcomes: Counter
    faults: Counter
    violations: list

    def __str__(self):
        lines = [self.heading, f"outcomes: {listed(self.outcomes)}"]
        lines.append(f"faults: {listed(self.faults)}")
        return "\n".join(lines + violations_listed(self.violations))


def soak(tools, messages, seed, zmx="0.7.0"):
    began, chance = time.monotonic(), random.Random(seed)
    names = chance.choices([*OPTIONS], k=messages)
    calls = [
        Call(number, name, chance.choice(OPTIONS[name]), round(2 * 40 ** chance.random()))
        for number, name in enumerate(names)
    ]
    with ExitStack() as held:
        near, far = (held.enter_context(closing(World(tools, zmx=each))) for each in (None, zmx))
        machine = Machine(far, "build", cuttable=True)
        held.callback(machine.stop)
        machine.introduce_to(near)
        received, forks = _targets(far), held.enter_context(closing(Forks(near, True)))
        with closing(Cuts(machine, seed)) as cuts, ThreadPoolExecutor(len(OPTIONS)) as pool:
            by_session = ([call for call in calls if call.name == name] for name in OPTIONS)
            list(pool.map(partial(_send_each, forks, far, cuts), by_session))
        left = [*_leftovers(near, machine)]
        violations = judge(calls, received(), near.records(), far.records()) + left
        asked_again = sum(_was_asked_again(file) for file in far.state.glob("calls/*.jsonl"))
    seconds = time.monotonic() - began
    heading = f"{messages} messages to another machine, seed {seed}, {seconds:.0f} s"
    faults = cuts.counts + Counter({"asked again": asked_again})
    return Report(heading, Counter(map(_outcome, calls)), faults, violations)


def _targets(far):
    """This gives a function that tells what each has received."""
    agents = {
        f"{host}-agent": far.agent(f"{host}-agent", "--evidence", host=host)
        for host in ("tmux", "zmx")
    }
    recorder, ran = far.recorder("recorder", "echo"), far.home / "ran"
    far.shell()
    ran.touch()

    def received():
        found = {name: (each.received().decode(), each.messages()) for name, each in agents.items()}
        streams = {"recorder": recorder.received().decode(), "shell": ran.read_text()}
        return found | {name: (stream, stream.splitlines()) for name, stream in streams.items()}

    return received


def _send_each(forks, far, cuts, calls):
    for call in calls:
        cuts.is_up.wait()  # Otherwise an outage would use up the messages.
        options = [*call.options, *[call.tag] * ("--key" in call.options)]
        words = ["type", *options, f"{call.name}@build", call.text]
        if call.name == "shell":
            words = ["run", "shell@build", f"echo {call.text} | tee -a ran"]
        sender = forks.start(["--json", *words], {"SURROGATE_WORK_ID": call.tag}, None)
        call.status, out, _ = sender.ending(PATIENCE)
        call.result = json.loads(out) if out.endswith("\n") else {}
        if not call.result.get("ok"):
            _tidy(far, call.name)


def _tidy(far, name):
    """A far end that was killed may have left its text, and a turn may still go on."""
    if name.endswith("agent"):
        far.surrogate("wait", name)
        far.surrogate("clear", name)
    else:
        far.ok("send", name, "Enter")


def _outcome(call):
    code = call.result.get("error", {}).get("code")
    return call.delivery + (f" ({code})" if code and code != call.delivery else "")


def _was_asked_again(file):
    return any(int(number) > 1 for number in re.findall(r'"request":(\d+)', file.read_text()))


def _leftovers(near, machine):
    with contextlib.suppress(AssertionError):
        eventually(lambda: not machine.far_ends())
    for left in machine.far_ends():
        yield Violation("left over", str(left))
    for world in (near, machine.world):
        if world.surrogate("audit", "verify").code:
            yield Violation("log", "it does not verify")
