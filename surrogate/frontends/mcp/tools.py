"""The tools. Their signatures become the schemas, and their docstrings are what the model reads."""

from functools import partial
from typing import Annotated, Literal

from mcp.server.mcpserver import Context
from mcp.types import CallToolResult
from pydantic import Field

from surrogate.fleet import listings
from surrogate.frontends.mcp.calls import call
from surrogate.verbs import answer as answering
from surrogate.verbs import clear as box
from surrogate.verbs import new as start
from surrogate.verbs import read as reading
from surrogate.verbs import run as running
from surrogate.verbs import send as sending
from surrogate.verbs import type as typing
from surrogate.verbs.waiting import wait as waiting

Target = Annotated[str, Field(description="A session's exact name or its alias, from `who`.")]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False, description="In seconds.")]
Count = Annotated[int, Field(ge=1)]
DryRun = Annotated[bool, Field(description="Give the verdict and the exact bytes; type nothing.")]


async def who(
    ctx: Context,
    project: str | None = None,
    cwd: str | None = None,
    tags: dict[str, str] | None = None,
    recent: Annotated[str | None, Field(description="A count, or a duration like 2h.")] = None,
) -> CallToolResult:
    """List sessions with their alias, kind, state and a snippet: the newest 20 by default."""
    filters = listings.Filters(recent=recent, project=project, cwd=cwd, tags=tags or {})
    return await call(ctx, partial(listings.who, filters))


async def read(
    ctx: Context,
    session: Target,
    lines: Annotated[Count | None, Field(description="Default: 20 lines, or 10 messages.")] = None,
    conversation: Annotated[bool, Field(description="An agent's last messages instead.")] = False,
) -> CallToolResult:
    """Read a session's last lines, its state, and any dialog that it shows."""
    return await call(ctx, partial(reading.read, session, lines, conversation))


async def wait(
    ctx: Context,
    session: Annotated[str | list[str], Field(description="Of several, the first to finish.")],
    pattern: Annotated[str | None, Field(description="A regular expression.")] = None,
    literal: Annotated[bool, Field(description="The pattern is plain text.")] = False,
    scrollback: Annotated[bool, Field(description="Also search before the last input.")] = False,
    idle: Annotated[Seconds | None, Field(description="Wait for this much silence.")] = None,
    timeout: Seconds = waiting.TIMEOUT,
) -> CallToolResult:
    """Wait until a turn or command ends or needs an answer, or until a pattern appears.

    Gives an agent's `reply`, or a command's `output` and `exit_code`.
    """
    names = [session] if isinstance(session, str) else session
    command = partial(
        waiting.wait,
        names,
        pattern,
        literal=literal,
        everything=scrollback,
        idle=idle,
        timeout=timeout,
    )
    return await call(ctx, command)


async def type_text(
    ctx: Context,
    session: Target,
    text: str,
    message: Annotated[bool, Field(description="Refuse unless the target is an agent.")] = False,
    wait: Annotated[bool, Field(description="Wait for the reply, or the output.")] = False,
    follow_up: Annotated[bool, Field(description="After the agent's present turn.")] = False,
    keep_newlines: Annotated[bool, Field(description="Else line breaks become spaces.")] = False,
    stage: Annotated[bool, Field(description="Type without submitting.")] = False,
    dry_run: DryRun = False,
    timeout: Seconds = typing.TURN_PATIENCE,
) -> CallToolResult:
    """Type text and submit it once. An agent gets it between bookends that name you."""
    options = typing.Options(
        agents_only=message,
        keep_newlines=keep_newlines,
        stage=stage,
        dry_run=dry_run,
        wait=wait,
        follow_up=follow_up,
        timeout=timeout,
    )
    return await call(ctx, partial(typing.type_text, session, text, options), types=True)


async def submit(ctx: Context, session: Target) -> CallToolResult:
    """Press Enter. On an agent, only for a message that surrogate left in its box."""
    return await call(ctx, partial(box.submit, session), types=True)


async def clear(ctx: Context, session: Target) -> CallToolResult:
    """Take surrogate's own text back out of an agent's box."""
    return await call(ctx, partial(box.clear, session), types=True)


async def send(
    ctx: Context, session: Target, keys: list[str], dry_run: DryRun = False
) -> CallToolResult:
    """Send keys in tmux's spelling (Enter, Up, C-u), and short words as text. Never Ctrl-C."""
    return await call(ctx, partial(sending.send_keys, session, keys, dry_run), types=True)


async def run(
    ctx: Context, session: Target, command: str, timeout: Seconds = running.TIMEOUT
) -> CallToolResult:
    """Run a command in a shell at its prompt, and give its `output` and `exit_code`.

    After the timeout it goes on running: `wait` for it, or `interrupt` it.
    """
    return await call(ctx, partial(running.run, session, command, timeout), types=True)


async def interrupt(ctx: Context, session: Target) -> CallToolResult:
    """Send SIGINT to a job that you started with `run` or `new`."""
    return await call(ctx, partial(running.interrupt, session))


async def answer(
    ctx: Context,
    session: Target,
    choice: Annotated[int | str, Field(description="A choice's number or label, or `cancel`.")],
    dialog: Annotated[str, Field(description="The dialog's id, from `wait` or `read`.")],
) -> CallToolResult:
    """Answer an agent's dialog: decline, or approve for this once in a session that you started."""
    return await call(ctx, partial(answering.answer, session, str(choice), dialog), types=True)


async def new(
    ctx: Context,
    command: Annotated[
        list[str] | None, Field(description="A program and its arguments. Default: a shell.")
    ] = None,
    name: str | None = None,
    host: Literal["zmx", "tmux"] | None = None,
    cwd: str | None = None,
    tags: dict[str, str] | None = None,
    wait: Annotated[bool, Field(description="Wait for its output and exit code.")] = False,
    timeout: Seconds = start.TIMEOUT,
) -> CallToolResult:
    """Start a detached session, and give its alias once it takes input."""
    options = start.Options(name=name, host=host, cwd=cwd, tags=tags, timeout=timeout, wait=wait)
    return await call(ctx, partial(start.start, command or [], options))
