"""The commands that act on one session: they press keys, or start and stop programs."""

from typing import Annotated, Any, cast

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from surrogate.api.sessions import NEW_TIMEOUT, RUN_TIMEOUT, TYPE_TIMEOUT
from surrogate.frontends.cli import output
from surrogate.frontends.cli.output import Shown
from surrogate.frontends.cli.shared import (
    DryRun,
    Key,
    Machine,
    Machines,
    OrMessage,
    Tags,
    Target,
    TargetOrTags,
    Timeout,
    client,
    complete_session,
    even_on_error,
    parse_tags,
    text_of,
)
from surrogate.model import durations
from surrogate.model.errors import BadInput
from surrogate.model.results.session import NotRestarted, Outcome, Outcomes, Ran, Restarted, Started
from surrogate.model.states import Delivery, Status
from surrogate.model.text import legible, on_host

app = typer.Typer()

_OPTIONS_FIRST = {"allow_interspersed_args": False}  # After the first argument, every word is one.


class _EndingInText(TyperCommand):
    """A command that ends in free text, no word of which may be taken for an option unnoticed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parsed, _, _ = self.make_parser(ctx).parse_args(list(args))
        words = parsed.get("words")
        if isinstance(parsed.get("tag"), list) and isinstance(first := parsed.get("session"), str):
            words = (first, *(words if isinstance(words, tuple) else ()))
        if isinstance(words, tuple) and words:
            split = len(words) > 1 and tuple(args[-len(words) :]) != words
            if split or parsed.get("help") is True:
                raise BadInput(
                    "an option stands among the words of the text; "
                    "quote the text, or put `--` before it"
                )
        return super().parse_args(ctx, args)


@app.command("type", cls=_EndingInText)
def type_text(
    session: TargetOrTags = None,
    words: Annotated[list[str] | None, Argument(metavar="TEXT...", help="`-` reads stdin.")] = None,
    tag: Annotated[
        list[str] | None,
        Option("--tag", metavar="K=V", help="Instead of S: queue it for each agent with the tag."),
    ] = None,
    machine: Machines = None,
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
    after: Annotated[
        str | None, Option("--after", metavar="DURATION", help="For --queue: hold it this long.")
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
    if tag and session is not None:
        words, session = [session, *(words or ())], None
    if not words and file is None:
        whom = "" if session or tag else "a session or --tag K=V, and "
        raise BadInput(f"give {whom}the text to type, or --file")
    how: dict[str, Any] = {
        "text": text_of(words) if words else None,
        "file": file,
        "key": key,
        "queue": queue,
        "expires": expires,
        "after": after,
        "follow_up": follow_up,
        "message": message,
        "command": command,
        "wait": wait,
        "or_message": or_message,
        "keep_newlines": keep_newlines,
        "stage": stage,
        "dry_run": dry_run,
        "ahead": ahead,
        "timeout": TYPE_TIMEOUT if timeout is None else timeout,
        "machine": machine,
    }
    if tag:
        sent = even_on_error(Outcomes, lambda: client().type(tags=parse_tags(tag), **how))
        return output.of_each(sent, sent.sessions, output.of_receipt)
    result = even_on_error(Outcome, lambda: client().type(cast(str, session), **how))
    return output.of_wait(result) if wait and not dry_run else output.of_receipt(result)


@app.command("submit")
def submit(session: Target) -> Shown:
    """Press Enter. On an agent, only for a message that surrogate left in its box."""
    receipt = client().submit(session)
    if receipt.delivery == Delivery.NONE:
        return Shown(receipt, f"the box of {receipt._title} is empty; nothing was pressed")
    return output.of_receipt(receipt)


@app.command("clear")
def clear(session: Target) -> Shown:
    """Take surrogate's own text back out of an agent's box."""
    receipt = client().clear(session)
    if receipt.delivery == Delivery.NONE:
        return Shown(receipt, f"{receipt._title} shows no text to clear; nothing was pressed")
    return Shown(receipt, f"cleared {receipt._title} id={receipt.id}")


@app.command("send", context_settings=_OPTIONS_FIRST)
def send(
    session: Target,
    keys: Annotated[list[str], Argument(metavar="KEY...")],
    dry_run: DryRun = False,
) -> Shown:
    """Send keys in tmux's spelling (Enter, Up, C-u), and short words as text.

    Options go before S; everything after it is sent.
    """
    return output.of_receipt(client().send(session, keys, dry_run=dry_run))


@app.command("answer")
def answer(
    session: Target,
    choice: Annotated[
        str | None, Argument(help="`yes`, `no`, `cancel`, a number, a label, or several as in 1,3.")
    ] = None,
    text: Annotated[
        str | None,
        Option("--text", metavar="TEXT", help="A free answer to a question. `-` reads stdin."),
    ] = None,
    dialog: Annotated[
        str, Option(metavar="ID", help="From `wait` or `read`. A panel needs none.")
    ] = "",
) -> Shown:
    """Answer an agent's dialog: a permission, a question or a plan, or close a panel.

    With no choice and no text, it shows the dialog to a person at a terminal, and asks.
    """
    if choice is None and text is None:
        from surrogate.frontends.cli.answering import ask

        return ask(session, dialog)
    words = None if text is None else text_of([text])
    return output.of_answer(client().answer(session, choice, dialog, words))


@app.command("cancel")
def cancel(session: TargetOrTags = None, tag: Tags = None, machine: Machines = None) -> Shown:
    """Stop an agent's turn by its own key, and see that it has stopped.

    With --tag, it stops each other agent that has the tag.
    """
    how: dict[str, Any] = {"session": session, "machine": machine}
    if not tag:
        return _of_cancel(client().cancel(**how))
    done = even_on_error(Outcomes, lambda: client().cancel(tags=parse_tags(tag), **how))
    return output.of_each(done, done.sessions, _of_cancel)


def _of_cancel(done: Outcome) -> Shown:
    if not done.interrupted:
        return Shown(done, f"{done._title} is in no turn; nothing was pressed")
    return Shown(done, f"stopped the turn of {done._title} id={done.id}")


@app.command("run", cls=_EndingInText)
def run(
    session: Target,
    words: Annotated[list[str], Argument(metavar="CMD", help="`-` reads stdin.")],
    key: Key = None,
    timeout: Timeout = f"{RUN_TIMEOUT:g}",
) -> Shown:
    """Run a command in a shell at its prompt; print its output and exit with its code.

    124: it is still running or asking. 125: it was refused, or surrogate failed.
    """
    line = text_of(words)
    ran = even_on_error(Ran, lambda: client().run(session, line, key=key, timeout=timeout))
    return output.of_command(ran)


@app.command("interrupt")
def interrupt(session: Target) -> Shown:
    """Send SIGINT to a job that you started with `run`, `type` or `new`."""
    receipt = client().interrupt(session)
    has_stopped = receipt.status in (Status.IDLE, Status.ENDED)
    outcome = "it has stopped" if has_stopped else "it is still running"
    return Shown(receipt, f"interrupted {receipt._title}; {outcome}")


Untag = Annotated[
    list[str] | None, Option("--untag", metavar="K", help="Drop this tag. May be repeated.")
]
Owner = Annotated[
    str | None,
    Option(
        metavar="S", help="Give it to this lead. Not for agents.", autocompletion=complete_session
    ),
]
Stall = Annotated[
    str | None,
    Option(
        metavar="DURATION", help="No progress for so long is a stall. Default: 30min; 0 is never."
    ),
]
_RETRY = Option("--retry/--no-retry", help="Have its agent go on after a limit or an outage.")
_REPORTS = Option("--reports/--no-reports", help="Tell its owner of dialogs, failures and its end.")


@app.command("new", context_settings=_OPTIONS_FIRST)
def new(
    argv: Annotated[list[str] | None, Argument(metavar="[-- CMD...]")] = None,
    name: Annotated[str | None, Option(metavar="N", help="Of A-Z, a-z, 0-9, _ and -.")] = None,
    host: Annotated[
        str | None, Option(metavar="H", help="zmx (the default, if installed) or tmux.")
    ] = None,
    cwd: Annotated[str | None, Option(metavar="FOLDER", help="Default: the present one.")] = None,
    worktree: Annotated[
        str | None, Option(metavar="BRANCH", help="Start in a git worktree on this branch.")
    ] = None,
    tag: Tags = None,
    untag: Untag = None,
    owner: Owner = None,
    retry: Annotated[bool, _RETRY] = False,
    stall: Stall = None,
    reports: Annotated[bool, _REPORTS] = True,
    key: Key = None,
    wait: Annotated[
        bool, Option("--wait", help="Print the command's output and exit with its code.")
    ] = False,
    no_journal: Annotated[
        bool, Option("--no-journal", help="Keep none of its output on disk.")
    ] = False,
    machine: Machine = None,
    timeout: Timeout = f"{NEW_TIMEOUT:g}",
) -> Shown:
    """Start a detached session (default: a shell) and print its alias once it takes input."""
    tags, any_host = parse_tags(tag), cast(Any, host)  # The verb checks the host's name.
    started = even_on_error(
        Started,
        lambda: client().new(
            name,
            command=argv,
            host=any_host,
            cwd=cwd,
            worktree=worktree,
            tags=tags,
            untag=untag or None,
            owner=owner,
            retry=retry,
            stall=stall,
            reports=reports,
            key=key,
            wait=wait,
            journal=not no_journal,
            machine=machine,
            timeout=timeout,
        ),
    )
    # The session exists in any case.
    shown = (
        output.of_command(started) if wait else output.of_wait(started)._replace(text=started.alias)
    )
    notes = [f"it is in {started.folder}, on the branch {started.branch}"] if started.branch else []
    return shown._replace(notes=[*map(legible, notes), *shown.notes])


@app.command("set")
def set_options(
    session: Target,
    tag: Tags = None,
    untag: Untag = None,
    owner: Owner = None,
    retry: Annotated[bool | None, _RETRY] = None,
    stall: Stall = None,
    reports: Annotated[bool | None, _REPORTS] = None,
) -> Shown:
    """Change a session's tags, owner and other options, and show them all.

    An agent may set only a session that it owns.
    """
    now = client().set(
        session,
        tags=parse_tags(tag) or None,
        untag=untag or None,
        owner=owner,
        retry=retry,
        stall=stall,
        reports=reports,
    )
    shown = {
        "tags": " ".join(map("=".join, now.tags.items())) or "none",
        "owner": now._owner_title or now.owner or "none",
        "retry": "on" if now.retry else "off",
        "stall": durations.exactly(now.stall_seconds) if now.stall_seconds else "never",
        "reports": "on" if now.reports else "off",
    }
    return Shown(now, legible("\n".join(f"{name:8} {value}" for name, value in shown.items())))


@app.command("restart")
def restart(
    names: Annotated[
        list[str] | None, Argument(metavar="[S]…", autocompletion=complete_session)
    ] = None,
    tag: Tags = None,
    lost: Annotated[bool, Option("--lost", help="Take those that `who --lost` lists.")] = False,
    continue_turn: Annotated[
        bool, Option("--continue", help="Tell each agent whose turn was cut off to finish it.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Begin a new conversation.")] = False,
    force: Annotated[bool, Option("--force", help="End it first, if it runs.")] = False,
    machine: Machines = None,
    timeout: Timeout = f"{NEW_TIMEOUT:g}",
) -> Shown:
    """Start ended or lost sessions again, with their aliases, conversations, queues and workers.

    By --tag or --lost it starts only agents and shells. Any other command must be named.
    """
    how: dict[str, Any] = {"fresh": fresh, "force": force, "timeout": timeout}
    how["continue_turn"] = continue_turn
    if names and len(names) == 1 and not (tag or lost or machine):
        started = even_on_error(Started, lambda: client().restart(names[0], **how))
        shown = output.of_wait(started)
        notes = [f"its turn {_continued(started)}"] if started.continue_id else []
        return shown._replace(text=started.alias, notes=[*notes, *shown.notes])
    how |= {"tags": parse_tags(tag), "lost": lost, "machine": machine}
    team = even_on_error(Restarted, lambda: client().restart(names, **how))
    rows: list[Started | NotRestarted] = [*team.sessions, *team.skipped]
    lines = [line for row in rows for line in _lines_of(row)]
    if not (lines or team.error):
        lines = ["no session is lost" if lost and not tag else "no session fits"]
    # Each session's lines have what to do about it. An error would repeat that.
    shown_ways = {way for row in rows for way in row.next}
    if not output.wants_json():
        team = team._replace(next=[way for way in team.next if way not in shown_ways])
    return Shown(team, legible("\n".join(lines)))


def _lines_of(row: Started | NotRestarted) -> list[str]:
    """What has become of one session of several, and what to do about it."""
    if isinstance(row, Started):
        what, state = "restarted" if row.id else "left running", f": {row.status}"
        state += f"; its turn {_continued(row)}" if row.continue_id else ""
    else:
        what, state = "skipped", ""
    notes = [*([row.error.message] if row.error else []), *row.warnings]
    notes += [f"next: {way}" for way in row.next]
    first = f"{what} {row.alias} ({on_host(row.host, row.session)}){state}"
    return [first, *(f"  {' '.join(note.splitlines())}" for note in notes)]


def _continued(started: Started) -> str:
    return f"is continued by the message id={started.continue_id}"
