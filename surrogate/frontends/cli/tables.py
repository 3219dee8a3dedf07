"""Listings of sessions as text, in plain tables that fit the terminal.

rich could draw them, but its import would cost a listing a fifth of its time.
"""

import shutil
from collections.abc import Sequence
from typing import NamedTuple

from surrogate.frontends.cli.output import Shown
from surrogate.model import durations
from surrogate.model.results.fleet import Listing, Match, SessionRow, Who
from surrogate.model.states import Status
from surrogate.model.text import legible, on_host
from surrogate.model.widths import cells

_SEPARATOR = "  "


class Column(NamedTuple):
    heading: str
    narrowest: int | None = None  # It may be cut to this width. With None it is never cut.


_COLUMNS = (
    Column("ALIAS"),
    Column("STATUS"),
    Column("SESSION", 10),
    Column("KIND"),
    Column("QUIET"),
    Column("PROJECT", 8),
    Column("SNIPPET", 10),
)


def of_listing(listing: Listing, if_none: str, *more: str, clients: bool = False) -> Shown:
    """A listing as a table, with `more` notes. `if_none` is the note for an empty one."""
    paused = [row._title for row in listing.sessions if row._paused]
    notes = pauses(listing, paused) if listing.sessions else [if_none]
    return Shown(listing, as_table(listing.sessions, clients), [*notes, *more])


def of_needs(listing: Listing) -> Shown:
    """One line for each thing that a session needs."""
    columns = [*map(Column, ("ALIAS", "NEEDS", "ID")), Column("SESSION", 10), Column("DETAIL", 10)]
    values = [
        [row.alias, need.kind, need.id or "-", row.session, need.detail]
        for row in listing.sessions
        for need in row.needs
    ]
    notes = pauses(listing, [row._title for row in listing.sessions if row._paused])
    if not values:
        notes.append("nobody is needed")
    return Shown(listing, table(columns, values), notes)


def of_summary(found: Who) -> Shown:
    """One line for a status bar. It has no session's text, which tmux could take for a format."""
    counts = found.summary
    assert counts
    needs = "1 needs" if counts.needs_person == 1 else f"{counts.needs_person} need"
    silent = "1 host does" if counts.silent_hosts == 1 else f"{counts.silent_hosts} hosts do"
    parts = [
        f"{counts.working} working, {counts.idle} idle",
        counts.needs_person and f"{needs} a person",
        counts.unknown and f"{counts.unknown} unknown",
        counts.silent_hosts and f"{silent} not answer",
        found._all_paused and "all paused",
    ]
    return Shown(found, ", ".join(str(part) for part in parts if part))


def as_table(rows: Sequence[SessionRow], clients: bool = False) -> str:
    columns, values = list(_COLUMNS), [_values(row) for row in rows]

    def insert(place: int, heading: str, cells: list[str], narrowest: int | None = None) -> None:
        columns.insert(place, Column(heading, narrowest))
        for line, cell in zip(values, cells, strict=True):
            line.insert(place, cell)

    # These take room from the snippet, so they appear only when they say something.
    if len({row.branch for row in rows if row.branch}) > 1:
        insert(6, "BRANCH", [row.branch or "-" for row in rows], 6)
    if any(row.turn_seconds is not None for row in rows):
        turns = [row.turn_seconds for row in rows]
        insert(4, "TURN", ["-" if each is None else durations.show(each) for each in turns])
    if any(row.owner for row in rows):
        insert(4, "OWNER", [row._owner_title or "-" for row in rows], 8)
    if any(row.draft for row in rows):
        insert(4, "DRAFT", ["yes" if row.draft else "-" for row in rows])
    if any(row.hooked for row in rows):
        insert(4, "HOOKED", [{True: "yes", False: "no", None: "-"}[row.hooked] for row in rows])
    if any(row.agent for row in rows):
        insert(4, "AGENT", [row.agent or "-" for row in rows])
    if any(row.window for row in rows):
        insert(3, "WINDOW", [row.window or "-" for row in rows])
    if clients:
        insert(3, "CLIENTS", [str(row.clients) for row in rows])
    return table(columns, values)


def pauses(listing: Listing, titles: Sequence[str]) -> list[str]:
    """A note that says what is paused, if anything is."""
    scope = "all input" if listing._all_paused else titles and f"input to {', '.join(titles)}"
    return [f"{scope} is paused until a person runs `surrogate resume`"] if scope else []


def in_blocks(listing: Listing, if_none: str) -> Shown:
    """A heading for each session, and then its lines, as `find` and `peek` show them."""
    blocks = []
    for row in listing.sessions:
        heading = legible(f"{row.alias} ({on_host(row.host, row.session)}) {row.status}")
        lines = _in_context(row.matches) or [f"  {line}".rstrip() for line in row.lines]
        blocks.append("\n".join([cut(heading, width()), *map(legible, lines)]))
    return Shown(listing, "\n\n".join(blocks), [] if blocks else [if_none])


def _values(row: SessionRow) -> list[str]:
    quiet, project = row.last_active if row._answered else "-", row.project_hint or "-"
    said = (row.status == Status.RUNNING and row.doing) or row.snippet
    return [row.alias, row.status, row.session, row.ui_hint, quiet, project, said]


def _in_context(matches: Sequence[Match]) -> list[str]:
    """The matches with the lines around them. A shared line comes once, and a break is marked."""
    near: dict[int, str] = {}
    for match in matches:
        lines = (*match.before, match.line, *match.after)
        near |= dict(enumerate(lines, match._number - len(match.before)))
    hits = {match._number for match in matches}
    has_context = any(match.before or match.after for match in matches)
    shown: list[str] = []
    for n in sorted(near):
        if shown and has_context and n - 1 not in near:
            shown.append("  --")
        shown.append(f"{'>' if n in hits else ' '} {near[n]}".rstrip())
    return shown


def width() -> int | None:
    """COLUMNS, else the terminal's width. A pipe has none, and gets every value whole."""
    return shutil.get_terminal_size(fallback=(0, 0)).columns or None


def cut(text: str, room: int | None) -> str:
    if room is None or cells(text) <= room:
        return text
    used = 0
    for index, character in enumerate(text):
        used += cells(character)
        if used >= room:
            return text[:index] + "…"
    return text


def table(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> str:
    """Rows as a table that fits. The last columns are the first to be cut or left out."""
    if not rows:
        return ""
    lines = [[column.heading for column in columns]]
    lines += [[" ".join(legible(value).split()) for value in row] for row in rows]
    widths = [max(map(cells, values)) for values in zip(*lines, strict=True)]
    if room := width():
        widths = _fitted(columns, widths, room)
    return "\n".join(_SEPARATOR.join(map(_padded, line, widths)).rstrip() for line in lines)


def _fitted(columns: Sequence[Column], wanted: list[int], room: int) -> list[int]:
    widths = [min(w, c.narrowest or w) for c, w in zip(columns, wanted, strict=True)]
    while len(widths) > 1 and _total(widths) > room:
        widths.pop()
    widths[0] = min(widths[0], room)
    # Spare room goes round the columns that were cut, so that one long name does not take it all.
    for _ in range(room - _total(widths)):
        short = [index for index, now in enumerate(widths) if now < wanted[index]]
        if not short:
            break
        widths[min(short, key=widths.__getitem__)] += 1
    return widths


def _total(widths: list[int]) -> int:
    return sum(widths) + len(_SEPARATOR) * (len(widths) - 1)


def _padded(value: str, room: int) -> str:
    shown = cut(value, room)
    return shown + " " * (room - cells(shown))
