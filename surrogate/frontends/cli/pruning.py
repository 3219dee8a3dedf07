"""The verbs that end sessions."""

from typing import Annotated

import typer

from surrogate.frontends.cli.options import complete_session
from surrogate.model.errors import BadInput, Error
from surrogate.model.result import Result

app = typer.Typer()

Names = Annotated[list[str] | None, typer.Argument(metavar="[S]…", autocompletion=complete_session)]
Stale = Annotated[bool, typer.Option("--stale", help="Take the sessions that `stale` lists.")]
OlderThan = Annotated[
    str | None,
    typer.Option(
        "--older-than", metavar="DURATION", help="Quiet this long. Default: 24; bare, it is hours."
    ),
]
NameFilter = Annotated[
    str | None,
    typer.Option("--filter", metavar="P", help="A regular expression on name and alias."),
]
Limit = Annotated[int | None, typer.Option("--limit", metavar="N", min=1, help="At most N.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="End the stale sessions; do not preview.")]
Preview = Annotated[bool, typer.Option("--dry-run", help="End nothing, even with --yes.")]


@app.command("prune-sessions")
def prune_sessions(
    names: Names = None,
    stale: Stale = False,
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
) -> Result:
    """End these sessions, or the stale ones. Never the caller's, never an attached one."""
    if bool(names) == stale:
        raise BadInput("name the sessions to end or give --stale, but not both")
    if not names:
        return sweep(older_than, pattern, limit, yes, dry_run)
    if (older_than, pattern, limit) != (None, None, None):
        raise BadInput("--older-than, --filter and --limit go with --stale, not with names")
    from surrogate.fleet import pruning

    return pruning.named(names, dry_run)


@app.command("sweep")
def sweep(
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
) -> Result:
    """End the stale sessions. A preview unless --yes."""
    from surrogate.fleet import pruning, staleness

    criteria = staleness.criteria(older_than, pattern, limit)
    return pruning.sweep(criteria) if yes and not dry_run else pruning.preview(criteria)


@app.command("cull", hidden=True)
def cull(
    names: Names = None,
    stale: Stale = False,
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
) -> Result:
    """The old name of prune-sessions."""
    try:
        result = prune_sessions(names, stale, older_than, pattern, limit, yes, dry_run)
    except Error as failure:
        result = failure.result()
    return result._replace(warnings=["`cull` is now `prune-sessions`", *result.warnings])
