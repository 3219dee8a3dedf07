"""A systemd user timer."""

from pathlib import Path

from surrogate import system
from surrogate.model.errors import BadInput, Error
from surrogate.model.settings import Settings
from surrogate.setup.sweep_job import Job
from surrogate.system import programs

SERVICE, TIMER = "surrogate-auto-prune.service", "surrogate-auto-prune.timer"
FIRST_RUN = 300  # The first sweep comes at most so many seconds after the timer starts.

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


def paths(settings: Settings) -> list[Path]:
    return [_folder(settings) / SERVICE, _folder(settings) / TIMER]


def contents(job: Job) -> list[bytes]:
    assignments = (_quoted(f"{name}={value}") for name, value in job.environment.items())
    service = _SERVICE.format(
        environment="\n".join(f"Environment={assignment}" for assignment in assignments),
        command=" ".join(_quoted(word).replace("$", "$$") for word in job.argv),
    )
    accuracy = min(60, max(1, job.every // 10))
    timer = _TIMER.format(first=min(FIRST_RUN, job.every), every=job.every, accuracy=accuracy)
    return [service.encode(), timer.encode()]


def only_writes(settings: Settings) -> bool:
    return settings.environment.get("SURROGATE_AUTO_PRUNE_NO_SYSTEMCTL") == "1"


def is_available(settings: Settings) -> bool:
    if only_writes(settings):
        return not system.IS_MACOS
    return _succeeds(settings, "show-environment")  # Containers have systemctl, but no manager.


def is_running(settings: Settings) -> bool:
    return _succeeds(settings, "is-active", TIMER)


def start(settings: Settings) -> None:
    _systemctl(settings, "daemon-reload")
    _systemctl(settings, "enable", "--now", TIMER)
    _systemctl(settings, "restart", TIMER)  # A timer that was running keeps its old interval.


def stop(settings: Settings) -> None:
    try:
        if not only_writes(settings):
            _systemctl(settings, "disable", "--now", TIMER)
    finally:
        (_folder(settings) / "timers.target.wants" / TIMER).unlink(missing_ok=True)


def _folder(settings: Settings) -> Path:
    return settings.config_home / "systemd" / "user"


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def _succeeds(settings: Settings, *arguments: str) -> bool:
    try:
        _systemctl(settings, *arguments)
    except Error:
        return False
    return True


def _systemctl(settings: Settings, *arguments: str) -> None:
    if not settings.which("systemctl"):
        raise BadInput("systemctl is not on PATH", "no-scheduler")
    done = programs.run(["systemctl", "--user", *arguments], env=settings.environment)
    if done.status:
        message = f"systemctl --user {arguments[0]} failed: {done.err.strip() or done.status}"
        raise BadInput(message, "no-scheduler")
