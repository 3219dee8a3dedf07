"""`surrogate mcp`, but each request brings the variables that the soak gives every sender."""

import os
import sys

from surrogate.api import this_process
from surrogate.frontends import mcp
from surrogate.frontends.cli.main import main as surrogate_main


def main():
    call, rendered = mcp.call, mcp.rendered

    def with_variables(request, context, verb):
        settings = this_process.settings(os.environ | request.request_context.meta["env"])
        return call(request, context._replace(settings=settings), verb)

    def with_exit(result, next_tools):
        return rendered(result, next_tools).model_copy(update={"meta": {"exit": int(result._exit)}})

    mcp.call, mcp.rendered = with_variables, with_exit
    sys.argv = ["surrogate", "mcp"]
    surrogate_main()
