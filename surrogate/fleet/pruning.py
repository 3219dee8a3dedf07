"""`stale`, `prune-sessions` and `sweep`: many sessions, each ended through the gateway."""

from collections.abc import Sequence
from typing import Any

from surrogate import hosts
from surrogate.api import this_process
from surrogate.fleet import last_sweep, listings, staleness
from surrogate.fleet.staleness import Criteria
from surrogate.fleet.survey import Row, row_of, survey
from surrogate.hosts import naming
from surrogate.model.errors import Error, command
from surrogate.model.result import Result
from surrogate.model.session import Session
from surrogate.model.text import legible
from surrogate.observe.observation import Observation
from surrogate.store import memory
from surrogate.system import processes
from surrogate.verbs.prune import WhyKept, prune

# A sweep that finds a session in use, protected or already gone has not failed.
_PASSED_OVER = ("not-stale", "attached", "self-target", "paused", "policy", "ended", "not-yours")


def stale(criteria: Criteria) -> Result:
    return listings.listed(
        staleness.stale_rows(hosts.sessions(this_process.settings()), criteria), "no stale sessions"
    )


def preview(criteria: Criteria) -> Result:
    result = stale(criteria).adding(dry_run=True, skipped=[])
    if not (count := result.fields["count"]):
        return result
    options = ["--older-than", criteria.older_than]
    if criteria.filter:
        options.append(f"--filter={criteria.filter}")
    if criteria.limit:
        options += ["--limit", str(criteria.limit)]
    way = command("sweep", *options, "--yes")
    text = f"{result.text}\ndry run: would prune {count} session(s)"
    return result._replace(text=text, next=[way], notes=[f"to prune them: {way}"])


def sweep(criteria: Criteria) -> Result:
    try:
        result = _sweep(criteria)
    except (Error, OSError) as error:
        last_sweep.record(0, str(error))
        raise
    last_sweep.record(result.fields["count"], result.error.message if result.error else None)
    return result


def named(names: Sequence[str], dry_run: bool) -> Result:
    sessions = hosts.sessions(this_process.settings())
    # Every name is resolved first, so that a mistyped one ends nothing.
    chosen = list(dict.fromkeys(naming.resolve(name, sessions) for name in names))
    return _prune_each(survey(chosen), sessions, dry_run)


def _sweep(criteria: Criteria) -> Result:
    def why_kept(seen: Observation) -> str | None:
        return staleness.why_kept(row_of(seen), criteria.seconds, processes.everything())

    sessions = hosts.sessions(this_process.settings())
    result = _prune_each(staleness.stale_rows(sessions, criteria), sessions, why_kept=why_kept)
    memory.forget_ended(
        this_process.settings(), lambda pid: bool(processes.get(pid)), {s.key for s in sessions}
    )
    return result


def _prune_each(
    rows: Sequence[Row],
    sessions: Sequence[Session],
    dry_run: bool = False,
    why_kept: WhyKept | None = None,
) -> Result:
    """One session's refusal or failure does not stop the others."""
    pruned: list[dict[str, Any]] = []
    skipped: list[dict[str, Any]] = []
    warnings: list[str] = []
    first_failure: Error | None = None
    for row in rows:
        try:
            done = prune(row.session, sessions, dry_run, why_kept)
        except Error as failure:
            error = {"code": failure.code, "message": failure.message}
            skipped.append({**row.session.fields(), "id": failure.fields.get("id"), "error": error})
            if first_failure or (why_kept and failure.code in _PASSED_OVER):
                warnings.append(f"skipped {row.session.alias}: {failure.message}")
            else:
                first_failure = failure
        else:
            pruned.append({**row.fields(), "id": done.fields["id"]})
            warnings += done.warnings
    verb = "dry run: would prune" if dry_run else "pruned"
    lines = [f"{verb} {one['alias']} ({one['host']}:{one['session']})" for one in pruned]
    result = first_failure.result() if first_failure else Result()
    summary = {"dry_run": dry_run, "count": len(pruned), "sessions": pruned, "skipped": skipped}
    return result._replace(
        text="\n".join(map(legible, lines)) if rows else "no stale sessions",
        fields={**result.fields, **summary},
        warnings=list(dict.fromkeys(warnings)),
    )
