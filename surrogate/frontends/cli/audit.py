"""The verbs that read the audit log."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from surrogate.frontends.cli.main import wants_json
from surrogate.frontends.cli.options import complete_session
from surrogate.frontends.cli.render import render
from surrogate.model import durations
from surrogate.model.errors import BadInput
from surrogate.model.result import Result

if TYPE_CHECKING:
    from surrogate.audit.timeline import Query

app = typer.Typer()
audit = typer.Typer()
app.add_typer(audit, name="audit")


@audit.callback(invoke_without_command=True)
def timeline(
    ctx: typer.Context,
    since: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Such as 2h or 7d. Default: the newest 200 actions."),
    ] = None,
    actor: Annotated[
        str | None,
        typer.Option(
            metavar="A", help="From this session, or `outside`.", autocompletion=complete_session
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="S", help="To this session.", autocompletion=complete_session),
    ] = None,
    action: Annotated[str | None, typer.Option(metavar="VERB", help="Such as type or run.")] = None,
    denied: Annotated[bool, typer.Option("--denied", help="Only refusals.")] = False,
    follow: Annotated[
        bool, typer.Option("-f", "--follow", help="Keep printing actions as they are logged.")
    ] = False,
) -> Result | None:
    """Show who told whom what, oldest first."""
    if ctx.invoked_subcommand:
        if any((since, actor, target, action, denied, follow)):
            raise BadInput(f"`audit {ctx.invoked_subcommand}` takes none of the timeline's options")
        return None
    from surrogate.audit import timeline

    seconds = None if since is None else durations.parse(since)
    query = timeline.Query(seconds, actor, target, action, denied)
    return _stream(query) if follow else timeline.timeline(query)


def _stream(query: "Query") -> Result:
    from surrogate.audit.follow import follow

    for action in follow(query):
        render(Result(action.line(), action.fields()), wants_json())
        sys.stdout.flush()
    return Result()


@audit.command("show")
def show(
    record_id: Annotated[str, typer.Argument(metavar="ID", help="From a bookend or a result.")],
) -> Result:
    """Show one action, and whether the target's transcript has it.

    An unknown id exits 1: that is how a forged bookend shows.
    """
    from surrogate.verbs import audit_show

    return audit_show.show(record_id)


@audit.command("verify")
def verify(
    head: Annotated[
        str | None,
        typer.Option(metavar="HASH", help="A head that was printed earlier; finds a cut tail."),
    ] = None,
) -> Result:
    """Check that no record was edited, removed or reordered, and print the chain's head."""
    from surrogate.audit.verify import verify

    if not sys.stderr.isatty():
        return verify(head)
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("verifying", total=None)
        return verify(head, lambda done, total: bar.update(task, completed=done, total=total))
