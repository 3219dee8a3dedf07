"""`wait` for sessions of which at least one is on another machine."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from surrogate.machines import calls, finding, side_by_side
from surrogate.model.caller import Context
from surrogate.model.errors import Error, TimedOut, checked, command
from surrogate.model.results import Exit, Result
from surrogate.model.results.session import NoneFinished, State
from surrogate.store.machines_file import Machine
from surrogate.waiting.wait import check_kind


def wait(
    context: Context,
    names: Sequence[str],
    arguments: Mapping[str, Any],
    here: Callable[..., Result],
) -> Result:
    """The first result of any machine counts, and the others stop waiting."""
    listed = finding.sessions_here(context.settings)
    groups = finding.grouped(context.settings, names, listed)

    def on(machine: Machine | None, context: Context, **more: float) -> Result:
        if machine is None:
            return here(context, groups[None], **more)
        given = {**arguments, **more, "session": groups[machine]}
        return checked(calls.call(context, machine, "wait", given, None, listed))

    if len(groups) == 1:
        return on(next(iter(groups)), context)
    check_kind(arguments.get("pattern"), arguments.get("idle"), len(groups))
    # Every name is tried first, or a quick end on one machine would hide a mistake on another.
    tried = side_by_side.each(context, {each: partial(on, each, timeout=0) for each in groups})
    for end in tried.values():
        if isinstance(end, Error) and end.result._exit == Exit.ERROR:
            raise end
    if finished := [end for end in tried.values() if not isinstance(end, Error)]:
        return finished[0]
    late: dict[Machine | None, Result] = {}
    jobs = {machine: side_by_side.once(partial(on, machine)) for machine in groups}
    with closing(side_by_side.merged(context, jobs)) as ends:
        for machine, end in ends:
            if not isinstance(end, Error):
                return end
            if end.code != "timeout":
                raise end
            late[machine] = end.result
    states = [state for machine in groups for state in _states(late[machine])]
    aliases = [state.alias for state in states]
    message = f"none of {', '.join(aliases)} finished in time"
    error = TimedOut("timeout", message, [command("wait", "--any", *aliases)])
    error._known = NoneFinished(sessions=states)
    raise error


def _states(late: Result) -> Sequence[State]:
    if isinstance(late, NoneFinished):
        return late.sessions
    return [State(**State._shared_by(late))]
