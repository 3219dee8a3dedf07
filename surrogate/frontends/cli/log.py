"""`log`."""

import sys
from typing import Annotated

from surrogate.frontends.cli.calling import Shown, client, wants_json
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.options import Machines, complete_session
from surrogate.frontends.cli.render import render
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Journals, Log
from surrogate.model.text import legible

app = Verbs()


@app.command("log")
def log(
    session: Annotated[
        str | None,
        Argument(metavar="[S]", help="With none: list them.", autocompletion=complete_session),
    ] = None,
    last: Annotated[
        int | None, Option("-n", help="The last N lines or matches. Default: 100 lines.")
    ] = None,
    cmd: Annotated[
        str | None, Option(metavar="ID", help="The output of one `run`, or of the `last`.")
    ] = None,
    grep: Annotated[
        str | None, Option(metavar="PATTERN", help="Matching lines, with their numbers.")
    ] = None,
    context: Annotated[int, Option("-C", metavar="N", help="Lines around a match.")] = 0,
    lines: Annotated[str | None, Option(metavar="A:B", help="A range of lines.")] = None,
    since: Annotated[
        str | None, Option(metavar="CURSOR", help="What came after an earlier result.")
    ] = None,
    follow: Annotated[bool, Option("-f", "--follow", help="Go on until the session ends.")] = False,
    everything: Annotated[bool, Option("--all", help="Leave nothing out.")] = False,
    start: Annotated[bool, Option("--start", help="Keep all output from now on.")] = False,
    stop: Annotated[bool, Option("--stop", help="Keep no more.")] = False,
    delete: Annotated[bool, Option("--delete", help="Remove the journal.")] = False,
    machine: Machines = None,
) -> Shown:
    """Print or search all that a session has printed, also after its end."""
    reads = context or follow or everything or {last, cmd, grep, lines, since} != {None}
    if start + stop + delete + bool(reads) > 1:
        raise BadInput("--start, --stop and --delete each go with no other option")
    if session is None:
        if reads or start or stop or delete:
            raise BadInput("name a session; `surrogate log` alone lists the journals")
        return _listing(client().logs(machine=machine))
    if machine:
        raise BadInput("--machine goes with the list of journals; S@MACHINE names a session there")
    if start or stop or delete:
        verb = client().log_start if start else client().log_stop if stop else client().log_delete
        receipt, done = verb(session), "started" if start else "stopped" if stop else "deleted"
        return Shown(receipt, f"{done} the journal of {receipt.alias} id={receipt.id}")
    if not follow:
        found = client().log(
            session,
            last=last,
            cmd=cmd,
            grep=grep,
            context=context,
            lines=lines,
            since=since,
            all=everything,
        )
        notes = [f"for the rest: {next_command}" for next_command in found.next]
        return _shown(found)._replace(
            notes=notes + ["no line matches"] * (grep is not None and not found.matches)
        )
    if cmd is not None or lines is not None:
        raise BadInput("--follow goes with neither --cmd nor --lines")
    lines_before = last or (sys.maxsize if everything else None)
    for batch in client().log_follow(
        session, last=lines_before, grep=grep, context=context, since=since
    ):
        render(_shown(batch))
        sys.stdout.flush()
    return Shown()


def _shown(found: Log) -> Shown:
    if found.first_line and not found.text and not wants_json():
        print()  # The one line is empty, which is not the same as no line.
    return Shown(found, found.text)


def _listing(found: Journals) -> Shown:
    rows = [
        [
            row.alias,
            legible(row.session),
            row.host,
            f"{row.bytes / 2**20:.1f} MiB" if row.bytes >= 2**20 else f"{row.bytes // 1024} KiB",
            f"{row.lines} lines",
            "ended" if row.ended else "writing" if row.keeps == "all" else "open",
            row.id,
        ]
        for row in found.journals
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return Shown(found, text, [] if rows else ["no journals"])
