"""The verbs that connect agents to surrogate."""

from typing import Annotated

from surrogate.api import this_process
from surrogate.api.machine import agents_with_setup
from surrogate.frontends.cli import extras
from surrogate.frontends.cli.calling import Shown, client
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.model.caller import Via

app = Verbs()


@app.command("mcp", stays_running=True)
def mcp() -> Shown:
    """Serve MCP on stdio, over the same gateway, guards and log."""
    extras.require("mcp", "mcp")

    settings = this_process.settings(this_process.mcp_environment())
    from surrogate.frontends.mcp.server import serve

    serve(this_process.context(Via.MCP, settings))
    return Shown()


@app.command("setup")
def setup(
    agent: Annotated[str, Argument(metavar="|".join(agents_with_setup()))],
    remove: Annotated[bool, Option("--remove", help="Take it all out again.")] = False,
) -> Shown:
    """Install surrogate's skill for an agent.

    Claude Code also gets a hook that turns raw `tmux send-keys` and `zmx send` back to surrogate.
    """
    done = client().setup(agent, remove=remove)
    if not remove:
        heading = f"set up {agent}:"
    else:
        heading = (
            f"removed surrogate from {agent}" if done._was_set_up else f"{agent} is not set up"
        )
    lines = [heading, *(f"  {file}" for file in done.files), *filter(None, [done.optional])]
    lines += [f"the skill stays in {done._skill_folder} for {user}" for user in done._still_used_by]
    return Shown(done, "\n".join(lines))
