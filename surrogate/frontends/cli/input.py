"""The verbs that press keys."""

from typing import Annotated

from surrogate.api.input import TYPE_TIMEOUT
from surrogate.frontends.cli import outcomes
from surrogate.frontends.cli.calling import Shown, client, kept
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.options import (
    DryRun,
    Key,
    OrMessage,
    Target,
    text_of,
)
from surrogate.model.errors import BadInput
from surrogate.model.results.session import Outcome
from surrogate.model.states import Delivery

app = Verbs()


@app.command("type", ends_in_text=True)
def type_text(
    session: Target,
    words: Annotated[list[str] | None, Argument(metavar="TEXT...", help="`-` reads stdin.")] = None,
    file: Annotated[
        str | None, Option("--file", metavar="PATH", help="Type this file's text.")
    ] = None,
    message: Annotated[bool, Option("--message", help="Refuse unless S is an agent.")] = False,
    command: Annotated[
        bool, Option("--command", help="An agent's slash command, with text after it.")
    ] = False,
    queue: Annotated[
        bool, Option("--queue", help="If the agent cannot take it now, deliver it later.")
    ] = False,
    expires: Annotated[
        str | None, Option("--expires", metavar="DURATION", help="For --queue. Default: 1h.")
    ] = None,
    key: Key = None,
    keep_newlines: Annotated[
        bool, Option("--keep-newlines", help="Keep line breaks and tabs, in one paste.")
    ] = False,
    stage: Annotated[bool, Option("--stage", help="Type without submitting.")] = False,
    dry_run: DryRun = False,
    wait: Annotated[bool, Option("--wait", help="Print the reply, or the output.")] = False,
    or_message: OrMessage = False,
    steering: Annotated[
        bool, Option("--steering", help="Into the present turn, where that is safe.")
    ] = False,
    follow_up: Annotated[bool, Option("--follow-up", help="After the present turn.")] = False,
    ahead: Annotated[
        bool, Option("--ahead", help="Type at once, even if nothing reads the terminal yet.")
    ] = False,
    timeout: Annotated[
        str | None,
        Option(
            "-t",
            "--timeout",
            metavar="DURATION",
            help="Default: 600 seconds, but 30 for a program to start reading.",
        ),
    ] = None,
) -> Shown:
    """Type text and submit it once.

    Line breaks and tabs become spaces. Put `--` before text that starts with a dash.
    """
    if steering and follow_up:
        raise BadInput("choose one of --steering and --follow-up")
    if not words and file is None:
        raise BadInput("give the text to type, or --file")
    result = kept(
        Outcome,
        lambda: client().type(
            session,
            text_of(words) if words else None,
            file=file,
            queue=queue,
            expires=expires,
            key=key,
            or_message=or_message,
            message=message,
            command=command,
            wait=wait,
            follow_up=follow_up,
            keep_newlines=keep_newlines,
            stage=stage,
            dry_run=dry_run,
            ahead=ahead,
            timeout=TYPE_TIMEOUT if timeout is None else timeout,
        ),
    )
    return outcomes.of_wait(result) if wait and not dry_run else outcomes.of_receipt(result)


@app.command("submit")
def submit(session: Target) -> Shown:
    """Press Enter. On an agent, only for a message that surrogate left in its box."""
    receipt = client().submit(session)
    if receipt.delivery == Delivery.NONE:
        return Shown(receipt, f"the box of {receipt.alias} is empty; nothing was pressed")
    return outcomes.of_receipt(receipt)


@app.command("clear")
def clear(session: Target) -> Shown:
    """Take surrogate's own text back out of an agent's box."""
    receipt = client().clear(session)
    if receipt.delivery == Delivery.NONE:
        return Shown(receipt, f"{receipt.alias} shows no text to clear; nothing was pressed")
    return Shown(receipt, f"cleared {receipt.alias} id={receipt.id}")


@app.command("send", options_first=True)
def send(
    session: Target,
    keys: Annotated[list[str], Argument(metavar="KEY...")],
    dry_run: DryRun = False,
) -> Shown:
    """Send keys in tmux's spelling (Enter, Up, C-u), and short words as text.

    Options go before S; everything after it is sent.
    """
    return outcomes.of_receipt(client().send(session, keys, dry_run=dry_run))


@app.command("answer")
def answer(
    session: Target,
    choice: Annotated[str, Argument(help="A choice's number or label, or `cancel`.")],
    dialog: Annotated[
        str, Option(metavar="ID", help="From `wait` or `read`. A panel needs none.")
    ] = "",
) -> Shown:
    """Answer an agent's dialog: decline, approve for this once, or close a panel."""
    answered = client().answer(session, choice, dialog)
    return Shown(answered, f"answered {answered.alias}: {answered.choice.label}")


@app.command("cancel")
def cancel(session: Target) -> Shown:
    """Stop an agent's turn by its own key, and see that it has stopped."""
    done = client().cancel(session)
    if not done.interrupted:
        return Shown(done, f"{done.alias} is in no turn; nothing was pressed")
    return Shown(done, f"stopped the turn of {done.alias} id={done.id}")
