"""The commands that look at many sessions: listings, searches, the queue, `prime` and `brief`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from surrogate.api.fleet import FIND_LINES, PEEK_LINES, SNIPPET_LINES
from surrogate.frontends.cli import tables
from surrogate.frontends.cli.output import Shown
from surrogate.frontends.cli.shared import (
    Machines,
    Tags,
    client,
    complete_session,
    even_on_error,
    parse_tags,
)
from surrogate.frontends.cli.tables import Column
from surrogate.model import durations
from surrogate.model.errors import BadInput, Error
from surrogate.model.results.audit_log import visible
from surrogate.model.results.fleet import (
    Brief,
    BriefConfig,
    Briefed,
    Briefs,
    Listing,
    NotBriefed,
    Primer,
    Teammate,
)
from surrogate.model.results.session import Identity
from surrogate.model.text import legible, on_host

if TYPE_CHECKING:
    from surrogate.brief.config import BriefOptions

app = typer.Typer()

HintLines = Annotated[
    int, Option("-n", "--lines", min=1, help="Draw the snippet from this many last lines.")
]
Lines = Annotated[int, Option("-n", "--lines", min=1, help="Last lines of each session.")]
Recent = Annotated[
    str | None, Option("--recent", metavar="N|DURATION", help="This many, or those active within.")
]
Project = Annotated[
    str | None, Option("--project", metavar="P", help="In a git checkout of this name.")
]
Folder = Annotated[str | None, Option("--cwd", metavar="D", help="In or below this folder.")]

_NOT_LIVE = {
    "detached": "that nobody is attached to; --detached adds those",
    "quiet": "quiet for too long; --recent 7d looks further back",
    "ended": "ended",
    "unresponsive": "unresponsive",
}

_NAMED = 20  # `prime` names so many workers.
_PRIME_COMMANDS = {
    "who": "sessions, their state and their last words",
    "find QUERY": "which session shows this text",
    "read S": "its last lines; --conversation for an agent's messages",
    "type --wait S 'TEXT'": "message an agent and print its reply",
    "type --queue S 'TEXT'": "deliver a message now, or as soon as S can take it",
    "run S 'CMD'": "run a command in a shell: its output and exit code",
    "wait S [PATTERN]": "until the turn ends, or the pattern appears",
    "new -- CMD": "start a detached session",
    "cancel S, restart S": "stop a turn; bring back a session that has ended",
    "answer S N --dialog ID": "N is a number, yes or no; only no, unless you started S",
    "handoff S": "ask a person to take over",
    "audit show ID": "check who sent a message",
    "help VERB": "all options; any verb takes --json",
}

_QUEUE_COLUMNS = (*map(Column, ("ID", "TO", "FROM", "WAITS FOR", "EXPIRES")), Column("TEXT", 10))


@app.command("who")
def who(
    lines: HintLines = SNIPPET_LINES,
    recent: Recent = None,
    project: Project = None,
    cwd: Folder = None,
    tags: Tags = None,
    needs_person: Annotated[
        bool, Option("--needs-person", help="Only those that wait for a person, and why.")
    ] = False,
    lost: Annotated[bool, Option("--lost", help="Only those that went with their host.")] = False,
    summary: Annotated[
        bool, Option("--summary", help="One line of counts, for a status bar.")
    ] = False,
    machine: Machines = None,
) -> Shown:
    """List sessions with their state and a snippet: the newest 20 by default."""
    try:
        found = client().who(
            project=project,
            cwd=cwd,
            tags=parse_tags(tags),
            recent=recent,
            needs_person=needs_person,
            lost=lost,
            summary=summary,
            machine=machine,
            lines=lines,
        )
    except Error as error:
        if not summary or isinstance(error, BadInput):
            raise
        return Shown(error.result, "sessions unknown")  # A status bar shows only stdout.
    if summary:
        return tables.of_summary(found)
    if needs_person:
        return tables.of_needs(found)
    total = found.total_count
    notes = []
    if total > found.count:
        notes.append(f"the newest {found.count} of {total}; --recent {total} for all")
    if lost:
        notes += [f"to bring back: {way}" for way in found.next]
    return tables.of_listing(found, "no lost sessions" if lost else _none_of(found), *notes)


@app.command("active")
def active(
    everything: Annotated[bool, Option("--all", help="Add detached sessions.")] = False,
    machine: Machines = None,
) -> Shown:
    """List the sessions that someone is attached to."""
    nothing = "no sessions" if everything else "no attached sessions; --all adds detached ones"
    found = client().active(all=everything, machine=machine)
    return tables.of_listing(found, nothing, clients=True)


@app.command("live")
def live(
    here: Annotated[bool, Option("--here", help="Only in the caller's project.")] = False,
    everything: Annotated[bool, Option("--all", help="Show bare shell prompts.")] = False,
    detached: Annotated[bool, Option("--detached", help="Add detached sessions.")] = False,
    lines: HintLines = SNIPPET_LINES,
    recent: Recent = None,
    project: Project = None,
    cwd: Folder = None,
    tags: Tags = None,
    machine: Machines = None,
) -> Shown:
    """List attached sessions that were active within 2 h, latest first."""
    found = client().live(
        here=here,
        all=everything,
        detached=detached,
        project=project,
        cwd=cwd,
        tags=parse_tags(tags),
        recent=recent,
        lines=lines,
        machine=machine,
    )
    notes = []
    if hidden := found.hidden_low_signal_count:
        notes.append(f"{hidden} bare shell prompt(s) hidden; --all shows them")
    if shell := found.current_shell:
        notes.append(f"this shell runs under zmx session {shell.session}, which zmx does not list")
    counts = found.left_out.to_dict().items()
    notes += [f"left out: {count} {_NOT_LIVE[cause]}" for cause, count in counts if count]
    return tables.of_listing(found, "no live sessions", *notes)


@app.command("find")
def find(
    query: Annotated[str, Argument(metavar="QUERY", help="Literal text.")],
    lines: Lines = FIND_LINES,
    context: Annotated[
        int, Option("-C", "--context", min=0, help="Lines to show around a match.")
    ] = 1,
    machine: Machines = None,
) -> Shown:
    """Search every session, ignoring case."""
    found = client().find(query, lines=lines, context=context, machine=machine)
    return tables.in_blocks(found, f"no session shows {query!r} in its last {lines} lines")


@app.command("peek")
def peek(
    lines: Lines = PEEK_LINES,
    pattern: Annotated[
        str | None,
        Option("--filter", metavar="P", help="A regular expression that a line must match."),
    ] = None,
    machine: Machines = None,
) -> Shown:
    """Print the last lines of every session."""
    found = client().peek(lines=lines, filter=pattern, machine=machine)
    return tables.in_blocks(found, _none_of(found))


def _none_of(listing: Listing) -> str:
    return "no session matches" if listing._any_session else "no sessions"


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
        [
            *(m.id, m._title, m._sender_title or m.sender, m.waits_for),
            *(durations.show(m.expires_in_seconds), m.text[:200]),
        ]
        for m in found.messages
    ]
    notes = [m.reason for m in found.messages if m.waits_for != "earlier"] or ["no message waits"]
    notes += [
        f"not delivered: id={m.id} from {m._sender_title or m.sender} to {m._title}: {m.message}"
        for m in found.undelivered
    ]
    return Shown(found, tables.table(_QUEUE_COLUMNS, rows), notes)


@app.command("prime")
def prime() -> Shown:
    """What an agent needs first: who it is, who is live, the rules and the commands."""
    primer = client().prime()
    more, widest = primer.total_count - primer.count, max(map(len, _PRIME_COMMANDS))
    lines = [
        legible(_who_you_are(primer._identity)),
        *map(legible, _your_team(primer)),
        "",
        f"Other live sessions: {primer.total_count}. S below is an alias or a session's name.",
        *tables.as_table(primer.sessions).splitlines(),
        *([f"and {more} more: surrogate who --recent {primer._listed_count}"] if more else []),
        *tables.pauses(primer, primer._paused_aliases),
        "",
        "Rules:",
        *(f"- {rule}" for rule in primer.rules),
        "",
        "Commands:",
        *(f"  surrogate {usage:{widest}}  {purpose}" for usage, purpose in _PRIME_COMMANDS.items()),
    ]
    return Shown(primer, "\n".join(lines))


def _your_team(primer: Primer) -> Iterator[str]:
    events = "waits at a dialog, fails a turn, stalls, ends or finishes a task"
    if lead := primer.lead:
        told = f"is sent a message when a worker {events}" if lead.reports else "is not told of you"
        yield f"Your lead is {lead._title}. It {told}."
    if reported := _named([each for each in primer.workers if each.reports]):
        yield f"Your workers: {reported}."
        yield f"You are sent a message when one {events}, so you can end your turn."
    if others := _named([each for each in primer.workers if not each.reports]):
        yield f"You are not told of these workers of yours, so `wait` for them: {others}."


def _named(workers: Sequence[Teammate]) -> str:
    more = f" and {len(workers) - _NAMED} more" if len(workers) > _NAMED else ""
    return ", ".join(each._title for each in workers[:_NAMED]) + more


def _who_you_are(me: Identity) -> str:
    if me.alias:
        return f"You are {me.alias} ({on_host(me.host, me.session)})."
    if me.session:
        return f"You are under zmx session {me.session}, which is not listed (ancestry-only)."
    if me.candidates:
        return f"You are one of {', '.join(me.candidates)}."
    return "You are in no tmux or zmx session; your messages come from `outside`."


@app.command("brief")
def brief(
    words: Annotated[
        list[str] | None, Argument(metavar="[N | S…]", autocompletion=complete_session)
    ] = None,
    here: Annotated[bool, Option("--here", help="Only in the caller's project.")] = False,
    everything: Annotated[bool, Option("--all", help="Add bare shell prompts.")] = False,
    detached: Annotated[bool, Option("--detached", help="Add detached sessions.")] = False,
    recent: Recent = None,
    project: Project = None,
    cwd: Folder = None,
    tags: Tags = None,
    lines: Annotated[
        str | None, Option("-n", "--lines", metavar="N", help="Lines of history to send.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", "--openrouter-model", metavar="M", help="Who answers.")
    ] = None,
    provider: Annotated[
        str | None,
        Option("--provider", "--inference-provider", metavar="P", help="Tried first."),
    ] = None,
    no_fallbacks: Annotated[bool, Option("--no-fallbacks", help="Use no other provider.")] = False,
    temperature: Annotated[str | None, Option(metavar="T", help="From 0 to 2.")] = None,
    max_completion_tokens: Annotated[
        str | None, Option(metavar="N", help="For each answer, its reasoning included.")
    ] = None,
    api_url: Annotated[
        str | None, Option(metavar="URL", help="The address of chat completions.")
    ] = None,
    config: Annotated[
        Path | None,
        Option(metavar="PATH", exists=True, dir_okay=False, help="In place of brief.conf."),
    ] = None,
    no_config: Annotated[bool, Option("--no-config", help="Read no file.")] = False,
    show_config: Annotated[
        bool, Option("--show-config", help="Show the settings and where each comes from.")
    ] = False,
) -> Shown:
    """Have a model say which sessions need you, the most urgent first.

    Takes the sessions of `live`, its first N, or those named. Their history is redacted and then
    sent to OpenRouter, one call for each.
    """
    chosen: BriefOptions = {
        "lines": lines,
        "model": model,
        "provider": provider,
        "no_fallbacks": no_fallbacks,
        "temperature": temperature,
        "max_completion_tokens": max_completion_tokens,
        "api_url": api_url,
        "config": config,
        "no_config": no_config,
    }
    if show_config:
        return _shown_config(client().brief_config(**chosen))
    names, count = words or [], None
    if len(names) == 1 and names[0].isdecimal():
        names, count = [], int(names[0][:9])
    result = even_on_error(
        Briefs,
        lambda: client().brief(
            names,
            count=count,
            here=here,
            all=everything,
            detached=detached,
            project=project,
            cwd=cwd,
            tags=parse_tags(tags),
            recent=recent,
            **chosen,
        ),
    )
    blocks = [_brief_block(one, _brief_lines(one.brief)) for one in result.briefs]
    blocks += [_brief_block(one, [f"NO BRIEF: {one.error.message}"]) for one in result.failed]
    notes = [] if blocks else ["no live sessions; --detached and --all add more"]
    return Shown(result, "\n\n".join(blocks), notes)


def _shown_config(config: BriefConfig) -> Shown:
    absent = " (absent)" if config.config_file and not config._file_exists else ""
    lines = [f"{key}={value}  # {config.sources[key]}" for key, value in config._as_written.items()]
    return Shown(config, "\n".join([f"# file: {config.config_file or 'none'}{absent}", *lines]))


def _brief_lines(answer: Brief) -> list[str]:
    return [
        f"ATTENTION REQUIRED: {'yes' if answer.attention_required else 'no'}",
        f"PRIORITY: {answer.priority}",
        f"SIGNAL QUALITY: {answer.signal_quality}",
        f"STATUS: {answer.status}",
        f"NEXT STEP: {answer.next_step}",
    ]


def _brief_block(one: Briefed | NotBriefed, lines: list[str]) -> str:
    about = ", ".join(filter(None, (one.session, one._project, one.status)))
    return "\n".join(map(visible, [f"{one.alias} ({about})", *(f"  {line}" for line in lines)]))
