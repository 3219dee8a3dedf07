"""The verbs that look at all sessions, and `rename`."""

from typing import Annotated

from surrogate.api.fleet import FIND_LINES, PEEK_LINES, SNIPPET_LINES
from surrogate.frontends.cli import listings, options
from surrogate.frontends.cli.calling import Shown, client
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.options import Machines, Tags, Target
from surrogate.frontends.cli.pruning import Limit, NameFilter, OlderThan
from surrogate.model.results.fleet import Listing

app = Verbs()

HintLines = Annotated[
    int, Option("-n", "--lines", min=1, help="Draw the snippet from this many last lines.")
]
Lines = Annotated[int, Option("-n", "--lines", min=1, help="Last lines of each session.")]
Recent = Annotated[
    str | None,
    Option("--recent", metavar="N|DURATION", help="This many, or those active within."),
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
    machine: Machines = None,
) -> Shown:
    """List sessions with their state and a snippet: the newest 20 by default."""
    found = client().who(
        project=project,
        cwd=cwd,
        tags=options.tags(tags),
        recent=recent,
        needs_person=needs_person,
        machine=machine,
        lines=lines,
    )
    if needs_person:
        return listings.of_needs(found)
    total = found.total_count
    cut = [f"the newest {found.count} of {total}; --recent {total} for all"] * (total > found.count)
    return listings.shown(found, _none_of(found), *cut)


@app.command("active")
def active(
    everything: Annotated[bool, Option("--all", help="Add detached sessions.")] = False,
    machine: Machines = None,
) -> Shown:
    """List the sessions that someone is attached to."""
    nothing = "no sessions" if everything else "no attached sessions; --all adds detached ones"
    return listings.shown(client().active(all=everything, machine=machine), nothing, clients=True)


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
        tags=options.tags(tags),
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
    return listings.shown(found, "no live sessions", *notes)


@app.command("stale")
def stale(
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    machine: Machines = None,
) -> Shown:
    """List what a sweep would take, the longest quiet first."""
    found = client().stale(older_than=older_than, filter=pattern, limit=limit, machine=machine)
    return listings.shown(found, "no stale sessions")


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
    return listings.in_blocks(found, f"no session shows {query!r} in its last {lines} lines")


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
    return listings.in_blocks(found, _none_of(found))


@app.command("rename")
def rename(session: Target, name: Annotated[str, Argument(metavar="NAME")]) -> Shown:
    """Give a session a chosen alias, for as long as it lives."""
    renamed = client().rename(session, name)
    return Shown(renamed, f"{renamed.previous_alias} is now {renamed.alias}")


def _none_of(listing: Listing) -> str:
    return "no session matches" if listing._any_session else "no sessions"
