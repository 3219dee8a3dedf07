"""The commands that read a session's screen, state, journal or name, and `list`."""

import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

from surrogate.api.sessions import WAIT_TIMEOUT
from surrogate.frontends.cli import output
from surrogate.frontends.cli.output import Shown, render, wants_json
from surrogate.frontends.cli.shared import (
    Machines,
    OrMessage,
    Target,
    Timeout,
    client,
    complete_session,
    even_on_error,
    parse_tags,
)
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Journals, Log, Outcome, Outcomes
from surrogate.model.states import Status
from surrogate.model.text import legible, on_host

app = typer.Typer()

_HOW_KNOWN = {
    "ancestry": "its first process is an ancestor of this one",
    "terminal": "this process has its terminal",
    "environment": "ZMX_SESSION or TMUX_PANE names it; no ancestor confirms that",
}


@app.command("read")
def read(
    session: Target,
    lines: Annotated[
        int | None, Option("-n", "--lines", help="Default: 20 lines, or 10 messages.")
    ] = None,
    conversation: Annotated[
        bool, Option("--conversation", help="An agent's last messages, as Markdown.")
    ] = False,
) -> Shown:
    """Print a session's last lines."""
    reading = client().read(session, lines, conversation=conversation)
    notes = output.dialog_notes(reading)
    if reading.status == Status.ENDED:
        status = "" if reading.exit_code is None else f"; status {reading.exit_code}"
        notes.append(f"its program has ended{status}")
    if conversation and reading.source == "screen":
        notes.append("no transcript is tied to this session for certain, so this is its screen")
    return Shown(reading, reading.text, notes)


@app.command("wait")
def wait(
    words: Annotated[
        list[str] | None, Argument(metavar="S [PATTERN]", autocompletion=complete_session)
    ] = None,
    any_of: Annotated[
        bool, Option("--any", help="The arguments are sessions; return with the first.")
    ] = False,
    every: Annotated[
        bool, Option("--every", help="The arguments are sessions; return once all are done.")
    ] = False,
    tag: Annotated[
        list[str] | None,
        Option("--tag", metavar="K=V", help="Instead of S: any session with the tag, or --every."),
    ] = None,
    machine: Machines = None,
    literal: Annotated[bool, Option("--text", help="PATTERN is literal text.")] = False,
    scrollback: Annotated[bool, Option("--all", help="Search earlier output too.")] = False,
    since: Annotated[
        str | None,
        Option(metavar="CURSOR", help="Search after an earlier result's cursor, or `now`."),
    ] = None,
    idle: Annotated[
        str | None, Option(metavar="DURATION", help="Wait for this much silence.")
    ] = None,
    or_message: OrMessage = False,
    timeout: Timeout = f"{WAIT_TIMEOUT:g}",
) -> Shown:
    """Wait until a turn or command ends or needs an answer, or until PATTERN appears.

    PATTERN is a regular expression, sought in what appeared since surrogate's last input there.
    """
    if any_of and every:
        raise BadInput("choose one of --any and --every")
    sessions, pattern = words, None
    if words and not (any_of or every):
        if len(words) > 2:
            raise BadInput("quote a pattern with spaces; for several sessions use --any or --every")
        sessions, pattern = words[:1], next(iter(words[1:]), None)
    if scrollback and (tag or every):
        raise BadInput(
            "--all searches earlier output for a pattern; --every waits for all sessions"
        )
    how: dict[str, Any] = {
        "pattern": pattern,
        "literal": literal,
        "scrollback": scrollback,
        "since": since,
        "idle": idle,
        "or_message": or_message,
        "timeout": timeout,
        "tags": parse_tags(tag) or None,
        "machine": machine,
    }
    if every:
        return _of_every(
            even_on_error(Outcomes, lambda: client().wait(sessions, every=True, **how))
        )
    result = even_on_error(Outcome, lambda: client().wait(sessions, **how))
    shown = _of_one(result)
    is_about_one = not (result.error and result.error.code in ("message-waiting", "mutual-wait"))
    if (any_of or tag) and is_about_one:
        return shown._replace(text=f"{result.alias}\n{shown.text}".rstrip())
    return shown


def _of_one(result: Outcome) -> Shown:
    shown = output.of_wait(result)
    if result.output is None or result.error:
        return shown
    code = "unknown" if result.exit_code is None else result.exit_code
    return shown._replace(text=f"{shown.text}\nexit code {code}".lstrip("\n"))


def _of_every(done: Outcomes) -> Shown:
    """A heading for each session. A margin keeps its words from passing for another's heading."""
    lines, notes = [], []
    for row in done.sessions:
        shown = _of_one(row)
        what = row.error.message.removeprefix(f"{row._title} ") if row.error else row.status
        lines.append(legible(f"{row._title}: {what}").replace("\n", " "))
        said = [] if shown.text == row.status else shown.text.splitlines()
        lines += [f"  {line}".rstrip() for line in said]
        notes += [f"{row._title}: {note}" for note in (*row.warnings, *shown.notes)]
    return Shown(done, "\n".join(lines), notes)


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
    if [start, stop, delete, bool(reads)].count(True) > 1:
        raise BadInput("--start, --stop and --delete each go with no other option")
    if session is None:
        if reads or start or stop or delete:
            raise BadInput("name a session; `surrogate log` alone lists the journals")
        return _shown_journals(client().logs(machine=machine))
    if machine:
        raise BadInput("--machine goes with the list of journals; S@MACHINE names a session there")
    if start or stop or delete:
        verb = client().log_start if start else client().log_stop if stop else client().log_delete
        receipt, done = verb(session), "started" if start else "stopped" if stop else "deleted"
        return Shown(receipt, f"{done} the journal of {receipt._title} id={receipt.id}")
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
        if grep is not None and not found.matches:
            notes.append("no line matches")
        return _shown_lines(found)._replace(notes=notes)
    if cmd is not None or lines is not None:
        raise BadInput("--follow goes with neither --cmd nor --lines")
    lines_before = last or (sys.maxsize if everything else None)
    for batch in client().log_follow(
        session, last=lines_before, grep=grep, context=context, since=since
    ):
        render(_shown_lines(batch))
        sys.stdout.flush()
    return Shown()


def _shown_lines(found: Log) -> Shown:
    if found.first_line and not found.text and not wants_json():
        print()  # The one line is empty, which is not the same as no line.
    return Shown(found, found.text)


def _shown_journals(found: Journals) -> Shown:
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
    return Shown(found, _aligned(rows), [] if rows else ["no journals"])


def _aligned(rows: list[list[str]]) -> str:
    """Rows as lines, padded in the columns that all of them have."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    padded = ([*map(str.ljust, row, widths), *row[len(widths) :]] for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in padded)


@app.command("explain")
def explain(session: Target) -> Shown:
    """Show a session's kind and state, with the evidence and the rule behind each."""
    found = client().explain(session)
    evidence = found.evidence.to_dict()
    hook = evidence.pop("hook", None)
    lines = [
        f"kind:   {found.ui_hint}, because {found.kind_rule}",
        f"status: {found.status}, because {found.status_rule}",
        *(f"  {key.replace('_', ' ')}: {value!r}" for key, value in evidence.items()),
    ]
    if hook:
        lines.append(legible(f"hooked: {'yes' if found.hooked else 'no'}; {hook}"))
    return Shown(found, "\n".join(lines), output.dialog_notes(found))


@app.command("list")
def list_sessions(
    bare: Annotated[bool, Option("--bare", help="Names only.")] = False,
    cwd: Annotated[bool, Option("--cwd", help="Add each session's folder.")] = False,
    limit: Annotated[int | None, Option("-n", min=1, help="Only the newest N.")] = None,
    machine: Machines = None,
) -> Shown:
    """List every session of both hosts, newest first."""
    if wants_json():
        return Shown(client().list(limit, machine=machine))
    listing = client()._quick_list(cwd, limit, machine=machine)
    rows, has_windows = [], not bare and any(row.window for row in listing.sessions)
    for row in listing.sessions:
        values = [row.session] if bare else [row.alias, row.session, row.host]
        if has_windows:
            values.append(row.window or "-")
        if cwd:
            values.append(row.folder)
        if not (row.responsive or bare):
            values.append("unresponsive")
        rows.append([legible(value) for value in values])
    return Shown(listing, _aligned(rows), [] if rows else ["no sessions"])


@app.command("alias")
def alias(session: Target) -> Shown:
    """Print a session's alias."""
    named = client().alias(session)
    return Shown(named, named.alias)


@app.command("whoami")
def whoami() -> Shown:
    """Print the caller's session, and how that is known."""
    me = client().whoami()
    if me.alias:
        # Any other source is an agent's daemon, as in `codex-thread`.
        how = _HOW_KNOWN.get(me.source, "its agent shows the name of this thread")
        text = f"{me.alias} ({on_host(me.host, me.session)}, by {me.source}: {how})"
    elif me.session:
        text = f"ancestry-only: this runs under zmx session {me.session}, which is not listed"
    elif me.candidates:
        text = f"one of {', '.join(me.candidates)}"
    else:
        text = "outside (in no tmux or zmx session)"
    return Shown(me, legible(text))
