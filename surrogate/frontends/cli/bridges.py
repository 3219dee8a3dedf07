"""The verbs for bridges to zmx sessions."""

from typing import Annotated

from surrogate.frontends.cli.calling import Shown, client
from surrogate.frontends.cli.declaring import Option, Verbs
from surrogate.frontends.cli.options import Target
from surrogate.model.errors import BadInput
from surrogate.model.text import legible

app = Verbs()

Dead = Annotated[bool, Option("--dead", help="Only dead ones (the default).")]
All = Annotated[bool, Option("--all", help="Healthy ones too.")]


@app.command("bridge")
def bridge(session: Target) -> Shown:
    """Open a bridge to a zmx session ahead of use."""
    named = client().bridge(session)
    if named._had_nothing_to_do:
        return Shown(named, f"{named.alias} is a tmux pane, and needs no bridge")
    return Shown(named, f"bridged {named.alias}")


@app.command("status")
def status() -> Shown:
    """Show each bridge's health."""
    found = client().status()
    lines = [f"{row.alias or '-'}  {row.session or '-'}  {row.health}" for row in found.bridges]
    return Shown(found, legible("\n".join(lines)) or "no bridges")


@app.command("prune-bridges")
def prune_bridges(dead: Dead = False, everything: All = False) -> Shown:
    """Close bridges. No session ends."""
    if dead and everything:
        raise BadInput("choose one of --dead and --all")
    closed = client().prune_bridges(all=everything)
    return Shown(closed, f"closed {closed.count} bridge(s)")


@app.command("cleanup", is_hidden=True)
def cleanup(dead: Dead = False, everything: All = False) -> Shown:
    """The old name of prune-bridges."""
    return prune_bridges(dead, everything).warned("`cleanup` is now `prune-bridges`")
