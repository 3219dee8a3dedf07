"""`auto-prune`: installing, showing and removing a scheduled sweep of stale sessions."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from surrogate import hosts, store
from surrogate.fleet import pruning
from surrogate.fleet.pruning import OLDER_THAN
from surrogate.hosts.zmx import cli as zmx_cli
from surrogate.model import durations
from surrogate.model.caller import Context
from surrogate.model.errors import BadInput, Error, Failed, command
from surrogate.model.results import Exit
from surrogate.model.results.machine import LastSweep, Schedule, Scheduled, Unscheduled
from surrogate.model.settings import Settings
from surrogate.setup import schedulers
from surrogate.setup.schedulers import MANAGERS, Job, Manager
from surrogate.system import json_io, paths

SCHEDULERS = (*MANAGERS, "cron", "none")

_CRON_MARK = f"SURROGATE_REASON={pruning.REASON}"
# These variables place the sockets, the policy, the pauses and the log.
_PLACES = (
    *("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"),
    *("TMUX_TMPDIR", "ZMX_DIR", "SURROGATE_AUDIT_FILE"),
)
_PROGRAMS = ("tmux", "zmx", "sh", "env", "ps")


class _StoredJob(TypedDict):
    executable: str
    argv: list[str]
    environment: dict[str, str]
    older_than: str
    every: int


_JOBS = store.RecordKind("", _StoredJob, stores_version=False)


def install(
    context: Context, older_than: str | None, every: str, scheduler: str | None
) -> Scheduled:
    if scheduler is not None and scheduler not in SCHEDULERS:
        raise BadInput(f"--scheduler is one of {', '.join(SCHEDULERS)}; not {scheduler!r}")
    settings = context.settings
    job = _sweep_job(context, OLDER_THAN if older_than is None else str(older_than), every)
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
            return _install_with_manager(settings, result, job)
        except Error as failure:
            failure.next = (by_cron,) if failure.code == "no-scheduler" else failure.next
            raise
    line = schedulers.cron_line(job) if name == "cron" else schedulers.bare_command(job)
    result = result._replace(command=line)
    if scheduler is None:
        message = "there is no systemd user manager or launchd here, so nothing is scheduled yet"
        return result._failed(Exit.USAGE, "no-scheduler", message, by_cron)
    return result


def status(context: Context) -> Schedule:
    settings = context.settings
    name = next(iter(_managers_with_files(settings)), None)
    job = _recorded(settings) if name else None
    line = None if name else schedulers.installed_cron_line(settings, _CRON_MARK)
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
    managers = [MANAGERS[name] for name in _managers_with_files(settings)]
    removed = [str(path) for each in managers for path in each.paths(settings) if path.exists()]
    warnings = [warning for each in managers for warning in _remove(settings, each)]
    _record_file(settings).unlink(missing_ok=True)
    pruning.forget_last_sweep(settings)
    if schedulers.installed_cron_line(settings, _CRON_MARK):
        warnings.append("your crontab still runs auto-prune; remove its line with `crontab -e`")
    return Unscheduled(removed=removed, warnings=warnings)


def _sweep_job(context: Context, older_than: str, every: str) -> Job:
    durations.parse(older_than)
    older_than = "".join(older_than.split())
    seconds = durations.parse(every)
    if seconds < 1:
        raise BadInput(f"--every is a second or more, not {every!r}")
    program = _this_program(context)
    argv = [*program, "prune-sessions", "--stale", "--yes", "--older-than", older_than]
    # systemd refuses some of these in a program's path, and `env` takes one for an assignment.
    if re.search(r"""[=$"'\\]""", program[0]):
        argv = ["/bin/sh", "-c", 'exec "$0" "$@"', *argv]
    job = Job(program[0], argv, _environment(context), older_than, round(seconds))
    for value in (*job.argv, *job.environment.values()):
        if re.search("[\x00-\x1f\x7f\ud800-\udfff]", value):
            message = f"a scheduler cannot hold the path {value!r}: it is not one line of UTF-8"
            raise Failed("bad-path", message)
    return job


def _this_program(context: Context) -> list[str]:
    """The command for surrogate. Links are not followed: that in ~/.local/bin outlives a build."""
    if os.path.basename(context.caller.program) == "surrogate":
        return [context.caller.absolute(context.caller.program)]
    return [sys.executable, "-m", "surrogate"]


def _environment(context: Context) -> dict[str, str]:
    settings = context.settings
    # Only the folders that matter: a whole PATH differs between shells, and overflows a cron line.
    needed = {os.path.dirname(found) for name in _PROGRAMS if (found := settings.which(name))}
    folders = [
        context.caller.absolute(f)
        for f in os.get_exec_path(settings.environment)
        if (f.rstrip("/") or f) in needed
    ]
    environment = {
        "HOME": str(settings.home),
        "PATH": os.pathsep.join(dict.fromkeys(folders)),
        "TMUX_TMPDIR": "/tmp",
        "SURROGATE_REASON": pruning.REASON,
    }
    for name in _PLACES:
        value = settings.environment.get(name, "")
        if value and (os.path.isabs(value) or not name.startswith("XDG_")):
            environment[name] = context.caller.absolute(settings.expanded(value))
    if settings.which("zmx"):
        environment["ZMX_DIR"] = context.caller.absolute(zmx_cli.installation(settings).folder)
    socket = settings.environment.get("TMUX", "").partition(",")[0]
    default = os.path.join(environment["TMUX_TMPDIR"], f"tmux-{os.getuid()}", "default")
    if socket and os.path.realpath(socket) != os.path.realpath(default):
        environment["TMUX"] = f"{socket},0,0"
    return environment


def _install_with_manager(settings: Settings, planned: Scheduled, job: Job) -> Scheduled:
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
    others = [MANAGERS[n] for n in _managers_with_files(settings) if n != planned.scheduler]
    return planned._replace(
        changed=changed,
        files=[str(path) for path in manager.paths(settings)],
        warnings=[warning for other in others for warning in _remove(settings, other)],
        _started=not manager.only_writes(settings),
    )


def _restore(settings: Settings, manager: Manager, before: dict[Path, bytes | None]) -> None:
    """Put back the schedule from before a failed install, or none."""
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
    """Stop the job and delete its files. A scheduler that is out of reach gives a warning."""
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
    """Whether a crash has cut the file short or filled it with NULs. An edit is no damage."""
    return b"\0" in found or (written.startswith(found) and found.strip() != written.strip())


def _managers_with_files(settings: Settings) -> list[str]:
    return [name for name, each in MANAGERS.items() if any(map(Path.exists, each.paths(settings)))]


def _recorded(settings: Settings) -> Job | None:
    found = _JOBS.read_if_whole(_record_file(settings))
    if not found or "PATH" not in found["environment"]:
        return None
    job = Job._make(dict(found)[field] for field in Job._fields)
    words = [job.executable, *job.argv, *job.environment, *job.environment.values()]
    has_controls = re.search("[\x00-\x1f]", "".join(words))
    return job if job.older_than and job.every > 0 and not has_controls else None


def _record_file(settings: Settings) -> Path:
    return _JOBS.file(settings, "auto-prune")
