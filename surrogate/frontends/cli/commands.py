"""The verbs that start and stop programs."""

from typing import Annotated

import typer

from surrogate.frontends.cli import options
from surrogate.frontends.cli.options import Tags, Target, Timeout, WithText
from surrogate.model import durations
from surrogate.model.result import Result

app = typer.Typer()


@app.command("run", cls=WithText)
def run(
    session: Target,
    words: Annotated[list[str], typer.Argument(metavar="CMD", help="`-` reads stdin.")],
    timeout: Timeout = "60",
) -> Result:
    """Run a command in a shell at its prompt; print its output and exit with its code.

    124: it is still running or asking. 125: it was refused, or surrogate failed.
    """
    from surrogate.verbs import run

    return run.run(session, options.text_of(words), durations.parse(timeout))


@app.command("interrupt")
def interrupt(session: Target) -> Result:
    """Send SIGINT to a job that you started with `run` or `new`."""
    from surrogate.verbs import run

    return run.interrupt(session)


@app.command("new", context_settings={"allow_interspersed_args": False})
def new(
    argv: Annotated[list[str] | None, typer.Argument(metavar="[-- CMD...]")] = None,
    name: Annotated[str | None, typer.Option(help="Of A-Z, a-z, 0-9, _ and -.")] = None,
    host: Annotated[
        str | None, typer.Option(help="zmx (the default, if installed) or tmux.")
    ] = None,
    cwd: Annotated[str | None, typer.Option(metavar="FOLDER")] = None,
    tag: Tags = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Print the command's output and exit with its code.")
    ] = False,
    timeout: Timeout = "30",
) -> Result:
    """Start a detached session (default: a shell) and print its alias once it takes input."""
    from surrogate.verbs.new import Options, start

    chosen = Options(name, host, cwd, options.tags(tag), durations.parse(timeout), wait)
    return start(argv or [], chosen)
