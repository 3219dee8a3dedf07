"""The verbs about other machines."""

from typing import Annotated

from surrogate.frontends.cli import table
from surrogate.frontends.cli.calling import Shown, client
from surrogate.frontends.cli.declaring import Option, Verbs
from surrogate.frontends.cli.table import Column
from surrogate.model.results.machine import MachineRow
from surrogate.model.text import legible

app = Verbs()

_COLUMNS = (
    *map(Column, ("MACHINE", "VERSION", "ROUND TRIP")),
    Column("SSH", 10),
    Column("NOTE", 10),
)


@app.command("machines")
def machines() -> Shown:
    """List the machines in machines.toml: each one's version and round trip, or its trouble."""
    found = client().machines()
    rows = [[found.name, found.version, "-", "-", "this machine"], *map(_values, found.machines)]
    notes = [legible(f"{row.name}: {row.fix}") for row in found.machines if row.fix]
    notes += ["no other machine is in machines.toml"] * (not found.count)
    return Shown(found, table.render(_COLUMNS, rows), notes)


@app.command("far-end")
def far_end(
    agent: Annotated[
        str | None,
        Option(metavar="MACHINE", help="Every caller is an agent on the machine of this name."),
    ] = None,
) -> None:
    """Serve one call from another machine. ssh runs this, and authorized_keys can name it."""
    from surrogate.frontends import far_end as frontends_far_end

    frontends_far_end.main(agent)


def _values(row: MachineRow) -> list[str]:
    note = row.error.message if row.error else "an agent's rights only" * bool(row.restricted)
    time = "-" if row.round_trip_ms is None else f"{row.round_trip_ms} ms"
    return [row.name, row.version or "-", time, row.ssh, note]
