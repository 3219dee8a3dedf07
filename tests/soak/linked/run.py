"""Messages to another machine, over a link that is cut at random moments."""

import contextlib
import itertools
import json
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from support.machine import Machine
from support.world import World, eventually

from soak import dialogs
from soak.decliner import Decliner
from soak.dialogs import AGENTS
from soak.forks import Forks
from soak.linked.cuts import Cuts
from soak.linked.verdict import Call, judge
from soak.report import listed, violations_listed
from soak.violations import Violation, undrained_queues

TIMEOUT = 120  # A call that takes more seconds than this counts as crashed.
STEERED = 0.7  # of the messages to agents; a high share, since calls are slow and many are cut
DECLINE_INTERVAL = 0.3  # seconds between two looks for a dialog, at one agent after another
# Each session has one sender, so that a reply can only be that of the last message.
OPTIONS = {
    **{name: [(), ("--wait",), ("--key",)] for name in AGENTS},
    "recorder": [(), ("--key",)],
    "shell": [()],
}


@dataclass
class Report:
    heading: str
    outcomes: Counter
    faults: Counter
    pressure: dialogs.Pressure
    violations: list

    def __str__(self):
        lines = [self.heading, f"outcomes: {listed(self.outcomes)}"]
        lines.append(f"faults: {listed(self.faults)}")
        lines.append(str(self.pressure))
        return "\n".join(lines + violations_listed(self.violations))


def soak(tools, messages, seed, zmx="0.7.0"):
    began, chance = time.monotonic(), random.Random(seed)
    calls = [_call(number, chance) for number in range(messages)]
    with ExitStack() as held:
        near, far = (held.enter_context(closing(World(tools, zmx=each))) for each in (None, zmx))
        machine = Machine(far, "build", cuttable=True)
        held.callback(machine.stop)
        machine.introduce_to(near)
        agents, forks = _agents(far), held.enter_context(closing(Forks(near, True)))
        received, far_forks = _targets(far, agents), held.enter_context(closing(Forks(far, True)))
        decliner = Decliner(far_forks.call)
        with (
            _declining(decliner),
            closing(Cuts(machine, seed)) as cuts,
            ThreadPoolExecutor(len(OPTIONS)) as pool,
        ):
            by_session = ([call for call in calls if call.name == name] for name in OPTIONS)
            list(pool.map(partial(_send_each, forks, far, cuts), by_session))
        left = [*_leftovers(near, machine, decliner), *decliner.unmeant(agents)]
        pressure = _pressure(agents, calls)
        violations = judge(calls, received(), near.records(), far.records()) + left
        asked_again = sum(_was_asked_again(file) for file in far.state.glob("calls/*.jsonl"))
    seconds = time.monotonic() - began
    heading = f"{messages} messages to another machine, seed {seed}, {seconds:.0f} s"
    faults = cuts.counts + Counter({"asked again": asked_again})
    return Report(heading, Counter(map(_outcome, calls)), faults, pressure, violations)


def _call(number, chance):
    name = chance.choice([*OPTIONS])
    options, size = chance.choice(OPTIONS[name]), round(2 * 40 ** chance.random())
    steer = dialogs.steer(chance, STEERED) if name in AGENTS else ""
    return Call(number, name, options, size, steer)


def _agents(far):
    return {
        name: far.agent(name, *flags, program=program, host=host)
        for name, (host, program, flags) in AGENTS.items()
    }


def _targets(far, agents):
    """Start the other targets, and give a function that tells what each session has received."""
    recorder, ran = far.recorder("recorder", "echo"), far.home / "ran"
    far.shell()
    ran.touch()

    def received():
        found = {name: (each.received().decode(), each.messages()) for name, each in agents.items()}
        streams = {"recorder": recorder.received().decode(), "shell": ran.read_text()}
        return found | {name: (stream, stream.splitlines()) for name, stream in streams.items()}

    return received


@contextlib.contextmanager
def _declining(decliner):
    """Keep declining the agents' dialogs, on their own machine."""
    stop = threading.Event()

    def repeat():
        for name in itertools.cycle(AGENTS):
            if stop.wait(DECLINE_INTERVAL):
                return
            decliner.clear_way(name)

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        job.result()


def _pressure(agents, calls):
    pressure = dialogs.Pressure()
    for name, (host, _, _) in AGENTS.items():
        its = [call for call in calls if call.name == name]
        pressure.count_dialogs(host, agents[name].events("dialog"), its)
        for call in its:
            pressure.count_wait(host, call.result)
    return pressure


def _send_each(forks, far, cuts, calls):
    for call in calls:
        cuts.is_up.wait()  # Otherwise an outage would use up the messages.
        options = [*call.options, *[call.tag] * ("--key" in call.options)]
        words = ["type", *options, f"{call.name}@build", call.text]
        if call.name == "shell":
            words = ["run", "shell@build", f"echo {call.text} | tee -a ran"]
        call.started = time.time()
        sender = forks.start(["--json", *words], {"SURROGATE_WORK_ID": call.tag}, None)
        call.status, out, _ = sender.ending(TIMEOUT)
        call.ended = time.time()
        call.result = json.loads(out) if out.endswith("\n") else {}
        if not call.result.get("ok"):
            _tidy(far, call.name)


def _tidy(far, name):
    """A far end that was killed may have left its text, and a turn may still go on."""
    if name in AGENTS:
        far.surrogate("wait", name)
        far.surrogate("clear", name)
    else:
        far.ok("send", name, "Enter")


def _outcome(call):
    code = call.result.get("error", {}).get("code")
    return call.delivery + (f" ({code})" if code and code != call.delivery else "")


def _was_asked_again(file):
    return any(int(number) > 1 for number in re.findall(r'"request":(\d+)', file.read_text()))


def _leftovers(near, machine, decliner):
    with contextlib.suppress(AssertionError):
        eventually(lambda: not machine.far_ends())
    for left in machine.far_ends():
        yield Violation("left over", str(left))
    yield from undrained_queues(machine.world, decliner.clear_way)
    for world in (near, machine.world):
        if world.surrogate("audit", "verify").code:
            yield Violation("log", "it does not verify")
