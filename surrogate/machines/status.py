"""`machines`: whether each one answers, and how fast."""

import time
from functools import partial

from surrogate import __version__
from surrogate.machines import side_by_side
from surrogate.machines.link import Link
from surrogate.machines.trip import LISTING_TIMEOUT
from surrogate.machines.troubles import Unreachable
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.results import Problem
from surrogate.model.results.machine import MachineList, MachineRow
from surrogate.store import machines_file
from surrogate.store.machines_file import Machine


def listing(context: Context) -> MachineList:
    machines = machines_file.load(context.settings)
    jobs = {machine: partial(_greeted, machine) for machine in machines.others.values()}
    found = side_by_side.each(context, jobs).items()
    rows = [_failed(machine, end) if isinstance(end, Error) else end for machine, end in found]
    next_commands = [command("doctor")] * any(row.error for row in rows)
    return MachineList(
        name=machines.own, version=__version__, count=len(rows), machines=rows, next=next_commands
    )


def _greeted(machine: Machine, context: Context) -> MachineRow:
    began = time.monotonic()
    with Link(context.settings, machine, LISTING_TIMEOUT) as link:
        link.greet()
    return _row(machine)._replace(
        version=link.hello["version"],
        round_trip_ms=round((time.monotonic() - began) * 1000),
        restricted=link.hello["restricted"],
    )


def _failed(machine: Machine, error: Error) -> MachineRow:
    cause, fix = (error.cause, error.fix) if isinstance(error, Unreachable) else (str(error), None)
    return _row(machine)._replace(error=Problem(code=error.code, message=cause), fix=fix)


def _row(machine: Machine) -> MachineRow:
    unknown = dict.fromkeys(("version", "round_trip_ms", "restricted", "error", "fix"))
    return MachineRow(name=machine.name, ssh=machine.destination, **unknown)
