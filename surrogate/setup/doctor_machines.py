"""The doctor's checks of other machines."""

from surrogate import __version__
from surrogate.model.caller import Context
from surrogate.model.errors import Error
from surrogate.model.results.machine import MachineRow
from surrogate.remote import verbs
from surrogate.setup.doctor_check import OFF, OK, Check, failed


def checks(context: Context) -> dict[str, Check]:
    try:
        found = verbs.machines(context)
    except Error as error:
        return {"machines": failed(error.message, fix="mend that file")}
    if not found.count:
        return {"machines": Check(OFF, "no other machine is in machines.toml")}
    own = Check(OK, f"this one signs as @{found.name}")
    return {"machines": own, **{f"machine {row.name}": _of(row) for row in found.machines}}


def _of(row: MachineRow) -> Check:
    if row.error:
        return failed(row.error.message, fix=row.fix or "try again")
    facts = [f"surrogate {row.version} answers in {row.round_trip_ms} ms"]
    facts += [f"this machine has {__version__}"] * (row.version != __version__)
    facts += ["the key has an agent's rights only"] * bool(row.restricted)
    return Check(OK, "; ".join(facts))
