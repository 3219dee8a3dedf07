"""`stale`, `prune-sessions` and `sweep`: choosing many sessions, and ending each through the gate.

A sweep takes only sessions that are surely unused. Whatever is in doubt stays.
"""

import re
import time
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypedDict

from surrogate import history, hosts, queue, store
from surrogate.audit import redact
from surrogate.detect import unsaved_work
from surrogate.detect.observation import Observation
from surrogate.fleet import listings
from surrogate.fleet.survey import Row, row_of, row_of_lost, survey
from surrogate.identity import caller as callers
from surrogate.journal import catalog
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, command
from surrogate.model.results import Problem, Result
from surrogate.model.results.fleet import Listing, Pruned, SessionRow, Skipped
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import launch_specs, session_state
from surrogate.system import patterns, processes
from surrogate.system.processes import Process
from surrogate.verbs import cut_offs, ends, lost_sessions
from surrogate.verbs.prune import WhyKept, forget_ended, prune

REASON = "auto-prune"  # A scheduled job has this SURROGATE_REASON, and the audit log shows it.
OLDER_THAN = "24"  # A bare number is in hours.
# A sweep that finds a session in use, protected or already gone has not failed.
_PASSED_OVER = ("not-stale", "attached", "self-target", "paused", "policy", "ended", "not-yours")


class SweepOutcome(TypedDict):
    """How the last scheduled sweep ended, for `auto-prune status` under every scheduler."""

    ts: str
    ok: bool
    pruned: int
    error: str | None


_LAST_SWEEP = store.RecordKind("", SweepOutcome, stores_version=False)


class Criteria(NamedTuple):
    older_than: str
    filter: str | None  # This regular expression is sought in the name and the alias.
    limit: int | None

    @property
    def seconds(self) -> float:
        return durations.parse(self.older_than, durations.HOUR)


def criteria(older_than: str | None, pattern: str | None, limit: int | None) -> Criteria:
    if pattern == "":  # That is more likely an unset variable than a wish to match everything.
        raise BadInput("--filter is empty")
    return Criteria(OLDER_THAN if older_than is None else str(older_than), pattern, limit)


def stale(context: Context, criteria: Criteria) -> Listing:
    sessions = hosts.sessions(context.settings)
    return listings.listing_of(context, stale_rows(context, sessions, criteria))


def preview(context: Context, criteria: Criteria) -> Pruned:
    """What `sweep` would end, and the command that does it."""
    listing = stale(context, criteria)
    options = ["--older-than", criteria.older_than]
    if criteria.filter:
        options.append(f"--filter={criteria.filter}")
    if criteria.limit:
        options += ["--limit", str(criteria.limit)]
    next_commands = [command("sweep", *options, "--yes")] if listing.count else []
    return Pruned._of(listing, dry_run=True, skipped=[], next=next_commands)


def sweep(context: Context, criteria: Criteria) -> Pruned:
    """End the stale sessions, and delete what is stored of long-gone ones."""
    try:
        result = _sweep(context, criteria)
    except (Error, OSError) as error:
        _record_sweep(context.settings, 0, str(error))
        raise
    _record_sweep(context.settings, result.count, result.error.message if result.error else None)
    return result


def prune_named(context: Context, names: Sequence[str], dry_run: bool) -> Pruned:
    ends.settle(context.settings)
    sessions = hosts.sessions(context.settings)
    # Every name is resolved first, so that a mistyped one ends nothing.
    chosen = [lost_sessions.resolve(context.settings, name, sessions) for name in names]
    return _prune_each(context, _rows([*dict.fromkeys(chosen)], sessions), sessions, dry_run)


def prune_tagged(context: Context, tags: Mapping[str, str], dry_run: bool) -> Pruned:
    """End the sessions with these tags. The caller often has them too, and that is no failure."""
    sessions = hosts.sessions(context.settings)
    listed = {session.key for session in sessions}
    known = lost_sessions.sessions(context.settings, sessions)
    lost = [session for session in known if session.key not in listed]
    tagged = ((s, session_state.tags(session_state.load(s))) for s in (*sessions, *lost))
    chosen = [s for s, own in tagged if own and redact.tags_match(tags, own)]
    rows = _rows(chosen, sessions)
    return _prune_each(context, rows, sessions, dry_run, passed_over=("self-target",))


def _sweep(context: Context, criteria: Criteria) -> Pruned:
    def why_kept(seen: Observation) -> str | None:
        return _reason_to_keep(row_of(seen), criteria.seconds, processes.everything())

    sessions = hosts.sessions(context.settings)
    rows = stale_rows(context, sessions, criteria)
    result = _prune_each(context, rows, sessions, why_kept=why_kept, passed_over=_PASSED_OVER)
    # A session that went with its host, as in a reboot, can be restarted until it is stale too.
    launch_specs.expire(context.settings, criteria.seconds, _unfinished(context.settings))
    kept = {spec["session"]["key"] for spec in launch_specs.newest_first(context.settings)}
    kept |= {session.key for session in sessions}
    forget_ended(context.settings, lambda pid: bool(processes.get(pid)), kept)
    catalog.expire(context.settings)
    return result


def _unfinished(settings: Settings) -> set[str]:
    """The origins of the sessions whose turn was cut off, or for which messages wait."""
    flagged = history.origins(settings, history.CUT_OFF)
    cut_off = {origin for origin in flagged if cut_offs.standing(settings, origin)}
    return cut_off | queue.origins(settings)


def _rows(chosen: Sequence[Session], listed: Sequence[Session]) -> list[Row]:
    lost = (session for session in chosen if session not in listed)
    return [*survey([session for session in chosen if session in listed]), *map(row_of_lost, lost)]


def stale_rows(context: Context, sessions: Sequence[Session], criteria: Criteria) -> list[Row]:
    """The stale sessions, the longest quiet first."""
    seconds, wanted = criteria.seconds, patterns.compiled(criteria.filter or "", re.IGNORECASE)
    ends.settle(context.settings)
    own = {session.key for session in callers.identify(context.caller, sessions).own}
    others = [session for session in sessions if session.key not in own]
    named = wanted.found_in([(session.full_name, session.alias) for session in others])
    candidates = list(compress(others, named))
    rows, table = survey(candidates), processes.everything()
    stale = [row for row in rows if _reason_to_keep(row, seconds, table) is None]
    return sorted(stale, key=lambda row: (-row.quiet, -row.age))[: criteria.limit]


def _reason_to_keep(row: Row, seconds: float, table: Sequence[Process]) -> str | None:
    """Why the session is not stale, or None if it is. `table` is every process of the machine."""
    session, seen = row.session, row.seen
    if not session.sweepable:
        return "it is a person's own tmux session"
    if session.clients:
        return "someone is attached"
    if not row.answered:
        return "it does not answer"
    if row.paused or session_state.pause_file(session.settings).exists():
        return "it is paused"
    if row.quiet < seconds:
        return f"it was active {durations.show(row.quiet)} ago"
    if row.cut_off():
        return "its turn was cut off, and nobody has dealt with that"
    return unsaved_work.why_in_use(seen, table)


def _prune_each(
    context: Context,
    rows: Sequence[Row],
    sessions: Sequence[Session],
    dry_run: bool = False,
    why_kept: WhyKept | None = None,
    passed_over: Sequence[str] = (),
) -> Pruned:
    """Prune each session, whatever came of the others. A `passed_over` code is only a warning."""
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
                warnings.append(f"skipped {row.session.title}: {failure.message}")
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


def last_sweep(settings: Settings) -> SweepOutcome | None:
    """The last scheduled sweep's outcome. None also for a damaged file, which the next replaces."""
    return _LAST_SWEEP.read_if_whole(_last_sweep_file(settings))


def last_sweep_damage(settings: Settings) -> str | None:
    file = _last_sweep_file(settings)
    return f"{file} is damaged" if file.exists() and last_sweep(settings) is None else None


def forget_last_sweep(settings: Settings) -> None:
    _last_sweep_file(settings).unlink(missing_ok=True)


def _record_sweep(settings: Settings, pruned: int, error: str | None) -> None:
    if settings.reason == REASON:
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        outcome = SweepOutcome(ts=now, ok=error is None, pruned=pruned, error=error)
        _LAST_SWEEP.write(_last_sweep_file(settings), outcome)


def _last_sweep_file(settings: Settings) -> Path:
    return _LAST_SWEEP.file(settings, "last-sweep")
