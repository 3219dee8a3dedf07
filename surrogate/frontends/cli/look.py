"""The verbs that look at one session, or name them all."""

from typing import Annotated

from surrogate.api.looking import WAIT_TIMEOUT
from surrogate.frontends.cli import outcomes
from surrogate.frontends.cli.calling import Shown, client, kept, wants_json
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.options import Machines, OrMessage, Target, Timeout, complete_session
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Outcome
from surrogate.model.states import Status
from surrogate.model.text import legible, on_host

app = Verbs()

_HOW = {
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
    notes = outcomes.dialog_notes(reading)
    if reading.status == Status.ENDED:
        notes.append(f"its program has ended; status {reading.exit_code}")
    if conversation and reading.source == "screen":
        notes.append("no transcript is tied to this session for certain, so this is its screen")
    return Shown(reading, reading.text, notes)


@app.command("wait")
def wait(
    words: Annotated[list[str], Argument(metavar="S [PATTERN]", autocompletion=complete_session)],
    any_of: Annotated[
        bool, Option("--any", help="The arguments are sessions; return with the first.")
    ] = False,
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
    if len(words) > 2 and not any_of:
        raise BadInput("quote a pattern that holds spaces; for several sessions use --any")
    sessions = words if any_of else words[:1]
    pattern = None if any_of or len(words) == 1 else words[1]
    result = kept(
        Outcome,
        lambda: client().wait(
            sessions,
            pattern,
            literal=literal,
            scrollback=scrollback,
            since=since,
            idle=idle,
            or_message=or_message,
            timeout=timeout,
        ),
    )
    shown = outcomes.of_wait(result)
    text = shown.text
    if result.output is not None and not result.error:
        code = "unknown" if result.exit_code is None else result.exit_code
        text = f"{text}\nexit code {code}".lstrip("\n")
    is_about_one = not (result.error and result.error.code in ("message-waiting", "mutual-wait"))
    return shown._replace(
        text=f"{result.alias}\n{text}".rstrip() if any_of and is_about_one else text
    )


@app.command("explain")
def explain(session: Target) -> Shown:
    """Show a session's kind and state, with the evidence and the rule behind each."""
    found = client().explain(session)
    evidence = found.evidence.to_dict()
    lines = [
        f"kind:   {found.ui_hint}, because {found.kind_rule}",
        f"status: {found.status}, because {found.status_rule}",
        *(f"  {key.replace('_', ' ')}: {value!r}" for key, value in evidence.items()),
    ]
    return Shown(found, "\n".join(lines), outcomes.dialog_notes(found))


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
        values += [row.window or "-"] * has_windows + [row.folder] * cwd
        values += ["unresponsive"] * (not (row.responsive or bare))
        rows.append([legible(value) for value in values])
    widths = [max(len(row[n]) for row in rows) for n in range(min(map(len, rows), default=0))]
    padded = ([*map(str.ljust, row, widths), *row[len(widths) :]] for row in rows)
    text = "\n".join("  ".join(row).rstrip() for row in padded)
    return Shown(listing, text, [] if rows else ["no sessions"])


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
        how = _HOW.get(me.source, "its agent shows the name of this thread")
        text = f"{me.alias} ({on_host(me.host, me.session)}, by {me.source}: {how})"
    elif me.session:
        text = f"ancestry-only: this runs under zmx session {me.session}, which is not listed"
    elif me.candidates:
        text = f"one of {', '.join(me.candidates)}"
    else:
        text = "outside (in no tmux or zmx session)"
    return Shown(me, legible(text))
