"""The verbs for the queue, and for the stream of events."""

import sys
from typing import Annotated

from surrogate.frontends.cli import table
from surrogate.frontends.cli.calling import Shown, client, wants_json
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.options import Machines, complete_session
from surrogate.frontends.cli.render import to_json
from surrogate.frontends.cli.table import Column
from surrogate.model import durations
from surrogate.model.results import Result, audit_log

app = Verbs()

_COLUMNS = (*map(Column, ("ID", "TO", "FROM", "WAITS FOR", "EXPIRES")), Column("TEXT", 10))


@app.command("queue")
def queue(
    session: Annotated[str | None, Argument(metavar="[S]", autocompletion=complete_session)] = None,
    cancel: Annotated[
        str | None, Option(metavar="ID", help="Take it back, or dismiss its failure.")
    ] = None,
    machine: Machines = None,
) -> Shown:
    """List the messages that wait, and why."""
    found = client().queue(session, cancel=cancel, machine=machine)
    if found.cancelled:
        return Shown(found, f"cancelled id={found.cancelled}")
    rows = [
        [m.id, m.alias, m.sender, m.waits_for, durations.show(m.expires_in_seconds), m.text[:200]]
        for m in found.messages
    ]
    notes = [m.reason for m in found.messages if m.waits_for != "earlier"] or ["no message waits"]
    notes += [
        f"not delivered: id={m.id} from {m.sender} to {m.alias}: {m.message}"
        for m in found.undelivered
    ]
    return Shown(found, table.render(_COLUMNS, rows), notes)


@app.command("events", stays_running=True)
def events(
    sessions: Annotated[
        list[str] | None, Argument(metavar="[S]…", autocompletion=complete_session)
    ] = None,
    machine: Machines = None,
) -> Shown:
    """Print what happens in these sessions, or in all, one event a line."""
    stream = client().events(sessions or (), machine=machine)
    print("surrogate: following events from now on", file=sys.stderr, flush=True)
    for event in stream:
        facts = event.to_dict()
        line = to_json(Result().to_dict() | facts) if wants_json() else audit_log.event_line(facts)
        print(line, flush=True)
    return Shown()
