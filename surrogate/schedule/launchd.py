"""A launchd agent."""

import os
import plistlib
import sys
from pathlib import Path
from shutil import which

from surrogate.api import this_process
from surrogate.model.errors import BadInput, Error
from surrogate.schedule.job import Job
from surrogate.system import polling, programs

LABEL = "surrogate.auto-prune"
UNLOAD_PATIENCE = 5.0  # `bootout` can return before the job is gone, and `bootstrap` then fails


def paths() -> list[Path]:
    return [Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"]


def contents(job: Job) -> list[bytes]:
    agent = {
        "Label": LABEL,
        "ProgramArguments": job.argv,
        "EnvironmentVariables": job.environment,
        "StartInterval": job.every,
    }
    return [plistlib.dumps(agent)]


def only_writes() -> bool:
    return os.environ.get("SURROGATE_AUTO_PRUNE_NO_LAUNCHCTL") == "1"


def is_available() -> bool:
    return bool(which("launchctl")) or (only_writes() and sys.platform == "darwin")


def is_running() -> bool:
    try:
        _launchctl("print", f"{_domain()}/{LABEL}")
    except Error:
        return False
    return True


def start() -> None:
    stop()
    _launchctl("bootstrap", _domain(), str(paths()[0]))


def stop() -> None:
    if not only_writes() and is_running():
        _launchctl("bootout", f"{_domain()}/{LABEL}")
        polling.until(lambda: None if is_running() else True, UNLOAD_PATIENCE)


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _launchctl(*arguments: str) -> None:
    if not which("launchctl"):
        raise BadInput("launchctl is not on PATH", "no-scheduler")
    done = programs.run(["launchctl", *arguments], env=this_process.settings().environment)
    if done.status:
        cause = done.err.strip() or done.status
        message = f"launchctl {arguments[0]} failed, as it does without a GUI login: {cause}"
        raise BadInput(message, "no-scheduler")
