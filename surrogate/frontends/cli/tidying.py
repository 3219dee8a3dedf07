"""The commands that tidy up: they rename and end sessions, schedule that, and close bridges."""

from typing import Annotated

import typer
from typer import Argument, Option

from surrogate.frontends.cli import tables
from surrogate.frontends.cli.output import Shown
from surrogate.frontends.cli.shared import (
    Machines,
    Tags,
    Target,
    client,
    complete_session,
    even_on_error,
    parse_tags,
)
from surrogate.model import names
from surrogate.model.errors import BadInput, Error
from surrogate.model.results.fleet import Pruned
from surrogate.model.results.machine import Scheduled
from surrogate.model.text import legible, on_host

app = typer.Typer()

auto_prune = typer.Typer(help="Run `prune-sessions --stale --yes` on a schedule.")
app.add_typer(auto_prune, name="auto-prune")

Names = Annotated[list[str] | None, Argument(metavar="[S]…", autocompletion=complete_session)]
Stale = Annotated[bool, Option("--stale", help="Take the sessions that `stale` lists.")]
OlderThan = Annotated[
    str | None,
    Option(
        "--older-than", metavar="DURATION", help="Quiet this long. Default: 24; bare, it is hours."
    ),
]
NameFilter = Annotated[
    str | None, Option("--filter", metavar="P", help="A regular expression on name and alias.")
]
Limit = Annotated[int | None, Option("--limit", metavar="N", min=1, help="At most N.")]
Yes = Annotated[bool, Option("--yes", "-y", help="End the stale sessions; do not preview.")]
Preview = Annotated[bool, Option("--dry-run", help="End nothing, even with --yes.")]

Dead = Annotated[bool, Option("--dead", help="Only dead ones (the default).")]
All = Annotated[bool, Option("--all", help="Healthy ones too.")]


@app.command("rename")
def rename(session: Target, name: Annotated[str, Argument(metavar="NAME")]) -> Shown:
    """Give a session a chosen alias, for as long as it lives."""
    renamed = client().rename(session, name)
    was = names.title(renamed.previous_alias, renamed.session)
    return Shown(renamed, f"{was} is now {renamed.alias}")


@app.command("stale")
def stale(
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    machine: Machines = None,
) -> Shown:
    """List what a sweep would take, the longest quiet first."""
    found = client().stale(older_than=older_than, filter=pattern, limit=limit, machine=machine)
    return tables.of_listing(found, "no stale sessions")


@app.command("prune-sessions")
def prune_sessions(
    names: Names = None,
    stale: Stale = False,
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
    tag: Tags = None,
) -> Shown:
    """End these sessions, the tagged or the stale ones. Never the caller's or an attached one."""
    if [bool(names), bool(tag), stale].count(True) != 1:
        raise BadInput("name the sessions to end, or give --tag or --stale; choose one")
    if stale:
        return sweep(older_than, pattern, limit, yes, dry_run)
    if (older_than, pattern, limit) != (None, None, None):
        raise BadInput("--older-than, --filter and --limit go with --stale, not with names or tags")
    tags = parse_tags(tag)
    ended = even_on_error(
        Pruned, lambda: client().prune_sessions(names or (), tags=tags, dry_run=dry_run)
    )
    return _shown_pruned(ended, "no session has these tags")


@app.command("sweep")
def sweep(
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
) -> Shown:
    """End the stale sessions. A preview unless --yes."""
    result = even_on_error(
        Pruned,
        lambda: client().sweep(
            older_than=older_than, filter=pattern, limit=limit, yes=yes, dry_run=dry_run
        ),
    )
    if not result.dry_run:
        return _shown_pruned(result)
    if not result.count:
        return Shown(result, notes=["no stale sessions"])
    text = f"{tables.as_table(result.sessions)}\ndry run: would prune {result.count} session(s)"
    return Shown(result, text, [f"to prune them: {next_command}" for next_command in result.next])


@app.command("cull", hidden=True)
def cull(
    names: Names = None,
    stale: Stale = False,
    older_than: OlderThan = None,
    pattern: NameFilter = None,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: Preview = False,
) -> Shown:
    """The old name of prune-sessions."""
    try:
        shown = prune_sessions(names, stale, older_than, pattern, limit, yes, dry_run)
    except Error as failure:
        shown = Shown(failure.result)
    return shown.warned("`cull` is now `prune-sessions`")


def _shown_pruned(result: Pruned, if_none: str = "no stale sessions") -> Shown:
    verb = "dry run: would prune" if result.dry_run else "pruned"
    lines = [
        legible(f"{verb} {row.alias} ({on_host(row.host, row.session)})") for row in result.sessions
    ]
    return Shown(result, "\n".join(lines) if lines or result.skipped else if_none)


@auto_prune.command("install")
def auto_prune_install(
    older_than: OlderThan = None,
    every: Annotated[str, Option(metavar="DURATION", help="Time between sweeps.")] = "1h",
    scheduler: Annotated[
        str | None,
        Option(metavar="K", help="systemd, launchd, cron or none. Default: what is here."),
    ] = None,
) -> Shown:
    """Write and start a per-user job; for cron or none, print what to run."""
    done = even_on_error(
        Scheduled,
        lambda: client().auto_prune_install(
            older_than=older_than, every=every, scheduler=scheduler
        ),
    )
    if done.command:
        advice = ["add this line to your crontab with `crontab -e`"]
        return Shown(done, done.command, advice if done.scheduler == "cron" else [])
    state = "installed" if done._started else "written, but not started"
    if not done.changed:
        state = f"already {state}"
    job = _job_in_words(done.scheduler, done.every_seconds, done.older_than)
    return Shown(done, "\n  ".join([f"auto-prune is {state}: {job}", *done.files]))


@auto_prune.command("status")
def auto_prune_status() -> Shown:
    """Show the schedule and the last result."""
    found = client().auto_prune_status()
    if found._crontab_line:
        lines = [f"auto-prune is in the crontab: {found._crontab_line}"]
    elif found.scheduler:
        job = _job_in_words(found.scheduler, found.every_seconds, found.older_than)
        lines = [f"auto-prune is installed: {job}"]
    else:
        lines = ["auto-prune is not installed"]
    if last := found.last_result:
        outcome = f"pruned {last.pruned} session(s)" if last.ok else "failed"
        lines.append(f"last run: {last.ts}, {outcome}")
    elif found._last_result_damage:
        lines.append(f"last run: unknown, since {found._last_result_damage}")
    elif found.installed:
        lines.append("last run: none yet")
    if found.problem:
        lines.append(f"problem: {found.problem}")
    return Shown(found, "\n".join(lines))


@auto_prune.command("disable")
def auto_prune_disable() -> Shown:
    """Stop the job and remove all that `install` wrote."""
    done = client().auto_prune_disable()
    lines = [f"removed {path}" for path in done.removed]
    return Shown(done, "\n".join(lines) or "auto-prune had nothing installed")


def _job_in_words(scheduler: str, every: int | None, older_than: str | None) -> str:
    if not (every and older_than):  # The record of the job is gone or damaged.
        return scheduler
    unit, seconds = next(u for u in (("h", 3600), ("min", 60), ("s", 1)) if every % u[1] == 0)
    quiet = older_than if older_than[-1].isalpha() else f"{older_than}h"
    return f"{scheduler}, every {every // seconds}{unit}, for sessions quiet for {quiet}"


@app.command("bridge")
def bridge(session: Target) -> Shown:
    """Open a bridge to a zmx session ahead of use."""
    named = client().bridge(session)
    if named._had_nothing_to_do:
        return Shown(named, f"{named._title} is a tmux pane, and needs no bridge")
    return Shown(named, f"bridged {named._title}")


@app.command("status")
def bridge_status() -> Shown:
    """Show each bridge's health."""
    found = client().status()
    lines = [f"{row.alias or '-'}  {row.session or '-'}  {row.health}" for row in found.bridges]
    return Shown(found, legible("\n".join(lines)) or "no bridges")


@app.command("prune-bridges")
def prune_bridges(dead: Dead = False, everything: All = False) -> Shown:
    """Close bridges. No session ends."""
    if dead and everything:
        raise BadInput("choose one of --dead and --all")
    closed = client().prune_bridges(all=everything)
    return Shown(closed, f"closed {closed.count} bridge(s)")


@app.command("cleanup", hidden=True)
def cleanup(dead: Dead = False, everything: All = False) -> Shown:
    """The old name of prune-bridges."""
    return prune_bridges(dead, everything).warned("`cleanup` is now `prune-bridges`")
