"""From what a caller wrote to a machine."""

from collections.abc import Sequence

from surrogate import hosts
from surrogate.hosts import naming
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import machines_file
from surrogate.store.machines_file import ALL, Machine, Machines

Placed = tuple[Machine | None, str]  # With no machine, the name is one on this machine.
Groups = dict[Machine | None, list[str]]


def sessions_here(settings: Settings) -> list[Session]:
    """A machine that only calls others needs no host."""
    try:
        return hosts.sessions(settings)
    except Error as failure:
        if failure.code != "no-host":
            raise
        return []


def placed(settings: Settings, name: str, here: Sequence[Session]) -> Placed:
    """A session here that really has such a name wins."""
    own, _, suffix = name.rpartition("@")
    if not own or naming.fitting(name, here):
        return None, name
    machines = machines_file.load(settings)
    if suffix not in (machines.own, *machines.others):
        return None, name
    if silence := naming.why_silent(name, here):
        message = f"{silence}, so {name!r} may be a session on this machine"
        raise Failed("unresponsive", message, [command("doctor")])
    return machines.others.get(suffix), own


def grouped(settings: Settings, names: Sequence[str], here: Sequence[Session]) -> Groups:
    groups: Groups = {}
    for machine, name in (placed(settings, name, here) for name in names):
        groups.setdefault(machine, []).append(name)
    return groups


def chosen(settings: Settings, names: Sequence[str]) -> tuple[Machines, list[Machine | None]]:
    """For `--machine`. None stands for this machine, and comes first."""
    machines = machines_file.load(settings)
    if unknown := [name for name in names if name not in (ALL, machines.own, *machines.others)]:
        known = ", ".join([machines.own, *machines.others])
        message = f"{machines_file.path(settings)} has no machine {unknown[0][:60]!r}, only {known}"
        raise Failed("no-machine", message, [command("machines")])
    wanted = [machines.own, *machines.others] if ALL in names else dict.fromkeys(names)
    found = [machines.others.get(name) for name in wanted]
    return machines, sorted(found, key=lambda machine: machine is not None)


def only(settings: Settings, name: str) -> Machine | None:
    if name == ALL:
        raise BadInput("name one machine for this")
    return chosen(settings, [name])[1][0]
