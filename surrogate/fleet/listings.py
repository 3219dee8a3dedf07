"""`who`, `active`, `live` and `list --json`: which rows of the survey, in which order."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from surrogate import hosts
from surrogate.api import this_process
from surrogate.fleet import table
from surrogate.fleet.survey import HINT_LINES, Row, survey
from surrogate.fleet.table import Column
from surrogate.model import durations
from surrogate.model.errors import BadInput
from surrogate.model.result import Result
from surrogate.model.session import Session
from surrogate.model.states import Kind, Status
from surrogate.observe import caller as callers
from surrogate.store.memory import pause_file
from surrogate.system import paths
from surrogate.verbs.identity import newest_first

WHO_COUNT = 20
LIVE_WINDOW = 2 * durations.HOUR

_COLUMNS = (
    Column("ALIAS"),
    Column("STATUS"),
    Column("SESSION", 10),
    Column("KIND"),
    Column("QUIET"),
    Column("PROJECT", 8),
    Column("SNIPPET", 10),
)


class Filters(NamedTuple):
    recent: str | None = None  # a count such as "5", or a time window such as "2h"
    project: str | None = None
    cwd: str | None = None
    tags: Mapping[str, str] | None = None
    here: bool = False
    all: bool = False  # `live` keeps bare shell prompts
    detached: bool = False  # `live` adds sessions that nobody is attached to


def everything(limit: int | None) -> Result:
    return listed(
        survey(newest_first(hosts.sessions(this_process.settings()))[:limit]), "no sessions"
    )


def who(filters: Filters, lines: int = HINT_LINES) -> Result:
    count, window = _count_and_window(filters.recent)
    if filters.recent is None:
        count = WHO_COUNT
    sessions = newest_first(hosts.sessions(this_process.settings()))
    narrowed = window is not None or filters.project or filters.cwd or filters.tags or filters.here
    # With nothing to filter by, the sessions past the count need no look.
    rows = _surveyed(sessions if narrowed else sessions[:count], lines)
    rows = _matching(rows, filters, window)
    total = len(rows) if narrowed else len(sessions)
    result = listed(rows[:count], "no session matches" if sessions else "no sessions")
    if count is not None and total > count:
        cut = f"the newest {count} of {total}; --recent {total} for all"
        result = result._replace(notes=[*result.notes, cut])
    return result.adding(total_count=total)


def active(with_detached: bool) -> Result:
    sessions = [
        s
        for s in newest_first(hosts.sessions(this_process.settings()))
        if s.clients or with_detached
    ]
    nothing = "no sessions" if with_detached else "no attached sessions; --all adds detached ones"
    return listed(survey(sessions), nothing, clients=True)


def live(filters: Filters, lines: int = HINT_LINES) -> Result:
    sessions = hosts.sessions(this_process.settings())
    found = _live(sessions, filters, lines)
    hidden = sum(_is_hidden(row, filters) for row in found)
    more = "" if filters.detached else "; --detached adds those that nobody is attached to"
    result = listed(_shown(found, filters), f"no live sessions{more}")
    notes = list(result.notes)
    if hidden:
        notes.append(f"{hidden} bare shell prompt(s) hidden; --all shows them")
    current_shell = None
    if name := callers.identify(this_process.context().caller, sessions).unlisted:
        current_shell = {"session": name, "source": "ancestry-only", "messageable": False}
        notes.append(f"this shell runs under zmx session {name}, which zmx does not list")
    return result._replace(notes=notes).adding(
        total_live_count=len(found),
        messageable_only=True,
        high_signal_only=not filters.all,
        hidden_low_signal_count=hidden,
        current_shell=current_shell,
    )


def live_rows(filters: Filters, scrollback: int = 0) -> list[Row]:
    """The rows that `live` shows, each with this much scrollback."""
    return _shown(
        _live(hosts.sessions(this_process.settings()), filters, HINT_LINES, scrollback), filters
    )


def listed(rows: Sequence[Row], if_none: str, clients: bool = False) -> Result:
    columns, values = list(_COLUMNS), [_values(row) for row in rows]
    if clients:
        columns.insert(3, Column("CLIENTS"))
        for row, line in zip(rows, values, strict=True):
            line.insert(3, str(row.session.clients))
    fields: dict[str, Any] = {"count": len(rows), "sessions": [row.fields() for row in rows]}
    return Result(table.render(columns, values), fields, notes=pauses(rows) if rows else [if_none])


def pauses(rows: Sequence[Row]) -> list[str]:
    names = ", ".join(row.session.alias for row in rows if row.paused)
    scope = (
        "all input"
        if pause_file(this_process.settings()).exists()
        else names and f"input to {names}"
    )
    return [f"{scope} is paused until a person runs `surrogate resume`"] if scope else []


def _values(row: Row) -> list[str]:
    session, seen = row.session, row.seen
    quiet = durations.show(row.quiet) if row.answered else "-"
    project = row.project or "-"
    return [session.alias, seen.status, session.name, seen.kind, quiet, project, row.snippet()]


def _surveyed(sessions: Sequence[Session], lines: int, scrollback: int = 0) -> list[Row]:
    if lines < 1:
        raise BadInput("-n must be 1 or more")
    return survey(sessions, max(lines, scrollback), lines)


def _live(
    sessions: Sequence[Session], filters: Filters, lines: int, scrollback: int = 0
) -> list[Row]:
    _, window = _count_and_window(filters.recent)
    wanted = [s for s in newest_first(sessions) if s.clients or filters.detached]
    rows = _surveyed(wanted, lines, scrollback)
    rows = [row for row in rows if row.answered and row.seen.status != Status.ENDED]
    rows = _matching(rows, filters, LIVE_WINDOW if window is None else window)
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


def _matching(rows: list[Row], filters: Filters, window: float | None) -> list[Row]:
    if window is not None:
        rows = [row for row in rows if row.quiet <= window]
    if filters.project:
        rows = [row for row in rows if row.project.casefold() == filters.project.casefold()]
    if filters.cwd:
        folder = os.path.expanduser(filters.cwd)
        start = "/" if os.path.isabs(folder) else this_process.context().caller.absolute()
        rows = _under(rows, os.path.realpath(os.path.join(start, folder)))
    if filters.tags:
        rows = [row for row in rows if filters.tags.items() <= row.tags.items()]
    if filters.here:
        checkout = paths.git_root(this_process.context().caller.absolute())
        rows = _under(rows, checkout or this_process.context().caller.absolute())
        rows = [row for row in rows if paths.git_root(row.cwd) == checkout]
    return rows


def _under(rows: list[Row], folder: str) -> list[Row]:
    return [row for row in rows if row.cwd and f"{row.cwd}/".startswith(folder.rstrip("/") + "/")]
