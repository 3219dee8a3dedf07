"""The verbs that look at all sessions, and `rename`."""

from typing import Annotated

import typer

from surrogate.frontends.cli import options
from surrogate.frontends.cli.options import Tags, Target
from surrogate.frontends.cli.pruning import Limit, NameFilter, OlderThan
from surrogate.model.result import Result

app = typer.Typer()

HintLines = Annotated[
    int, typer.Option("-n", "--lines", min=1, help="Draw the snippet from this many last lines.")
]
Lines = Annotated[int, typer.Option("-n", "--lines", min=1, help="Last lines of each session.")]
Recent = Annotated[
    str | None,
    typer.Option("--recent", metavar="N|DURATION", help="This many, or those active within."),
]
Project = Annotated[
    str | None, typer.Option("--project", metavar="P", help="In a git checkout of this name.")
]
Folder = Annotated[str | None, typer.Option("--cwd", metavar="D", help="In or below this folder.")]


@app.command("prime")
def prime() -> Result:
    """What an agent needs first: who it is, who is live, the rules and the commands."""
    from surrogate.fleet import prime

    return prime.prime()


@app.command("who")
def who(
    lines: HintLines = 10,
    recent: Recent = None,
    project: Project = None,
    cwd: Folder = None,
    tags: Tags = None,
) -> Result:
    """List sessions with their state and a snippet: the newest 20 by default."""
    from surrogate.fleet import listings

    return listings.who(listings.Filters(recent, project, cwd, options.tags(tags)), lines)


@app.command("active")
def active(
    everything: Annotated[bool, typer.Option("--all", help="Add detached sessions.")] = False,
) -> Result:
    """List the sessions that someone is attached to."""
    from surrogate.fleet import listings

    return listings.active(everything)


@app.command("live")
def live(
    here: Annotated[bool, typer.Option("--here", help="Only in the caller's project.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Show bare shell prompts.")] = False,
    detached: Annotated[bool, typer.Option("--detached", help="Add detached sessions.")] = False,
    lines: HintLines = 10,
    recent: Recent = None,
    project: Project = None,
    cwd: Folder = None,
    tags: Tags = None,
) -> Result:
    """List attached sessions that were active within 2 h, latest first."""
    from surrogate.fleet import listings

    filters = listings.Filters(recent, project, cwd, options.tags(tags), here, everything, detached)
    return listings.live(filters, lines)


@app.command("stale")
def stale(older_than: OlderThan = None, pattern: NameFilter = None, limit: Limit = None) -> Result:
    """List what a sweep would take, the longest quiet first."""
    from surrogate.fleet import pruning, staleness

    return pruning.stale(staleness.criteria(older_than, pattern, limit))


@app.command("find")
def find(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Literal text.")],
    lines: Lines = 200,
    context: Annotated[
        int, typer.Option("-C", "--context", min=0, help="Lines to show around a match.")
    ] = 1,
) -> Result:
    """Search every session, ignoring case."""
    from surrogate.fleet import search

    return search.find(query, lines, context)


@app.command("peek")
def peek(
    lines: Lines = 5,
    pattern: Annotated[
        str | None,
        typer.Option("--filter", metavar="P", help="A regular expression that a line must match."),
    ] = None,
) -> Result:
    """Print the last lines of every session."""
    from surrogate.fleet import search

    return search.peek(lines, pattern)


@app.command("rename")
def rename(session: Target, name: Annotated[str, typer.Argument(metavar="NAME")]) -> Result:
    """Give a session a chosen alias, for as long as it lives."""
    from surrogate.verbs import rename

    return rename.rename(session, name)
