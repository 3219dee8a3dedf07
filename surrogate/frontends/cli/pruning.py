"""The verbs that end sessions."""

from typing import Annotated

from surrogate.frontends.cli import listings, options
from surrogate.frontends.cli.calling import Shown, client, kept
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.options import Tags, complete_session
from surrogate.model.errors import BadInput, Error
from surrogate.model.results.fleet import Pruned
from surrogate.model.text import legible, on_host

app = Verbs()

Names = Annotated[list[str] | None, Argument(metavar="[S]…", autocompletion=complete_session)]
Stale = Annotated[bool, Option("--stale", help="Take the sessions that `stale` lists.")]
OlderThan = Annotated[
    str | None,
    Option(
        "--older-than", metavar="DURATION", help="Quiet this long. Default: 24; bare, it is hours."
    ),
]
NameFilter = Annotated[
    str | None,
    Option("--filter", metavar="P", help="A regular expression on name and alias."),
]
Limit = Annotated[int | None, Option("--limit", metavar="N", min=1, help="At most N.")]
Yes = Annotated[bool, Option("--yes", "-y", help="End the stale sessions; do not preview.")]
Preview = Annotated[bool, Option("--dry-run", help="End nothing, even with --yes.")]


@app.command("prune-sessions")
def prune_sessions(
    names: Names = None,
    stale: Stale = False,
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
    tag: Tags = None,
) -> Shown:
    """End these sessions, the tagged or the stale ones. Never the caller's or an attached one."""
    if bool(names) + bool(tag) + stale != 1:
        raise BadInput("name the sessions to end, or give --tag or --stale; choose one")
    if stale:
        return sweep(older_than, pattern, limit, yes, dry_run)
    if (older_than, pattern, limit) != (None, None, None):
        raise BadInput("--older-than, --filter and --limit go with --stale, not with names or tags")
    tags = options.tags(tag)
    ended = kept(Pruned, lambda: client().prune_sessions(names or (), tags=tags, dry_run=dry_run))
    return _ended(ended, "no session has these tags")


@app.command("sweep")
def sweep(
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
) -> Shown:
    """End the stale sessions. A preview unless --yes."""
    result = kept(
        Pruned,
        lambda: client().sweep(
            older_than=older_than, filter=pattern, limit=limit, yes=yes, dry_run=dry_run
        ),
    )
    if not result.dry_run:
        return _ended(result)
    if not result.count:
        return Shown(result, notes=["no stale sessions"])
    text = f"{listings.as_table(result.sessions)}\ndry run: would prune {result.count} session(s)"
    return Shown(result, text, [f"to prune them: {next_command}" for next_command in result.next])


@app.command("cull", is_hidden=True)
def cull(
    names: Names = None,
    stale: Stale = False,
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
) -> Shown:
    """The old name of prune-sessions."""
    try:
        shown = prune_sessions(names, stale, older_than, pattern, limit, yes, dry_run)
    except Error as failure:
        shown = Shown(failure.result)
    return shown.warned("`cull` is now `prune-sessions`")


def _ended(result: Pruned, if_none: str = "no stale sessions") -> Shown:
    verb = "dry run: would prune" if result.dry_run else "pruned"
    lines = [
        legible(f"{verb} {row.alias} ({on_host(row.host, row.session)})") for row in result.sessions
    ]
    return Shown(result, "\n".join(lines) if lines or result.skipped else if_none)
