"""Which sessions a sweep may take. Whatever is in doubt stays."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from surrogate.detect import in_use
from surrogate.fleet.survey import Row, survey
from surrogate.identity import caller as callers
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.session import Session
from surrogate.store import session_state
from surrogate.system import patterns, processes
from surrogate.system.processes import Process

OLDER_THAN = "24"  # A bare number is in hours.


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


def stale_rows(context: Context, sessions: Sequence[Session], criteria: Criteria) -> list[Row]:
    """The longest quiet first."""
    seconds, wanted = criteria.seconds, patterns.compiled(criteria.filter or "", re.IGNORECASE)
    own = {session.key for session in callers.identify(context.caller, sessions).own}
    others = [session for session in sessions if session.key not in own]
    named = wanted.found_in([(session.full_name, session.alias) for session in others])
    candidates = list(compress(others, named))
    rows, table = survey(candidates), processes.everything()
    stale = [row for row in rows if why_kept(row, seconds, table) is None]
    return sorted(stale, key=lambda row: (-row.quiet, -row.age))[: criteria.limit]


def why_kept(row: Row, seconds: float, table: Sequence[Process]) -> str | None:
    """None if the session is stale. `table` is every process of the machine."""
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
    return in_use.why_in_use(seen, table)
