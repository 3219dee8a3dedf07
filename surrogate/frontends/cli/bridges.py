"""The verbs for bridges to zmx sessions."""

from typing import Annotated

import typer

from surrogate.frontends.cli.options import Target
from surrogate.model.errors import BadInput
from surrogate.model.result import Result

app = typer.Typer()

Dead = Annotated[bool, typer.Option("--dead", help="Only dead ones (the default).")]
All = Annotated[bool, typer.Option("--all", help="Healthy ones too.")]


@app.command("bridge")
def bridge(session: Target) -> Result:
    """Open a bridge to a zmx session ahead of use."""
    from surrogate.verbs import bridge

    return bridge.open_bridge(session)


@app.command("status")
def status() -> Result:
    """Show each bridge's health."""
    from surrogate.verbs import bridge

    return bridge.status()


@app.command("prune-bridges")
def prune_bridges(dead: Dead = False, everything: All = False) -> Result:
    """Close bridges. No session ends."""
    from surrogate.verbs import bridge

    if dead and everything:
        raise BadInput("choose one of --dead and --all")
    return bridge.prune(everything)


@app.command("cleanup", hidden=True)
def cleanup(dead: Dead = False, everything: All = False) -> Result:
    """The old name of prune-bridges."""
    return prune_bridges(dead, everything)._replace(warnings=["`cleanup` is now `prune-bridges`"])
