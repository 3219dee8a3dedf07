"""One soak from start to end."""

import json
import shutil
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import asdict

from support.world import World

from soak import leftovers, programs
from soak.dialogs import Pressure
from soak.disk import Disk
from soak.faults import KINDS, Faults
from soak.forks import Forks
from soak.judge import Judge
from soak.messages import WAYS, planned
from soak.report import Report
from soak.roles import ROLES
from soak.senders import SENDERS, Senders
from soak.standing import Standing
from soak.targets import Targets
from soak.violations import Violation

SECONDS_A_MESSAGE, SPARE_SECONDS = 2, 120
FAULT_EVERY = 8


def soak(
    tools,
    messages,
    seed,
    zmx="0.7.0",
    seconds=None,
    fault_every=FAULT_EVERY,
    keep=None,
    roles=ROLES,
    kinds=KINDS,
    last_look=True,
):
    seconds = seconds or SPARE_SECONDS + SECONDS_A_MESSAGE * messages
    began = time.monotonic()
    with ExitStack() as stack:
        world = stack.enter_context(closing(World(tools, zmx=zmx)))
        disk = stack.enter_context(closing(Disk(world, messages)))
        programs.install(world)
        targets = Targets(world, roles)
        faults = Faults(world, targets, disk, seed, fault_every, kinds)
        forks = {way: Forks(world, last_look, way == "client") for way in ("cli", "client")}
        with Standing(world, messages) as standing:
            senders = Senders(world, targets, disk, faults, forks, standing)
            try:
                ways = WAYS if last_look else ("cli",)
                tried = senders.send_all(planned(messages, seed, roles, ways), seconds)
            finally:
                faults.finish()
        left = [*leftovers.found(world, targets, senders), *standing.growth()]
        chores, received = senders.janitor.chores, targets.received()
        judge = Judge(tried, received, disk.records(), chores, disk.times_full)
        if keep:
            _keep(keep, world, targets, tried, chores, faults)
    heading = (
        f"{len(tried)} of {messages} messages, {SENDERS} senders, {len(roles)} targets, "
        f"seed {seed}, {time.monotonic() - began:.0f} s\n"
        f"zmx: {zmx if '/' in zmx else f'the stand-in for {zmx}'}; full disk: {disk.method}"
    )
    early_exits = Counter({"early exit": sum(target.early_exits for target in received)})
    pressure = _pressure(roles, received, tried)
    return Report(
        heading,
        Counter(message.outcome for message in tried),
        Counter(f"{chore.arguments[0]} ({chore.error or 'done'})" for chore in chores),
        Counter(targets.live[m.name].role for m in tried if judge.whole[m.number]),
        Counter(message.way for message in tried if judge.whole[message.number]),
        standing.megabytes,
        faults.counts() + early_exits,
        judge.died_unread,
        pressure,
        judge.violations + left + _unproven(pressure),
    )


def _pressure(roles, received, messages):
    pressure, hosts = Pressure(), {role.name: role.host for role in roles}
    for target in received:
        calls = [message for message in messages if message.name == target.name]
        pressure.count_dialogs(hosts[target.name], target.dialogs, calls)
        if target.joins is not None:
            pressure.count_joins(hosts[target.name], target.joins)
    for message in messages:
        pressure.count_wait(hosts[message.name], message.result or {})
    return pressure


def _unproven(pressure):
    """A soak in which no message met the interlock says nothing about it."""
    if pressure.joined and not pressure.joined.total():
        return [Violation("unproven", "no message joined a turn under a claim")]
    return []


def _keep(folder, world, targets, messages, chores, faults):
    folder.mkdir(parents=True, exist_ok=True)
    files = [target.file for target in (*targets.past, *targets.live.values())]
    for file in (*files, *world.log.parent.glob("audit.jsonl*")):
        shutil.copy(file, folder)
    tables = {"messages": map(asdict, messages), "chores": map(asdict, chores)}
    for name, rows in {**tables, "faults": faults.done}.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
