"""`auto-prune`: installing, showing and removing the scheduled sweep.

`auto-prune`: a sweep that systemd, launchd or cron runs again and again.

A crontab line, and the bare command. Surrogate prints them, and never edits a crontab.

The programs that run a job again and again. None of them knows what a sweep is.
"""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypedDict

from surrogate import hosts, store
from surrogate.fleet import pruning
from surrogate.fleet.pruning import OLDER_THAN
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, command
from surrogate.model.results import Exit
from surrogate.model.results.machine import (
    LastSweep,
    Schedule,
    Scheduled,
    Unscheduled,
)
from surrogate.model.settings import Settings
from surrogate.setup import launchd, systemd
from surrogate.setup.sweep_job import Job, planned
from surrogate.system import json_io, paths, programs

MINUTE, HOUR, DAY = 60, 3600, 86400


def bare_command(job: Job) -> str:
    return shlex.join(_words(job))


def line(job: Job) -> str:
    """Results are discarded, so cron mails only errors and warnings."""
    return f"{_times(job.every)} {' '.join(map(_quoted, _words(job)))} >/dev/null"


def installed_line(settings: Settings) -> str | None:
    """The line that the user has put in their crontab, if any."""
    listing = (
        programs.run(["crontab", "-l"], env=settings.environment).out
        if settings.which("crontab")
        else ""
    )
    lines = (row.strip() for row in listing.splitlines())
    mark = f"SURROGATE_REASON={pruning.REASON}"
    return next((row for row in lines if mark in row and not row.startswith("#")), None)


def _words(job: Job) -> list[str]:
    assignments = [f"{name}={value}" for name, value in job.environment.items()]
    return ["/usr/bin/env", *assignments, *job.argv]


def _quoted(word: str) -> str:
    """A bare % ends the command. Outside the quotes, no backslash of the path can precede it."""
    return "\\%".join(shlex.quote(part) if part else "" for part in word.split("%"))


def _times(every: int) -> str:
    if every < HOUR and every % MINUTE == 0 and HOUR % every == 0:
        return f"*/{every // MINUTE} * * * *"
    if every == HOUR:
        return "0 * * * *"
    if every < DAY and every % HOUR == 0 and DAY % every == 0:
        return f"0 */{every // HOUR} * * *"
    if every in (DAY, 7 * DAY):
        return "0 0 * * *" if every == DAY else "0 0 * * 0"
    raise BadInput("for cron, --every is minutes that divide 60, hours that divide 24, or 7d")


class Manager(Protocol):
    """A scheduler whose job surrogate writes and starts itself."""

    def paths(self, settings: Settings) -> list[Path]: ...

    def contents(self, job: Job) -> list[bytes]:
        """One for each of `paths`."""

    def only_writes(self, settings: Settings) -> bool:
        """Whether the user has asked that its control program not be called."""

    def is_available(self, settings: Settings) -> bool: ...

    def is_running(self, settings: Settings) -> bool: ...

    def start(self, settings: Settings) -> None:
        """Load the files as they are now."""

    def stop(self, settings: Settings) -> None: ...


MANAGERS: dict[str, Manager] = {"systemd": systemd, "launchd": launchd}

SCHEDULERS = (*MANAGERS, "cron", "none")


class _StoredJob(TypedDict):
    executable: str
    argv: list[str]
    environment: dict[str, str]
    older_than: str
    every: int


def install(
    context: Context, older_than: str | None, every: str, scheduler: str | None
) -> Scheduled:
    if scheduler is not None and scheduler not in SCHEDULERS:
        raise BadInput(f"--scheduler is one of {', '.join(SCHEDULERS)}; not {scheduler!r}")
    settings = context.settings
    job = planned(context, OLDER_THAN if older_than is None else str(older_than), every)
    name = scheduler or next((n for n, m in MANAGERS.items() if m.is_available(settings)), "cron")
    result = Scheduled(
        installed=name in MANAGERS,
        scheduler=name,
        every_seconds=job.every,
        older_than=job.older_than,
    )
    options = ["--older-than", job.older_than, "--every", every]
    by_cron = command("auto-prune", "install", *options, "--scheduler", "cron")
    if name in MANAGERS:
        try:
            return _managed(settings, result, job)
        except Error as failure:
            failure.next = (by_cron,) if failure.code == "no-scheduler" else failure.next
            raise
    result = result._replace(command=line(job) if name == "cron" else bare_command(job))
    if scheduler is None:
        message = "there is no systemd user manager or launchd here, so nothing is scheduled yet"
        return result._failed(Exit.USAGE, "no-scheduler", message, by_cron)
    return result


def status(context: Context) -> Schedule:
    settings = context.settings
    name = next(iter(_with_files(settings)), None)
    job = _recorded(settings) if name else None
    line = None if name else installed_line(settings)
    last, installed = pruning.last_sweep(settings), bool(name or line)
    problem = _problem(settings, MANAGERS[name], job) if name else None
    if not problem and installed and last and not last["ok"]:
        problem = f"the last sweep failed: {last['error']}"
    return Schedule(
        installed=installed,
        scheduler="cron" if line else name,
        every_seconds=job.every if job else None,
        older_than=job.older_than if job else None,
        files=[str(path) for path in MANAGERS[name].paths(settings)] if name else [],
        last_result=last
        and LastSweep(ts=last["ts"], ok=last["ok"], pruned=last["pruned"], error=last["error"]),
        problem=problem,
        next=[command("auto-prune", "install")] if problem or not installed else [],
        _crontab_line=line,
        _last_result_damage=pruning.last_sweep_damage(settings),
    )


def disable(context: Context) -> Unscheduled:
    settings = context.settings
    removed = [
        str(p) for manager in MANAGERS.values() for p in manager.paths(settings) if p.exists()
    ]
    warnings = [
        warning for name in _with_files(settings) for warning in _remove(settings, MANAGERS[name])
    ]
    _record_file(settings).unlink(missing_ok=True)
    pruning.forget_last_sweep(settings)
    if installed_line(settings):
        warnings.append("your crontab still runs auto-prune; remove its line with `crontab -e`")
    return Unscheduled(removed=removed, warnings=warnings)


def _managed(settings: Settings, planned: Scheduled, job: Job) -> Scheduled:
    manager = MANAGERS[planned.scheduler]
    wanted = dict(zip(manager.paths(settings), manager.contents(job), strict=True))
    wanted[_record_file(settings)] = json_io.encoded(job._asdict())
    before = {path: path.read_bytes() if path.exists() else None for path in wanted}
    changed = before != wanted
    try:
        for path, content in wanted.items():
            if content != before[path]:
                paths.replace_file(path, content, 0o644)
        if not manager.only_writes(settings) and (changed or not manager.is_running(settings)):
            manager.start(settings)
    except (Error, OSError):
        _restore(settings, manager, before)
        raise
    others = [MANAGERS[other] for other in _with_files(settings) if other != planned.scheduler]
    return planned._replace(
        changed=changed,
        files=[str(path) for path in manager.paths(settings)],
        warnings=[warning for other in others for warning in _remove(settings, other)],
        _started=not manager.only_writes(settings),
    )


def _restore(settings: Settings, manager: Manager, before: dict[Path, bytes | None]) -> None:
    """After a failed install, the earlier schedule stands, or none."""
    if not any(before[path] for path in manager.paths(settings)):
        _remove(settings, manager)
    for path, content in before.items():
        if content is None:
            path.unlink(missing_ok=True)
        else:
            paths.replace_file(path, content, 0o644)
    if all(before.values()) and not manager.only_writes(settings):
        with suppress(Error):
            manager.start(settings)


def _remove(settings: Settings, manager: Manager) -> list[str]:
    """Returns warnings. The files go even if the scheduler cannot be reached."""
    warnings = []
    try:
        manager.stop(settings)
    except Error as failure:
        warnings.append(f"the job may stay loaded until you log out: {failure.message}")
    for path in manager.paths(settings):
        path.unlink(missing_ok=True)
    return warnings


def _problem(settings: Settings, manager: Manager, job: Job | None) -> str | None:
    if missing := [path for path in manager.paths(settings) if not path.exists()]:
        return f"{missing[0]} is gone"
    if job is None:
        return f"{_record_file(settings)} is gone or damaged"
    for path, content in zip(manager.paths(settings), manager.contents(job), strict=True):
        if _is_damaged(path.read_bytes(), content):
            return f"{path} is damaged"
    if not os.access(job.executable, os.X_OK):
        return f"the job's executable is gone: {job.executable}"
    for host in hosts.NAMES:
        if settings.which(host) and not Settings(job.environment, settings.home, None).which(host):
            return f"{host} is not on the job's PATH"
    if not manager.only_writes(settings) and not manager.is_running(settings):
        return "the job is written, but its scheduler is not running it"
    return None


def _is_damaged(found: bytes, written: bytes) -> bool:
    """A crash cuts a file short or fills it with NULs. A person's own edit is no damage."""
    return b"\0" in found or (written.startswith(found) and found.strip() != written.strip())


def _with_files(settings: Settings) -> list[str]:
    return [
        name for name, manager in MANAGERS.items() if any(map(Path.exists, manager.paths(settings)))
    ]


def _recorded(settings: Settings) -> Job | None:
    found = store.read_if_whole(_record_file(settings), _StoredJob)
    if not found or "PATH" not in found["environment"]:
        return None
    job = Job._make(dict(found)[field] for field in Job._fields)
    words = [job.executable, *job.argv, *job.environment, *job.environment.values()]
    has_controls = re.search("[\x00-\x1f]", "".join(words))
    return job if job.older_than and job.every > 0 and not has_controls else None


def _record_file(settings: Settings) -> Path:
    return settings.state_dir / "auto-prune.json"
