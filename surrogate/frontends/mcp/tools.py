"""The tools. Each is a method of the Client, whose signature and docstring the model reads."""

import ast
import inspect
import re
import textwrap
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NamedTuple

from mcp.server.mcpserver import Context as Request
from mcp.types import CallToolResult
from pydantic import Field

from surrogate.api.client import Client
from surrogate.frontends.mcp import calls
from surrogate.model.caller import Context

LOOKING = ("who", "read", "wait", "log", "find", "audit")
CHANGING = (
    *("type", "submit", "clear", "send", "run", "interrupt", "answer", "new"),
    *("queue", "cancel", "restart", "prune", "handoff", "pause"),
)
_METHODS = {"prune": "prune_sessions"}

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
    defaults: dict[str, Any]  # It has every argument, in order.


def tool(name: str, context: Context, render: calls.Renderer) -> Tool:
    method = getattr(Client, _METHODS.get(name, name))
    description, _, documented = _docstring(method).partition("\n\nArgs:\n")
    helps = dict(re.findall(r"(?m)^    (\w+): (.*)", documented))
    _, *of_method = inspect.signature(method).parameters.values()
    parameters = [each for each in of_method if (name, each.name) not in _LEFT_OUT]

    async def function(request: Request, **arguments: Any) -> CallToolResult:
        result = await calls.call(request, context, lambda client: method(client, **arguments))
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
