"""`attach` to a session on another machine: ssh with a terminal, and `surrogate attach` there."""

import subprocess

from surrogate.identity import rights
from surrogate.machines import finding, ssh
from surrogate.machines.trip import Trip
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Failed, Refused, checked, command
from surrogate.model.results.session import Named
from surrogate.model.session import Session
from surrogate.oversight import attach as local
from surrogate.oversight import person


def attach(context: Context, name: str) -> Named:
    here = finding.sessions_here(context.settings)
    machine, name = finding.placed(context.settings, name, here)
    if machine is None:
        return local.attach(context, name)
    actor, written = rights.actor(context, here), f"{name}@{machine.name}"
    target = Session(context.settings, "", written, "", "")
    entry = person.entry(context, Action.ATTACH, target, actor)
    person.require(entry, actor, command("attach", written), command("handoff", written))
    # The name goes by stdin. Only the alias that comes back, which is plain, enters a command.
    trip = Trip(context, machine, "alias", {"session": name})
    named = checked(trip.result())
    assert isinstance(named, Named)
    if trip.hello["restricted"]:
        message = (
            f"the key for {machine.name} may only run surrogate's far end; log in with another"
        )
        raise Refused("needs-person", message, command("read", named.alias))
    argv = ssh.at_terminal(machine, "attach", "--", named.alias.rpartition("@")[0])
    if status := subprocess.call(argv, stdout=0, env=context.settings.environment):
        message = f"ssh could not attach to {named.alias} (status {status})"
        raise Failed("host", message, [command("read", named.alias)])
    return named
