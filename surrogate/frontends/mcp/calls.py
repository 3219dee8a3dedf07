"""One tool call: run a command on a thread, report progress, and render its result."""

import asyncio
import json
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import anyio
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent

from surrogate.api import this_process
from surrogate.model.errors import Cancelled
from surrogate.model.result import Result
from surrogate.model.states import Delivery
from surrogate.system import failures, notices, polling

PROGRESS_GAP = 2  # seconds


async def call(ctx: Context, command: Callable[[], Result], types: bool = False) -> CallToolResult:
    """`types` marks the commands whose every result says whether anything was typed."""
    origin = _codex_thread(ctx)
    # The default limit of 40 threads would let open waits hold up every other call.
    unlimited = anyio.CapacityLimiter(math.inf)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_report_progress, ctx)
        result = await anyio.to_thread.run_sync(_result_of, command, origin, limiter=unlimited)
        tasks.cancel_scope.cancel()
    return rendered(
        result.adding(id=None, delivery=Delivery.NONE) if types and result.error else result
    )


def rendered(result: Result) -> CallToolResult:
    """Many clients show the model only the text, so that holds everything too."""
    text = json.dumps(result.as_json(), ensure_ascii=False)
    text = text.encode(errors="replace").decode()  # names and paths need not be UTF-8
    return CallToolResult(
        content=[TextContent(type="text", text=text)],
        structured_content=json.loads(text),
        is_error=result.error is not None,
    )


def _codex_thread(ctx: Context) -> str:
    thread = dict(ctx.request_context.meta or {}).get("threadId")
    return thread if isinstance(thread, str) else ""


def _result_of(command: Callable[[], Result], origin: str) -> Result:
    # Cancelling ends a wait, also that for a lock, but never a delivery halfway.
    polling.checkpoint.set(_check_cancelled)
    this_process.thread.set(origin)
    with notices.collected() as warnings:
        try:
            result = command()
        except Exception as error:
            result = failures.of(this_process.settings(), error).result()
    return result.warning(warnings)


def _check_cancelled() -> None:
    try:
        anyio.from_thread.check_cancelled()
    except asyncio.CancelledError:
        raise Cancelled from None


async def _report_progress(ctx: Context) -> None:
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):  # The client has gone.
        for seconds in count(PROGRESS_GAP, PROGRESS_GAP):
            await anyio.sleep(PROGRESS_GAP)
            await ctx.report_progress(seconds, message=f"still waiting after {seconds} s")
