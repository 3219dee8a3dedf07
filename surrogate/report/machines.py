"""Asks several machines for their reports at once, and joins them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from surrogate.model.caller import Context
from surrogate.model.errors import Error, checked
from surrogate.model.results.report import Report, SessionReport
from surrogate.remote import addressing, fan_out, ssh
from surrogate.remote.call import LISTING_TIMEOUT, RemoteCall
from surrogate.report import totals
from surrogate.store.machines_file import Machine

LIMIT = 60.0  # A machine that still beats gets so many seconds to read its transcripts.

_MISTAKES = ("not-found", "ambiguous", "usage")  # These are the caller's, on whichever machine.


def report(
    context: Context,
    names: Sequence[str],
    machines: Sequence[str],
    arguments: Mapping[str, Any],
    here: Callable[[Context, Sequence[str]], Report],
    verb: str = "report",
) -> Report:
    """The report of these machines, or of these sessions on theirs. `here` makes this machine's.

    A machine that fails costs a warning, as long as another one answers.
    """
    settings, own = context.settings, None
    if machines:
        config, chosen = addressing.chosen_machines(settings, machines)
        own, groups = config.own, {machine: list[str]() for machine in chosen}
    else:
        groups = addressing.group_by_machine(settings, names, addressing.sessions_here(settings))

    def ask(machine: Machine | None, context: Context) -> Report:
        if machine:
            return _report_of(context, machine, verb, {**arguments, "sessions": groups[machine]})
        found = here(context, groups[None])
        return found._replace(
            sessions=[fan_out.labelled(p, own) if own else p for p in found.sessions]
        )

    found = fan_out.each(context, {machine: partial(ask, machine) for machine in groups})
    reports = [each for each in found.values() if isinstance(each, Report)]
    failed = {machine: each for machine, each in found.items() if isinstance(each, Error)}
    errors = sorted(failed.values(), key=lambda error: error.code not in _MISTAKES)
    if errors and (errors[0].code in _MISTAKES or not reports):
        errors[0]._known = errors[0]._known._warned([each.message for each in errors[1:]])
        raise errors[0]
    unanswered = [machine.name if machine else own or "this machine" for machine in failed]
    return totals.joined(reports, unanswered)._warned([each.message for each in errors])


def _report_of(
    context: Context, machine: Machine, verb: str, arguments: Mapping[str, Any]
) -> Report:
    call = RemoteCall(context, machine, verb, arguments, LISTING_TIMEOUT)
    call.limit = LIMIT
    if not isinstance(found := checked(call.result()), Report):
        raise ssh.incompatible(machine, "its answer is no report")

    def named(part: SessionReport) -> SessionReport:
        if not part.git:
            return part
        others = [f"{title}@{machine.name}" for title in part.git.shared_with]
        return part._replace(git=part.git._replace(shared_with=others))

    unanswered = [f"{host} on {machine.name}" for host in found.unanswered]
    return found._replace(sessions=[*map(named, found.sessions)], unanswered=unanswered)
