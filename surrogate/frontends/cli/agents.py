"""The verbs that connect agents to surrogate."""

from typing import Annotated

import typer

from surrogate.agents import folders
from surrogate.api import this_process
from surrogate.frontends.cli import extras
from surrogate.model.result import Result

app = typer.Typer()


@app.command("mcp")
def mcp() -> Result:
    """Serve MCP on stdio, over the same gateway, guards and log."""
    extras.require("mcp", "mcp")
    from surrogate.frontends.mcp import environment

    environment.complete()
    from surrogate.frontends.mcp.server import serve

    serve()
    return Result()


@app.command("setup")
def setup(
    agent: Annotated[str, typer.Argument(metavar="|".join(folders.with_setup()))],
    remove: Annotated[bool, typer.Option("--remove", help="Take it all out again.")] = False,
) -> Result:
    """Install surrogate's skill for an agent.

    Claude Code also gets a hook that turns raw `tmux send-keys` and `zmx send` back to surrogate.
    """
    from surrogate.setup import agents

    context = this_process.context()
    return agents.remove(context, agent) if remove else agents.install(context, agent)
