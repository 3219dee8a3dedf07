"""The verbs that set up and check this machine."""

from typing import Annotated

import typer

from surrogate.model.errors import BadInput
from surrogate.model.result import Result

app = typer.Typer()


@app.command("doctor")
def doctor() -> Result:
    """Check the hosts, a real round trip, the log and the setup; give a fix for each failure."""
    from surrogate.setup import doctor

    return doctor.examine()


@app.command("shell-setup")
def shell_setup(
    install: Annotated[bool, typer.Option("--install", help="Add or update the block.")] = False,
    uninstall: Annotated[bool, typer.Option("--uninstall", help="Take it out again.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Print it; change nothing.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 unless it is current.")] = False,
    mode: Annotated[
        str | None,
        typer.Option(
            metavar="commands|all",
            help="What gets a session: the programs in shell.conf (default), or every shell.",
        ),
    ] = None,
) -> Result:
    """Make bash, zsh and fish start agents in sessions, through one block in each rc file."""
    from surrogate.setup import shell

    if install + uninstall + show + check != 1:
        raise BadInput("give one of --install, --uninstall, --show and --check")
    if mode is not None and mode not in shell.MODES:
        raise BadInput(f"--mode is commands or all, not {mode!r}")
    if uninstall:
        return shell.uninstall()
    if check:
        return shell.check(mode)
    return (shell.install if install else shell.show)(mode or shell.MODES[0])
