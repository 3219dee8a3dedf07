"""A launchd agent."""

import os
import plistlib
from pathlib import Path

from surrogate import system
from surrogate.model.errors import BadInput, Error
from surrogate.model.settings import Settings
from surrogate.setup.sweep_job import Job
from surrogate.system import polling, programs

LABEL = "surrogate.auto-prune"
UNLOAD_TIMEOUT = 5.0  # `bootout` can return before the job is gone, and `bootstrap` then fails.


def paths(settings: Settings) -> list[Path]:
    return [settings.home / "Library" / "LaunchAgents" / f"{LABEL}.plist"]


def contents(job: Job) -> list[bytes]:
    agent = {
        "Label": LABEL,
        "ProgramArguments": job.argv,
        "EnvironmentVariables": job.environment,
        "StartInterval": job.every,
    }
    return [plistlib.dumps(agent)]


def only_writes(settings: Settings) -> bool:
    return settings.environment.get("SURROGATE_AUTO_PRUNE_NO_LAUNCHCTL") == "1"


def is_available(settings: Settings) -> bool:
    return bool(settings.which("launchctl")) or (only_writes(settings) and system.IS_MACOS)


def is_running(settings: Settings) -> bool:
    try:
        _launchctl(settings, "print", f"{_domain()}/{LABEL}")
    except Error:
        return False
    return True


def start(settings: Settings) -> None:
    stop(settings)
    _launchctl(settings, "bootstrap", _domain(), str(paths(settings)[0]))


def stop(settings: Settings) -> None:
    if not only_writes(settings) and is_running(settings):
        _launchctl(settings, "bootout", f"{_domain()}/{LABEL}")
        polling.until(lambda: None if is_running(settings) else True, UNLOAD_TIMEOUT)


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _launchctl(settings: Settings, *arguments: str) -> None:
    if not settings.which("launchctl"):
        raise BadInput("launchctl is not on PATH", "no-scheduler")
    done = programs.run(["launchctl", *arguments], env=settings.environment)
    if done.status:
        cause = done.err.strip() or done.status
        message = f"launchctl {arguments[0]} failed, as it does without a GUI login: {cause}"
        raise BadInput(message, "no-scheduler")
