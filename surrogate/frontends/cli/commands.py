"""The verbs that start and stop programs."""

from typing import Annotated, Any, cast

from surrogate.api.input import NEW_TIMEOUT, RUN_TIMEOUT
from surrogate.frontends.cli import options, outcomes
from surrogate.frontends.cli.calling import Shown, client, kept
from surrogate.frontends.cli.declaring import Argument, Option, Verbs
from surrogate.frontends.cli.options import Key, Machine, Tags, Target, Timeout
from surrogate.model.results.session import Ran, Started
from surrogate.model.states import Status

app = Verbs()


@app.command("run", ends_in_text=True)
def run(
    session: Target,
    words: Annotated[list[str], Argument(metavar="CMD", help="`-` reads stdin.")],
    key: Key = None,
    timeout: Timeout = f"{RUN_TIMEOUT:g}",
) -> Shown:
    """Run a command in a shell at its prompt; print its output and exit with its code.

    124: it is still running or asking. 125: it was refused, or surrogate failed.
    """
    line = options.text_of(words)
    ran = kept(Ran, lambda: client().run(session, line, key=key, timeout=timeout))
    return outcomes.of_command(ran)


@app.command("interrupt")
def interrupt(session: Target) -> Shown:
    """Send SIGINT to a job that you started with `run`, `type` or `new`."""
    receipt = client().interrupt(session)
    has_stopped = receipt.status in (Status.IDLE, Status.ENDED)
    outcome = "it has stopped" if has_stopped else "it is still running"
    return Shown(receipt, f"interrupted {receipt.alias}; {outcome}")


@app.command("new", options_first=True)
def new(
    argv: Annotated[list[str] | None, Argument(metavar="[-- CMD...]")] = None,
    name: Annotated[str | None, Option(metavar="N", help="Of A-Z, a-z, 0-9, _ and -.")] = None,
    host: Annotated[
        str | None, Option(metavar="H", help="zmx (the default, if installed) or tmux.")
    ] = None,
    cwd: Annotated[str | None, Option(metavar="FOLDER", help="Default: the present one.")] = None,
    tag: Tags = None,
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
    tags, any_host = options.tags(tag), cast(Any, host)  # The verb checks the host's name.
    started = kept(
        Started,
        lambda: client().new(
            name,
            command=argv,
            host=any_host,
            cwd=cwd,
            tags=tags,
            key=key,
            wait=wait,
            journal=not no_journal,
            machine=machine,
            timeout=timeout,
        ),
    )
    if wait:
        return outcomes.of_command(started)
    return outcomes.of_wait(started)._replace(text=started.alias)  # It exists in any case.


@app.command("restart")
def restart(
    session: Target,
    fresh: Annotated[bool, Option("--fresh", help="Begin a new conversation.")] = False,
    force: Annotated[bool, Option("--force", help="End it first, if it runs.")] = False,
    timeout: Timeout = f"{NEW_TIMEOUT:g}",
) -> Shown:
    """Start an ended session from `new` again, with its alias, conversation, queue and workers."""
    started = kept(
        Started, lambda: client().restart(session, fresh=fresh, force=force, timeout=timeout)
    )
    return outcomes.of_wait(started)._replace(text=started.alias)
