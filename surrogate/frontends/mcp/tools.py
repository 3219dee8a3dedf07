"""The MCP tools. Each is a method of the Client, whose signature and docstring the model reads.

A call runs on a thread, reports its progress, and is answered with its result as JSON.
"""

import ast
import asyncio
import inspect
import math
import re
import textwrap
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Annotated, Any, NamedTuple

import anyio
from mcp.server.mcpserver import Context as Request
from mcp.types import CallToolResult, TextContent
from pydantic import Field

from surrogate.api.client import Client
from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error
from surrogate.model.results import Result
from surrogate.model.verbs import BY_TOOL
from surrogate.system import json_io

PROGRESS_INTERVAL = 2

Renderer = Callable[[Result], CallToolResult]

_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# Python callers may give these arguments in more forms than a model needs to know of.
_IN_JSON: dict[str, Any] = {
    "timeout": _Seconds | str,
    "idle": _Seconds | str | None,
    "type.expires": _Seconds | str | None,
    "audit.since": _Seconds | str | None,
    "file": str | None,
    "cwd": str | None,
    "keys": list[str],
    "read.lines": Annotated[int, Field(ge=1)] | None,
    "recent": str | None,
    "machine": str | list[str] | None,
    "new.machine": str | None,
}
_LEFT_OUT = {("who", "lines"), ("handoff", "announce")}


class Tool(NamedTuple):
    function: Callable[..., Awaitable[CallToolResult]]
    description: str
    defaults: dict[str, Any]  # Every argument is here, in order.


def tool(name: str, context: Context, render: Renderer) -> Tool:
    """Make a tool of a verb's method. The SDK reads the arguments from the function's signature."""
    method = getattr(Client, BY_TOOL[name].method)
    description, _, documented = _docstring(method).partition("\n\nArgs:\n")
    helps = dict(re.findall(r"(?m)^    (\w+): (.*)", documented))
    _, *of_method = inspect.signature(method).parameters.values()
    parameters = [each for each in of_method if (name, each.name) not in _LEFT_OUT]

    async def function(request: Request, **arguments: Any) -> CallToolResult:
        result = await call(request, context, lambda client: method(client, **arguments))
        return render(result)

    declared = [inspect.Parameter("request", inspect.Parameter.KEYWORD_ONLY, annotation=Request)]
    for parameter in parameters:
        form = _IN_JSON.get(parameter.name, parameter.annotation)
        form = _IN_JSON.get(f"{name}.{parameter.name}", form)
        annotation = Annotated[form, Field(description=helps[parameter.name])]  # type: ignore[valid-type]
        declared.append(parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation))
    function.__name__ = name
    function.__signature__ = inspect.Signature(declared, return_annotation=CallToolResult)  # type: ignore[attr-defined]
    return Tool(function, description, {each.name: each.default for each in parameters})


def _docstring(method: Callable[..., object]) -> str:
    """Read a method's docstring from its source, since PYTHONOPTIMIZE=2 drops `__doc__`."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(method))).body
    assert isinstance(definition, ast.FunctionDef)
    return ast.get_docstring(definition) or ""


async def call(request: Request, context: Context, verb: Callable[[Client], Result]) -> Result:
    """Run a verb on a thread. Cancelling ends a wait, but never a delivery halfway."""
    caller = context.caller._replace(thread=_thread(request), check_cancelled=_check_cancelled)
    client = Client._for(context._replace(caller=caller))
    # The default limit of 40 threads would let open waits hold up every other call.
    unlimited = anyio.CapacityLimiter(math.inf)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_report_progress, request)
        result = await anyio.to_thread.run_sync(_result_of, verb, client, limiter=unlimited)
        tasks.cancel_scope.cancel()
    return result


def rendered(result: Result, next_tools: list[dict[str, Any]]) -> CallToolResult:
    """A result in MCP's form. Many clients show the model only the text, so that has all of it."""
    # Names and paths need not be UTF-8.
    data = json_io.dumps({**result.to_dict(), "next_tools": next_tools}, errors="replace")
    return CallToolResult(
        content=[TextContent(type="text", text=data.decode())],
        structured_content=json_io.loads(data),
        is_error=result.error is not None,
    )


def _thread(request: Request) -> str:
    """The caller's conversation, which an agent such as Codex names in each request."""
    thread = dict(request.request_context.meta or {}).get("threadId")
    return thread if isinstance(thread, str) else ""


def _result_of(verb: Callable[[Client], Result], client: Client) -> Result:
    try:
        return verb(client)
    except Error as error:
        return error.result


def _check_cancelled() -> None:
    try:
        anyio.from_thread.check_cancelled()
    except asyncio.CancelledError:
        raise Cancelled from None


async def _report_progress(request: Request) -> None:
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):  # The client has gone.
        for seconds in count(PROGRESS_INTERVAL, PROGRESS_INTERVAL):
            await anyio.sleep(PROGRESS_INTERVAL)
            await request.report_progress(seconds, message=f"still waiting after {seconds} s")
