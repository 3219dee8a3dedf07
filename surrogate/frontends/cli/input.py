"""The verbs that press keys."""

from typing import Annotated

import typer

from surrogate.frontends.cli.options import DryRun, Target, Timeout, WithText, text_of
from surrogate.model import durations
from surrogate.model.errors import BadInput
from surrogate.model.result import Result

app = typer.Typer()


@app.command("type", cls=WithText)
def type_text(
    session: Target,
    words: Annotated[list[str], typer.Argument(metavar="TEXT...", help="`-` reads stdin.")],
    message: Annotated[
        bool, typer.Option("--message", help="Refuse unless S is an agent.")
    ] = False,
    keep_newlines: Annotated[
        bool, typer.Option("--keep-newlines", help="Keep line breaks and tabs, in one paste.")
    ] = False,
    stage: Annotated[bool, typer.Option("--stage", help="Type without submitting.")] = False,
    dry_run: DryRun = False,
    wait: Annotated[bool, typer.Option("--wait", help="Print the reply, or the output.")] = False,
    steering: Annotated[
        bool, typer.Option("--steering", help="Into the present turn (the default).")
    ] = False,
    follow_up: Annotated[bool, typer.Option("--follow-up", help="After the present turn.")] = False,
    timeout: Timeout = "600",
) -> Result:
    """Type text and submit it once.

    Line breaks and tabs become spaces. Put `--` before text that starts with a dash.
    """
    from surrogate.verbs.type import Options, type_text

    if steering and follow_up:
        raise BadInput("choose one of --steering and --follow-up")
    seconds = durations.parse(timeout)
    options = Options(message, keep_newlines, stage, dry_run, wait, follow_up, seconds)
    return type_text(session, text_of(words), options)


@app.command("submit")
def submit(session: Target) -> Result:
    """Press Enter. On an agent, only for a message that surrogate left in its box."""
    from surrogate.verbs import clear

    return clear.submit(session)


@app.command("clear")
def clear(session: Target) -> Result:
    """Take surrogate's own text back out of an agent's box."""
    from surrogate.verbs import clear

    return clear.clear(session)


@app.command("send", context_settings={"allow_interspersed_args": False})
def send(
    session: Target,
    keys: Annotated[list[str], typer.Argument(metavar="KEY...")],
    dry_run: DryRun = False,
) -> Result:
    """Send keys in tmux's spelling (Enter, Up, C-u), and short words as text.

    Options go before S; everything after it is sent.
    """
    from surrogate.verbs.send import send_keys

    return send_keys(session, keys, dry_run)


@app.command("answer")
def answer(
    session: Target,
    choice: Annotated[str, typer.Argument(help="A choice's number or label, or `cancel`.")],
    dialog: Annotated[str, typer.Option(metavar="ID", help="The id that `wait` or `read` gave.")],
) -> Result:
    """Answer an agent's dialog: decline, or approve for this once."""
    from surrogate.verbs.answer import answer

    return answer(session, choice, dialog)
