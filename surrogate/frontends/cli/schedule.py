"""`auto-prune`: a sweep on a schedule."""

from typing import Annotated

import typer

from surrogate.frontends.cli.pruning import OlderThan
from surrogate.model.result import Result

app = typer.Typer()
auto_prune = typer.Typer(help="Run `prune-sessions --stale --yes` on a schedule.")
app.add_typer(auto_prune, name="auto-prune")


@auto_prune.command("install")
def install(
    older_than: OlderThan = None,
    every: Annotated[str, typer.Option(metavar="DURATION", help="Time between sweeps.")] = "1h",
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="K", help="systemd, launchd, cron or none. Default: what is here."),
    ] = None,
) -> Result:
    """Write and start a per-user job; for cron or none, print what to run."""
    from surrogate.schedule import auto_prune

    return auto_prune.install(older_than, every, scheduler)


@auto_prune.command("status")
def status() -> Result:
    """Show the schedule and the last result."""
    from surrogate.schedule import auto_prune

    return auto_prune.status()


@auto_prune.command("disable")
def disable() -> Result:
    """Stop the job and remove all that `install` wrote."""
    from surrogate.schedule import auto_prune

    return auto_prune.disable()
