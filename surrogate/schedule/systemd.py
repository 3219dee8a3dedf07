"""A systemd user timer."""

import os
import sys
from pathlib import Path
from shutil import which

from surrogate.api import this_process
from surrogate.model.errors import BadInput, Error
from surrogate.schedule.job import Job
from surrogate.system import programs

SERVICE, TIMER = "surrogate-auto-prune.service", "surrogate-auto-prune.timer"
FIRST_RUN = 300  # seconds after the timer starts, at the latest

# A oneshot service has no timeout unless given one, and a stuck one would block every later run.
_SERVICE = """\
[Unit]
Description=Prune stale terminal sessions (surrogate auto-prune)

[Service]
Type=oneshot
TimeoutStartSec=30min
{environment}
ExecStart={command}
"""
# OnUnitActiveSec alone never fires, since the service has not run yet.
_TIMER = """\
[Unit]
Description=Schedule of surrogate auto-prune

[Timer]
OnActiveSec={first}s
OnUnitActiveSec={every}s
AccuracySec={accuracy}s

[Install]
WantedBy=timers.target
"""


def paths() -> list[Path]:
    return [_folder() / SERVICE, _folder() / TIMER]


def contents(job: Job) -> list[bytes]:
    assignments = (_quoted(f"{name}={value}") for name, value in job.environment.items())
    service = _SERVICE.format(
        environment="\n".join(f"Environment={assignment}" for assignment in assignments),
        command=" ".join(_quoted(word).replace("$", "$$") for word in job.argv),
    )
    accuracy = min(60, max(1, job.every // 10))
    timer = _TIMER.format(first=min(FIRST_RUN, job.every), every=job.every, accuracy=accuracy)
    return [service.encode(), timer.encode()]


def only_writes() -> bool:
    return os.environ.get("SURROGATE_AUTO_PRUNE_NO_SYSTEMCTL") == "1"


def is_available() -> bool:
    if only_writes():
        return sys.platform != "darwin"
    return _succeeds("show-environment")  # containers and WSL have systemctl, but no user manager


def is_running() -> bool:
    return _succeeds("is-active", TIMER)


def start() -> None:
    _systemctl("daemon-reload")
    _systemctl("enable", "--now", TIMER)
    _systemctl("restart", TIMER)  # one that was running keeps its old interval


def stop() -> None:
    try:
        if not only_writes():
            _systemctl("disable", "--now", TIMER)
    finally:
        (_folder() / "timers.target.wants" / TIMER).unlink(missing_ok=True)


def _folder() -> Path:
    return this_process.settings().config_home / "systemd" / "user"


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def _succeeds(*arguments: str) -> bool:
    try:
        _systemctl(*arguments)
    except Error:
        return False
    return True


def _systemctl(*arguments: str) -> None:
    if not which("systemctl"):
        raise BadInput("systemctl is not on PATH", "no-scheduler")
    done = programs.run(
        ["systemctl", "--user", *arguments], env=this_process.settings().environment
    )
    if done.status:
        message = f"systemctl --user {arguments[0]} failed: {done.err.strip() or done.status}"
        raise BadInput(message, "no-scheduler")
