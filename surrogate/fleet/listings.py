"""`who`, `active`, `live` and `list --json`: which rows of the survey, in which order."""

import os
from collections.abc import Mapping, Sequence

from surrogate import hosts
from surrogate.fleet.survey import HINT_LINES, Row, survey
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput
from surrogate.model.results.fleet import (
    CurrentShell,
    Listing,
    Live,
    Who,
)
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.model.struct import Struct
from surrogate.observe import caller as callers
from surrogate.store.memory import pause_file
from surrogate.system import paths
from surrogate.verbs.identity import newest_first

WHO_COUNT = 20
LIVE_WINDOW = 2 * durations.HOUR


class Filters(Struct):
    recent: str | None = None  # This is a count such as "5", or a time window such as "2h".
    project: str | None = None
    cwd: str | None = None
    tags: Mapping[str, str] | None = None
    here: bool = False
    all: bool = False  # `live` keeps bare shell prompts.
    detached: bool = False  # `live` adds sessions that nobody is attached to.


def everything(context: Context, limit: int | None) -> Listing:
    return listed(context, survey(newest_first(hosts.sessions(context.settings))[:limit]))


def who(context: Context, filters: Filters, lines: int) -> Who:
    count, window = _count_and_window(filters.recent)
    if filters.recent is None:
        count = WHO_COUNT
    sessions = newest_first(hosts.sessions(context.settings))
    narrowed = window is not None or filters.project or filters.cwd or filters.tags or filters.here
    # With nothing to filter by, the sessions past the count need no look.
    rows = survey(sessions if narrowed else sessions[:count], lines, lines)
    rows = _matching(context, rows, filters, window)
    total = len(rows) if narrowed else len(sessions)
    return Who._of(listed(context, rows[:count]), total_count=total, _any_session=bool(sessions))


def active(context: Context, with_detached: bool) -> Listing:
    sessions = newest_first(hosts.sessions(context.settings))
    return listed(context, survey([s for s in sessions if s.clients or with_detached]))


def live(context: Context, filters: Filters, lines: int) -> Live:
    sessions = hosts.sessions(context.settings)
    found = _live(context, sessions, filters, lines)
    name = callers.identify(context.caller, sessions).unlisted
    unlisted = (
        CurrentShell(session=name, source="ancestry-only", messageable=False) if name else None
    )
    return Live._of(
        listed(context, _shown(found, filters)),
        total_live_count=len(found),
        messageable_only=True,
        high_signal_only=not filters.all,
        hidden_low_signal_count=sum(_is_hidden(row, filters) for row in found),
        current_shell=unlisted,
    )


def live_rows(context: Context, filters: Filters, scrollback: int) -> list[Row]:
    """The rows that `live` shows, each with this much scrollback."""
    sessions = hosts.sessions(context.settings)
    return _shown(_live(context, sessions, filters, HINT_LINES, scrollback), filters)


def listed(context: Context, rows: Sequence[Row]) -> Listing:
    all_paused = pause_file(context.settings).exists()
    return Listing(count=len(rows), sessions=[r.public() for r in rows], _all_paused=all_paused)


def _live(
    context: Context, sessions: Sequence[Session], filters: Filters, lines: int, scrollback: int = 0
) -> list[Row]:
    _, window = _count_and_window(filters.recent)
    wanted = [s for s in newest_first(sessions) if s.clients or filters.detached]
    rows = survey(wanted, max(lines, scrollback), lines)
    rows = [row for row in rows if row.answered and row.seen.status != Status.ENDED]
    rows = _matching(context, rows, filters, LIVE_WINDOW if window is None else window)
    return sorted(rows, key=lambda row: row.quiet)


def _shown(rows: list[Row], filters: Filters) -> list[Row]:
    count, _ = _count_and_window(filters.recent)
    return [row for row in rows if not _is_hidden(row, filters)][:count]


def _is_hidden(row: Row, filters: Filters) -> bool:
    at_prompt = row.seen.kind == Kind.SHELL and row.seen.status == Status.IDLE
    return at_prompt and not row.project and not filters.all


def _count_and_window(recent: str | None) -> tuple[int | None, float | None]:
    if recent is None:
        return None, None
    amount = durations.parse(recent)
    if recent.strip()[-1].isalpha():
        return None, amount
    if amount < 1 or not amount.is_integer():
        raise BadInput(f"--recent is a count of 1 or more, or a time such as 2h; not {recent!r}")
    return int(amount), None


def _matching(
    context: Context, rows: list[Row], filters: Filters, window: float | None
) -> list[Row]:
    if window is not None:
        rows = [row for row in rows if row.quiet <= window]
    if filters.project:
        rows = [row for row in rows if row.project.casefold() == filters.project.casefold()]
    if filters.cwd:
        folder = context.settings.expanded(filters.cwd)
        start = "/" if os.path.isabs(folder) else context.caller.absolute()
        rows = _under(rows, os.path.realpath(os.path.join(start, folder)))
    if filters.tags:
        rows = [row for row in rows if filters.tags.items() <= row.tags.items()]
    if filters.here:
        checkout = paths.git_root(context.caller.absolute())
        rows = _under(rows, checkout or context.caller.absolute())
        rows = [row for row in rows if paths.git_root(row.cwd) == checkout]
    return rows


def _under(rows: list[Row], folder: str) -> list[Row]:
    return [row for row in rows if row.cwd and f"{row.cwd}/".startswith(folder.rstrip("/") + "/")]
