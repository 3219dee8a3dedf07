"""The commands that set up and check this machine: its agents, its shells and its links."""

import os
from contextlib import suppress
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from surrogate.agents import profiles
from surrogate.api import this_process
from surrogate.frontends.cli import tables
from surrogate.frontends.cli.output import Shown
from surrogate.frontends.cli.shared import client, even_on_error
from surrogate.frontends.cli.tables import Column
from surrogate.model.errors import BadInput
from surrogate.model.results.machine import Diagnosis, MachineRow, ShellSetup
from surrogate.model.text import legible

app = typer.Typer()

_MACHINE_COLUMNS = (
    *map(Column, ("MACHINE", "VERSION", "ROUND TRIP")),
    Column("SSH", 10),
    Column("NOTE", 10),
)


@app.command("setup")
def setup(
    agent: Annotated[str, Argument(metavar="|".join(profiles.with_setup()))],
    remove: Annotated[bool, Option("--remove", help="Take it all out again.")] = False,
) -> Shown:
    """Install surrogate's skill and hook for an agent.

    The hook tells what a dialog asks, and lets a message join a turn where that is safe. It also
    turns raw `tmux send-keys` back to surrogate.
    """
    done = client().setup(agent, remove=remove)
    heading = f"set up {agent}:"
    if remove:
        was_set_up = done._was_set_up
        heading = f"removed surrogate from {agent}" if was_set_up else f"{agent} is not set up"
    lines = [heading, *(f"  {file}" for file in done.files), *filter(None, [done.optional])]
    lines += [f"the skill stays in {done._skill_folder} for {user}" for user in done._still_used_by]
    return Shown(done, "\n".join(lines))


@app.command("doctor")
def doctor() -> Shown:
    """Check the hosts, a real round trip, the log and the setup; give a fix for each failure."""
    diagnosis = even_on_error(Diagnosis, client().doctor)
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
    note: Annotated[int | None, Option(hidden=True)] = None,  # session.sh gives its own pid.
) -> Shown:
    """Make bash, zsh and fish start agents in sessions, through one block in each rc file."""
    if note is not None:
        from surrogate.verbs import block_agents

        with suppress(PermissionError):  # On the terminal, it would pass for a job of the agent's.
            os.setsid()
        block_agents.note(this_process.settings(), note)
        return Shown()
    if [install, uninstall, show, check].count(True) != 1:
        raise BadInput("give one of --install, --uninstall, --show and --check")
    action: Literal["install", "uninstall", "show", "check"]
    action = "install" if install else "uninstall" if uninstall else "show" if show else "check"
    done = even_on_error(ShellSetup, lambda: client().shell_setup(action, mode=mode))
    if done.blocks is not None:
        blocks = (f"# For {path}:\n{block}" for path, block in done.blocks.items())
        return Shown(done, "\n".join(blocks).rstrip())
    if uninstall and not done.files:
        return Shown(done, "The shell block is not installed.")
    text = "\n".join(f"{file.path}: {file.state}" for file in done.files)
    return Shown(done, text, ["It takes effect in new terminals."] if install else [])


@app.command("machines")
def machines() -> Shown:
    """List the machines in machines.toml: each one's version and round trip, or its error."""
    found = client().machines()
    rows = [[found.name, found.version, "-", "-", "this machine"]]
    rows += map(_machine_values, found.machines)
    notes = [legible(f"{row.name}: {row.fix}") for row in found.machines if row.fix]
    if not found.count:
        notes.append("no other machine is in machines.toml")
    return Shown(found, tables.table(_MACHINE_COLUMNS, rows), notes)


def _machine_values(row: MachineRow) -> list[str]:
    rights = "an agent's rights only" if row.restricted else ""
    note = row.error.message if row.error else rights
    time = "-" if row.round_trip_ms is None else f"{row.round_trip_ms} ms"
    return [row.name, row.version or "-", time, row.ssh, note]
