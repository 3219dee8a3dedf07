"""How listings of sessions read."""

from collections.abc import Sequence

from surrogate.frontends.cli import table
from surrogate.frontends.cli.calling import Shown
from surrogate.frontends.cli.table import Column
from surrogate.model.results.fleet import Listing, Match, SessionRow
from surrogate.model.text import legible, on_host

_COLUMNS = (
    Column("ALIAS"),
    Column("STATUS"),
    Column("SESSION", 10),
    Column("KIND"),
    Column("QUIET"),
    Column("PROJECT", 8),
    Column("SNIPPET", 10),
)


def shown(listing: Listing, if_none: str, *more: str, clients: bool = False) -> Shown:
    paused = [row.alias for row in listing.sessions if row._paused]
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
    notes = pauses(listing, [row.alias for row in listing.sessions if row._paused])
    return Shown(
        listing, table.render(columns, values), notes + ["nobody is needed"] * (not values)
    )


def as_table(rows: Sequence[SessionRow], clients: bool = False) -> str:
    columns, values = list(_COLUMNS), [_values(row) for row in rows]

    def insert(place: int, heading: str, cells: list[str]) -> None:
        columns.insert(place, Column(heading))
        for line, cell in zip(values, cells, strict=True):
            line.insert(place, cell)

    # These take room from the snippet, so they appear only when they say something.
    if any(row.draft for row in rows):
        insert(4, "DRAFT", ["yes" if row.draft else "-" for row in rows])
    if any(row.agent for row in rows):
        insert(4, "AGENT", [row.agent or "-" for row in rows])
    if any(row.window for row in rows):
        insert(3, "WINDOW", [row.window or "-" for row in rows])
    if clients:
        insert(3, "CLIENTS", [str(row.clients) for row in rows])
    return table.render(columns, values)


def pauses(listing: Listing, aliases: Sequence[str]) -> list[str]:
    scope = "all input" if listing._all_paused else aliases and f"input to {', '.join(aliases)}"
    return [f"{scope} is paused until a person runs `surrogate resume`"] if scope else []


def in_blocks(listing: Listing, if_none: str) -> Shown:
    """For `find` and `peek`: a heading for each session, and then its lines."""
    blocks = []
    for row in listing.sessions:
        heading = legible(f"{row.alias} ({on_host(row.host, row.session)}) {row.status}")
        lines = _in_context(row.matches) or [f"  {line}".rstrip() for line in row.lines]
        blocks.append("\n".join([table.cut(heading, table.width()), *map(legible, lines)]))
    return Shown(listing, "\n\n".join(blocks), [] if blocks else [if_none])


def _values(row: SessionRow) -> list[str]:
    quiet, project = row.last_active if row._answered else "-", row.project_hint or "-"
    return [row.alias, row.status, row.session, row.ui_hint, quiet, project, row.snippet]


def _in_context(matches: Sequence[Match]) -> list[str]:
    """Lines that two matches share are shown once, and a gap between matches is marked."""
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
