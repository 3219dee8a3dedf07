"""`prune-sessions` of sessions of which at least one is on another machine."""

from collections.abc import Callable, Sequence

from surrogate.machines import finding
from surrogate.machines.errand import Errand
from surrogate.model.actions import Action
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results import Exit, Problem, Result
from surrogate.model.results.fleet import Pruned, Skipped
from surrogate.store.machines_file import Machine


def prune(
    context: Context, names: Sequence[str], dry_run: bool, here: Callable[[list[str], bool], Result]
) -> Result:
    """Each far session gets a call of its own, so that each has its own id in both logs."""
    listed = finding.sessions_here(context.settings)
    groups = finding.grouped(context.settings, names, listed)

    def on(machine: Machine | None, names: list[str], dry_run: bool) -> Result:
        try:
            if machine is None:
                return here(names, dry_run)
            given = {"session": names[0], "dry_run": dry_run}
            return Errand(context, machine, "_prune", given, Action.PRUNE, listed).result()
        except Error as failure:
            if failure._stop:
                raise
            return failure.result

    parts = [
        (machine, part)
        for machine, names in groups.items()
        for part in ([[name] for name in dict.fromkeys(names)] if machine else [names])
    ]
    if dry_run or len(parts) > 1:  # Every name is resolved first, so a mistyped one ends nothing.
        tried = [on(machine, names, dry_run=True) for machine, names in parts]
        if unknown := [each for each in tried if not isinstance(each, Pruned)]:
            return unknown[0]
    done = tried if dry_run else [on(machine, names, dry_run=False) for machine, names in parts]
    return done[0] if len(done) == 1 else _all_pruned(parts, done, dry_run)


def _all_pruned(
    parts: Sequence[tuple[Machine | None, list[str]]], done: Sequence[Result], dry_run: bool
) -> Pruned:
    """As on one machine, the first failure is the error. One that is in doubt outranks it."""
    failures = sorted(filter(_has_failed, done), key=lambda each: each._exit != Exit.UNCONFIRMED)
    pruned = [row for each in done if isinstance(each, Pruned) for row in each.sessions]
    skipped = [row for each in done if isinstance(each, Pruned) for row in each.skipped]
    for (machine, names), each in zip(parts, done, strict=True):
        if each.error and not isinstance(each, Pruned):
            name = f"{names[0]}@{machine.name}" if machine else names[0]
            problem = Problem(code=each.error.code, message=each.error.message)
            record_id = getattr(each, "id", None)
            skipped.append(Skipped(session=name, alias=name, host="", id=record_id, error=problem))
    warnings = [warning for each in done for warning in each.warnings]
    warnings += [each.error.message for each in failures[1:] if each.error]
    return Pruned._of(
        failures[0] if failures else Result(),
        dry_run=dry_run,
        count=len(pruned),
        sessions=pruned,
        skipped=skipped,
        warnings=warnings,
    )


def _has_failed(result: Result) -> bool:
    return result.error is not None
