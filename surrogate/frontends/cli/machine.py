"""The verbs that set up and check this machine."""

from typing import Annotated, Literal

from surrogate.frontends.cli.calling import Shown, client, kept
from surrogate.frontends.cli.declaring import Option, Verbs
from surrogate.model.errors import BadInput
from surrogate.model.results.machine import Diagnosis, ShellSetup

app = Verbs()


@app.command("doctor")
def doctor() -> Shown:
    """Check the hosts, a real round trip, the log and the setup; give a fix for each failure."""
    diagnosis = kept(Diagnosis, client().doctor)
    width, lines = max(len(check.name) for check in diagnosis.checks), []
    for check in diagnosis.checks:
        status = "FAIL" if check.status == "fail" else check.status
        lines.append(f"{status:4}  {check.name:{width}}  {check.detail}")
        if check.fix:
            lines.append(f"{'':{width + 8}}fix: {check.fix}")
    return Shown(diagnosis, "\n".join(lines))


@app.command("shell-setup")
def shell_setup(
    install: Annotated[bool, Option("--install", help="Add or update the block.")] = False,
    uninstall: Annotated[bool, Option("--uninstall", help="Take it out again.")] = False,
    show: Annotated[bool, Option("--show", help="Print it; change nothing.")] = False,
    check: Annotated[bool, Option("--check", help="Exit 1 unless it is current.")] = False,
    mode: Annotated[
        str | None,
        Option(
            metavar="commands|all",
            help="What gets a session: the programs in shell.conf (default), or every shell.",
        ),
    ] = None,
) -> Shown:
    """Make bash, zsh and fish start agents in sessions, through one block in each rc file."""
    if install + uninstall + show + check != 1:
        raise BadInput("give one of --install, --uninstall, --show and --check")
    action: Literal["install", "uninstall", "show", "check"]
    action = "install" if install else "uninstall" if uninstall else "show" if show else "check"
    done = kept(ShellSetup, lambda: client().shell_setup(action, mode=mode))
    if done.blocks is not None:
        blocks = (f"# For {path}:\n{block}" for path, block in done.blocks.items())
        return Shown(done, "\n".join(blocks).rstrip())
    if uninstall and not done.files:
        return Shown(done, "The shell block is not installed.")
    text = "\n".join(f"{file.path}: {file.state}" for file in done.files)
    return Shown(done, text, ["It takes effect in new terminals."] if install else [])
