"""The verbs that connect agents to surrogate."""

from typing import Annotated

import typer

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
    agent: Annotated[str, typer.Argument(metavar="claude|codex|pi")],
    remove: Annotated[bool, typer.Option("--remove", help="Take it all out again.")] = False,
) -> Result:
    """Install surrogate's skill for an agent.

    Claude Code also gets a hook that turns raw `tmux send-keys` and `zmx send` back to surrogate.
    """
    from surrogate.setup import agents

    return agents.remove(agent) if remove else agents.install(agent)
