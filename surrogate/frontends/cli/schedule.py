"""`auto-prune`: a sweep on a schedule."""

from typing import Annotated

from surrogate.frontends.cli.calling import Shown, client, kept
from surrogate.frontends.cli.declaring import Option, Verbs
from surrogate.frontends.cli.pruning import OlderThan
from surrogate.model.results.machine import Scheduled

app = Verbs()
auto_prune = Verbs()


@app.command("auto-prune", below=auto_prune)
def _group() -> None:
    """Run `prune-sessions --stale --yes` on a schedule."""


@auto_prune.command("install")
def install(
    older_than: OlderThan = None,
    every: Annotated[str, Option(metavar="DURATION", help="Time between sweeps.")] = "1h",
    scheduler: Annotated[
        str | None,
        Option(metavar="K", help="systemd, launchd, cron or none. Default: what is here."),
    ] = None,
) -> Shown:
    """Write and start a per-user job; for cron or none, print what to run."""
    done = kept(
        Scheduled,
        lambda: client().auto_prune_install(
            older_than=older_than, every=every, scheduler=scheduler
        ),
    )
    if done.command:
        advice = ["add this line to your crontab with `crontab -e`"] * (done.scheduler == "cron")
        return Shown(done, done.command, advice)
    state = ("" if done.changed else "already ") + (
        "installed" if done._started else "written, but not started"
    )
    job = _described(done.scheduler, done.every_seconds, done.older_than)
    return Shown(done, "\n  ".join([f"auto-prune is {state}: {job}", *done.files]))


@auto_prune.command("status")
def status() -> Shown:
    """Show the schedule and the last result."""
    found = client().auto_prune_status()
    if found._crontab_line:
        lines = [f"auto-prune is in the crontab: {found._crontab_line}"]
    elif found.scheduler:
        job = _described(found.scheduler, found.every_seconds, found.older_than)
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
def disable() -> Shown:
    """Stop the job and remove all that `install` wrote."""
    done = client().auto_prune_disable()
    lines = [f"removed {path}" for path in done.removed]
    return Shown(done, "\n".join(lines) or "auto-prune had nothing installed")


def _described(scheduler: str, every: int | None, older_than: str | None) -> str:
    if not (every and older_than):  # The record of the job is gone or damaged.
        return scheduler
    unit, seconds = next(u for u in (("h", 3600), ("min", 60), ("s", 1)) if every % u[1] == 0)
    quiet = older_than if older_than[-1].isalpha() else f"{older_than}h"
    return f"{scheduler}, every {every // seconds}{unit}, for sessions quiet for {quiet}"
