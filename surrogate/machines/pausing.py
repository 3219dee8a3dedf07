"""`pause --machine` and `resume --machine`."""

from collections.abc import Callable, Sequence
from functools import partial

from surrogate.machines import finding, side_by_side
from surrogate.machines.errand import Errand
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error, checked
from surrogate.model.results import Result
from surrogate.store.machines_file import ALL, Machine
from surrogate.system import diagnostics


def switch(
    context: Context, names: Sequence[str], action: Action, here: Callable[[Context], Result]
) -> Result:
    """A machine that is missed is a failure, not a warning."""
    try:
        _, chosen = finding.chosen(context.settings, names)
    except Error:
        if ALL in names and action == Action.PAUSE:
            here(context)  # A broken file must not keep the brake off on this machine.
        raise

    def on(machine: Machine, context: Context) -> Result:
        with diagnostics.collected_warnings() as warnings:
            result = Errand(context, machine, action, {}, action, listed).result()
        return checked(result._warned(warnings))

    first = [here(context)] if None in chosen else []
    try:
        listed = finding.sessions_here(context.settings) if any(chosen) else []
    except Error:  # Nor must a hung host keep it off elsewhere.
        listed = []
    found = side_by_side.each(context, {m: partial(on, m) for m in chosen if m})
    results = [*first, *(each for each in found.values() if not isinstance(each, Error))]
    failed = [each for each in found.values() if isinstance(each, Error)]
    warnings = [warning for each in results[1:] for warning in each.warnings]
    warnings += [each.message for each in failed[1:]]
    if not failed:
        return results[0]._warned(warnings)
    failed[0].message += f"; `{action}` has worked on the {len(results)} other(s)" * bool(results)
    failed[0]._known = failed[0]._known._warned(warnings)
    raise failed[0]
