"""`auto-prune`: installing, showing and removing the scheduled sweep."""

import os
import re
from contextlib import suppress
from pathlib import Path
from shutil import which
from typing import Any, TypedDict

import orjson

from surrogate import hosts
from surrogate.api import this_process
from surrogate.fleet import last_sweep
from surrogate.fleet.staleness import OLDER_THAN
from surrogate.model.errors import BadInput, Error, command
from surrogate.model.result import Exit, Problem, Result
from surrogate.schedule import cron
from surrogate.schedule.job import Job, planned
from surrogate.schedule.managers import MANAGERS, Manager
from surrogate.store import state_files
from surrogate.system import paths

SCHEDULERS = (*MANAGERS, "cron", "none")


class _StoredJob(TypedDict):
    executable: str
    argv: list[str]
    environment: dict[str, str]
    older_than: str
    every: int


def install(older_than: str | None, every: str, scheduler: str | None) -> Result:
    if scheduler is not None and scheduler not in SCHEDULERS:
        raise BadInput(f"--scheduler is one of {', '.join(SCHEDULERS)}; not {scheduler!r}")
    job = planned(OLDER_THAN if older_than is None else older_than, every)
    name = scheduler or next((n for n, m in MANAGERS.items() if m.is_available()), "cron")
    options = ["--older-than", job.older_than, "--every", every]
    by_cron = command("auto-prune", "install", *options, "--scheduler", "cron")
    try:
        result = _managed(name, job) if name in MANAGERS else _printed(name, job)
    except Error as failure:
        failure.next = [by_cron] if failure.code == "no-scheduler" else failure.next
        raise
    if name == "cron" and scheduler is None:
        message = "there is no systemd user manager or launchd here, so nothing is scheduled yet"
        problem = Problem("no-scheduler", message)
        result = result._replace(exit=Exit.USAGE, error=problem, next=[by_cron])
    return result.adding(scheduler=name, every_seconds=job.every, older_than=job.older_than)


def status() -> Result:
    name = next(iter(_with_files()), None)
    job = _recorded() if name else None
    line = None if name else cron.installed_line()
    last = last_sweep.load()
    problem = _problem(MANAGERS[name], job) if name else None
    if not problem and (name or line) and last and not last["ok"]:
        problem = f"the last sweep failed: {last['error']}"
    fields: dict[str, Any] = {
        "installed": bool(name or line),
        "scheduler": "cron" if line else name,
        "every_seconds": job.every if job else None,
        "older_than": job.older_than if job else None,
        "files": [str(path) for path in MANAGERS[name].paths()] if name else [],
        "last_result": last,
        "problem": problem,
    }
    if name:
        lines = [f"auto-prune is installed: {_described(name, job) if job else name}"]
    else:
        lines = [f"auto-prune is in the crontab: {line}" if line else "auto-prune is not installed"]
    if last:
        outcome = f"pruned {last['pruned']} session(s)" if last["ok"] else "failed"
        lines.append(f"last run: {last['ts']}, {outcome}")
    elif damage := last_sweep.damage():
        lines.append(f"last run: unknown, since {damage}")
    elif name or line:
        lines.append("last run: none yet")
    if problem:
        lines.append(f"problem: {problem}")
    fix = [command("auto-prune", "install")] if problem or not fields["installed"] else []
    return Result("\n".join(lines), fields, next=fix)


def disable() -> Result:
    removed = [str(p) for manager in MANAGERS.values() for p in manager.paths() if p.exists()]
    warnings = [warning for name in _with_files() for warning in _remove(MANAGERS[name])]
    _record_file().unlink(missing_ok=True)
    last_sweep.forget()
    if cron.installed_line():
        warnings.append("your crontab still runs auto-prune; remove its line with `crontab -e`")
    text = "\n".join(f"removed {path}" for path in removed) or "auto-prune had nothing installed"
    return Result(text, {"removed": removed}, warnings=warnings)


def _printed(name: str, job: Job) -> Result:
    line = cron.line(job) if name == "cron" else cron.bare_command(job)
    notes = ["add this line to your crontab with `crontab -e`"] if name == "cron" else []
    return Result(line, {"installed": False, "command": line}, notes=notes)


def _managed(name: str, job: Job) -> Result:
    manager = MANAGERS[name]
    wanted = dict(zip(manager.paths(), manager.contents(job), strict=True))
    wanted[_record_file()] = orjson.dumps(job._asdict())
    before = {path: path.read_bytes() if path.exists() else None for path in wanted}
    changed = before != wanted
    try:
        for path, content in wanted.items():
            if content != before[path]:
                paths.replace_file(path, content, 0o644)
        if not manager.only_writes() and (changed or not manager.is_running()):
            manager.start()
    except (Error, OSError):
        _restore(manager, before)
        raise
    others = [MANAGERS[other] for other in _with_files() if other != name]
    warnings = [warning for other in others for warning in _remove(other)]
    files = [str(path) for path in manager.paths()]
    done = "written, but not started" if manager.only_writes() else "installed"
    lines = [f"auto-prune is {'' if changed else 'already '}{done}: {_described(name, job)}"]
    fields = {"installed": True, "changed": changed, "files": files}
    return Result("\n  ".join([*lines, *files]), fields, warnings=warnings)


def _restore(manager: Manager, before: dict[Path, bytes | None]) -> None:
    """After a failed install, the earlier schedule stands, or none."""
    if not any(before[path] for path in manager.paths()):
        _remove(manager)
    for path, content in before.items():
        if content is None:
            path.unlink(missing_ok=True)
        else:
            paths.replace_file(path, content, 0o644)
    if all(before.values()) and not manager.only_writes():
        with suppress(Error):
            manager.start()


def _remove(manager: Manager) -> list[str]:
    """Returns warnings. The files go even if the scheduler cannot be reached."""
    warnings = []
    try:
        manager.stop()
    except Error as failure:
        warnings.append(f"the job may stay loaded until you log out: {failure.message}")
    for path in manager.paths():
        path.unlink(missing_ok=True)
    return warnings


def _problem(manager: Manager, job: Job | None) -> str | None:
    if missing := [path for path in manager.paths() if not path.exists()]:
        return f"{missing[0]} is gone"
    if job is None:
        return f"{_record_file()} is gone or damaged"
    for path, content in zip(manager.paths(), manager.contents(job), strict=True):
        if _is_damaged(path.read_bytes(), content):
            return f"{path} is damaged"
    if not os.access(job.executable, os.X_OK):
        return f"the job's executable is gone: {job.executable}"
    for host in hosts.NAMES:
        if which(host) and not which(host, path=job.environment["PATH"]):
            return f"{host} is not on the job's PATH"
    if not manager.only_writes() and not manager.is_running():
        return "the job is written, but its scheduler is not running it"
    return None


def _is_damaged(found: bytes, written: bytes) -> bool:
    """A crash cuts a file short or fills it with NULs. A person's own edit is no damage."""
    return b"\0" in found or (written.startswith(found) and found.strip() != written.strip())


def _described(name: str, job: Job) -> str:
    unit, seconds = next(u for u in (("h", 3600), ("min", 60), ("s", 1)) if job.every % u[1] == 0)
    quiet = job.older_than if job.older_than[-1].isalpha() else f"{job.older_than}h"
    return f"{name}, every {job.every // seconds}{unit}, for sessions quiet for {quiet}"


def _with_files() -> list[str]:
    return [name for name, manager in MANAGERS.items() if any(map(Path.exists, manager.paths()))]


def _recorded() -> Job | None:
    found = state_files.read_if_whole(_record_file(), _StoredJob)
    if not found or "PATH" not in found["environment"]:
        return None
    job = Job._make(dict(found)[field] for field in Job._fields)
    words = [job.executable, *job.argv, *job.environment, *job.environment.values()]
    has_controls = re.search("[\x00-\x1f]", "".join(words))
    return job if job.older_than and job.every > 0 and not has_controls else None


def _record_file() -> Path:
    return this_process.settings().state_dir / "auto-prune.json"
