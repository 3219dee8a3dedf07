"""`stale`, `prune-sessions` and `sweep`: many sessions, each ended through the gateway."""

from collections.abc import Mapping, Sequence

from surrogate import hosts
from surrogate.audit import redact
from surrogate.detect.observation import Observation
from surrogate.fleet import last_sweep, listings, staleness
from surrogate.fleet.staleness import Criteria
from surrogate.fleet.survey import Row, row_of, row_of_lost, survey
from surrogate.journal import catalog
from surrogate.model.caller import Context
from surrogate.model.errors import Error, command
from surrogate.model.results import Problem, Result
from surrogate.model.results.fleet import Listing, Pruned, SessionRow, Skipped
from surrogate.model.session import Session
from surrogate.store import launch_specs, session_state
from surrogate.system import processes
from surrogate.verbs import lost_sessions
from surrogate.verbs.prune import WhyKept, forget_ended, prune

# A sweep that finds a session in use, protected or already gone has not failed.
_PASSED_OVER = ("not-stale", "attached", "self-target", "paused", "policy", "ended", "not-yours")


def stale(context: Context, criteria: Criteria) -> Listing:
    sessions = hosts.sessions(context.settings)
    return listings.listed(context, staleness.stale_rows(context, sessions, criteria))


def preview(context: Context, criteria: Criteria) -> Pruned:
    listing = stale(context, criteria)
    options = ["--older-than", criteria.older_than]
    if criteria.filter:
        options.append(f"--filter={criteria.filter}")
    if criteria.limit:
        options += ["--limit", str(criteria.limit)]
    next_commands = [command("sweep", *options, "--yes")] if listing.count else []
    return Pruned._of(listing, dry_run=True, skipped=[], next=next_commands)


def sweep(context: Context, criteria: Criteria) -> Pruned:
    try:
        result = _sweep(context, criteria)
    except (Error, OSError) as error:
        last_sweep.record(context.settings, 0, str(error))
        raise
    last_sweep.record(
        context.settings, result.count, result.error.message if result.error else None
    )
    return result


def named(context: Context, names: Sequence[str], dry_run: bool) -> Pruned:
    sessions = hosts.sessions(context.settings)
    # Every name is resolved first, so that a mistyped one ends nothing.
    chosen = list(
        dict.fromkeys(lost_sessions.resolve(context.settings, name, sessions) for name in names)
    )
    return _prune_each(context, _rows(chosen, sessions), sessions, dry_run)


def tagged(context: Context, tags: Mapping[str, str], dry_run: bool) -> Pruned:
    """A lead often has its team's tag too, and that is no failure."""
    sessions = hosts.sessions(context.settings)
    listed = {session.key for session in sessions}
    lost = [
        session
        for session in lost_sessions.sessions(context.settings, sessions)
        if session.key not in listed
    ]
    launches = (
        (session, session_state.load(session).get("launch")) for session in (*sessions, *lost)
    )
    chosen = [s for s, launch in launches if launch and redact.tags_match(tags, launch["tags"])]
    rows = _rows(chosen, sessions)
    return _prune_each(context, rows, sessions, dry_run, passed_over=("self-target",))


def _rows(chosen: Sequence[Session], listed: Sequence[Session]) -> list[Row]:
    lost = (session for session in chosen if session not in listed)
    return [*survey([session for session in chosen if session in listed]), *map(row_of_lost, lost)]


def _sweep(context: Context, criteria: Criteria) -> Pruned:
    def why_kept(seen: Observation) -> str | None:
        return staleness.why_kept(row_of(seen), criteria.seconds, processes.everything())

    sessions = hosts.sessions(context.settings)
    rows = staleness.stale_rows(context, sessions, criteria)
    result = _prune_each(context, rows, sessions, why_kept=why_kept, passed_over=_PASSED_OVER)
    # A session that went with its host, as in a reboot, can be restarted until it is stale too.
    launch_specs.expire(context.settings, criteria.seconds)
    kept = {recipe["session"]["key"] for recipe in launch_specs.newest_first(context.settings)}
    kept |= {session.key for session in sessions}
    forget_ended(context.settings, lambda pid: bool(processes.get(pid)), kept)
    catalog.expire(context.settings)
    return result


def _prune_each(
    context: Context,
    rows: Sequence[Row],
    sessions: Sequence[Session],
    dry_run: bool = False,
    why_kept: WhyKept | None = None,
    passed_over: Sequence[str] = (),
) -> Pruned:
    """One session's refusal or failure does not stop the others."""
    pruned, skipped, warnings = list[SessionRow](), list[Skipped](), list[str]()
    first_failure: Error | None = None
    for row in rows:
        try:
            done = prune(context, row.session, sessions, dry_run, why_kept)
        except Error as failure:
            if failure._stop:
                raise
            problem = Problem(code=failure.code, message=failure.message)
            skipped.append(Skipped(**row.session.fields(), id=failure.id, error=problem))
            if first_failure or failure.code in passed_over:
                warnings.append(f"skipped {row.session.alias}: {failure.message}")
            else:
                first_failure = failure
        else:
            pruned.append(row.public()._replace(id=done.id))
            warnings += done.warnings
    return Pruned._of(
        first_failure.result if first_failure else Result(),
        dry_run=dry_run,
        count=len(pruned),
        sessions=pruned,
        skipped=skipped,
        warnings=list(dict.fromkeys(warnings)),
    )
