"""The verbs that look at one session, or name them all."""

from typing import Annotated

import typer

from surrogate.frontends.cli.main import wants_json
from surrogate.frontends.cli.options import Target, Timeout, complete_session
from surrogate.model import durations
from surrogate.model.errors import BadInput
from surrogate.model.result import Result

app = typer.Typer()


@app.command("read")
def read(
    session: Target,
    count: Annotated[
        int | None, typer.Option("-n", "--lines", help="Default: 20 lines, or 10 messages.")
    ] = None,
    conversation: Annotated[
        bool, typer.Option("--conversation", help="An agent's last messages, as Markdown.")
    ] = False,
) -> Result:
    """Print a session's last lines."""
    from surrogate.verbs import read

    return read.read(session, count, conversation)


@app.command("wait")
def wait(
    words: Annotated[
        list[str], typer.Argument(metavar="S [PATTERN]", autocompletion=complete_session)
    ],
    any_of: Annotated[
        bool, typer.Option("--any", help="The arguments are sessions; return with the first.")
    ] = False,
    literal: Annotated[bool, typer.Option("--text", help="PATTERN is literal text.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Search the scrollback too.")] = False,
    idle: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Wait for this much silence.")
    ] = None,
    timeout: Timeout = "30",
) -> Result:
    """Wait until a turn or command ends or needs an answer, or until PATTERN appears.

    PATTERN is a regular expression, sought in what appeared since surrogate's last input there.
    """
    from surrogate.verbs.waiting.wait import wait

    if len(words) > 2 and not any_of:
        raise BadInput("quote a pattern that holds spaces; for several sessions use --any")
    result = wait(
        words if any_of else words[:1],
        None if any_of or len(words) == 1 else words[1],
        literal=literal,
        everything=everything,
        idle=None if idle is None else durations.parse(idle),
        timeout=durations.parse(timeout),
    )
    first = result.fields.get("alias") if any_of else None
    return result._replace(text=f"{first}\n{result.text}".rstrip()) if first else result


@app.command("explain")
def explain(session: Target) -> Result:
    """Show a session's kind and state, with the evidence and the rule behind each."""
    from surrogate.verbs import read

    return read.explain(session)


@app.command("list")
def list_sessions(
    bare: Annotated[bool, typer.Option("--bare", help="Names only.")] = False,
    cwd: Annotated[bool, typer.Option("--cwd", help="Add each session's folder.")] = False,
    limit: Annotated[int | None, typer.Option("-n", min=1, help="Only the newest N.")] = None,
) -> Result:
    """List every session of both hosts, newest first."""
    if wants_json():
        from surrogate.fleet import listings

        return listings.everything(limit)
    from surrogate.verbs import identity

    return identity.listing(bare, cwd, limit)


@app.command("alias")
def alias(session: Target) -> Result:
    """Print a session's alias."""
    from surrogate.verbs import identity

    return identity.alias(session)


@app.command("whoami")
def whoami() -> Result:
    """Print the caller's session, and how that is known."""
    from surrogate.verbs import identity

    return identity.whoami()
