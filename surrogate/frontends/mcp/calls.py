"""One tool call: run a command on a thread, report progress, and render its result."""

import asyncio
import json
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import anyio
from mcp.server.mcpserver import Context as Request
from mcp.types import CallToolResult, TextContent

from surrogate.api.client import Client
from surrogate.model.caller import Context
from surrogate.model.errors import Cancelled, Error
from surrogate.model.results import Result

PROGRESS_INTERVAL = 2  # Progress is reported once in so many seconds.

Renderer = Callable[[Result], CallToolResult]


async def call(request: Request, context: Context, verb: Callable[[Client], Result]) -> Result:
    # Cancelling ends a wait, also that for a lock, but never a delivery halfway.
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
    """Many clients show the model only the text, so that holds everything too."""
    text = json.dumps({**result.to_dict(), "next_tools": next_tools}, ensure_ascii=False)
    text = text.encode(errors="replace").decode()  # Names and paths need not be UTF-8.
    return CallToolResult(
        content=[TextContent(type="text", text=text)],
        structured_content=json.loads(text),
        is_error=result.error is not None,
    )


def _thread(request: Request) -> str:
    """An agent such as Codex names its conversation in each request."""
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
