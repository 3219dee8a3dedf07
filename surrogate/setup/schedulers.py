"""The schedulers that can run the job of `auto-prune`: systemd, launchd and cron.

Surrogate writes and starts the job for the first two. For cron it only prints a line, and never
edits a crontab.
"""

import os
import plistlib
import shlex
from pathlib import Path
from typing import NamedTuple, Protocol

from surrogate import system
from surrogate.model.errors import BadInput, Error
from surrogate.model.settings import Settings
from surrogate.system import polling, programs

MINUTE, HOUR, DAY = 60, 3600, 86400

LABEL = "surrogate.auto-prune"
UNLOAD_TIMEOUT = 5.0  # `bootout` can return before the job is gone, and `bootstrap` then fails.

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


class Job(NamedTuple):
    """A command that needs nothing from its scheduler's environment, and how often it runs."""

    executable: str
    argv: list[str]
    environment: dict[str, str]
    older_than: str
    every: int  # In seconds.


class Manager(Protocol):
    """A scheduler whose job surrogate writes and starts itself."""

    def paths(self, settings: Settings) -> list[Path]: ...

    def contents(self, job: Job) -> list[bytes]:
        """What each of the files in `paths` is to hold."""

    def only_writes(self, settings: Settings) -> bool:
        """Whether the user has asked that its control program not be called."""

    def is_available(self, settings: Settings) -> bool: ...

    def is_running(self, settings: Settings) -> bool: ...

    def start(self, settings: Settings) -> None:
        """Load the files as they are now."""

    def stop(self, settings: Settings) -> None: ...


class Systemd:
    """A systemd user timer."""

    def paths(self, settings: Settings) -> list[Path]:
        return [self._folder(settings) / SERVICE, self._folder(settings) / TIMER]

    def contents(self, job: Job) -> list[bytes]:
        assignments = (f"{name}={value}" for name, value in job.environment.items())
        service = _SERVICE.format(
            environment="\n".join(f"Environment={_systemd_quoted(each)}" for each in assignments),
            command=" ".join(_systemd_quoted(word).replace("$", "$$") for word in job.argv),
        )
        accuracy = min(60, max(1, job.every // 10))
        timer = _TIMER.format(first=min(FIRST_RUN, job.every), every=job.every, accuracy=accuracy)
        return [service.encode(), timer.encode()]

    def only_writes(self, settings: Settings) -> bool:
        return settings.environment.get("SURROGATE_AUTO_PRUNE_NO_SYSTEMCTL") == "1"

    def is_available(self, settings: Settings) -> bool:
        if self.only_writes(settings):
            return not system.IS_MACOS
        # Containers have systemctl, but no manager.
        return self._succeeds(settings, "show-environment")

    def is_running(self, settings: Settings) -> bool:
        return self._succeeds(settings, "is-active", TIMER)

    def start(self, settings: Settings) -> None:
        self._systemctl(settings, "daemon-reload")
        self._systemctl(settings, "enable", "--now", TIMER)
        # A timer that was running keeps its old interval.
        self._systemctl(settings, "restart", TIMER)

    def stop(self, settings: Settings) -> None:
        try:
            if not self.only_writes(settings):
                self._systemctl(settings, "disable", "--now", TIMER)
        finally:
            (self._folder(settings) / "timers.target.wants" / TIMER).unlink(missing_ok=True)

    def _folder(self, settings: Settings) -> Path:
        return settings.config_home / "systemd" / "user"

    def _succeeds(self, settings: Settings, *arguments: str) -> bool:
        try:
            self._systemctl(settings, *arguments)
        except Error:
            return False
        return True

    def _systemctl(self, settings: Settings, *arguments: str) -> None:
        if not settings.which("systemctl"):
            raise BadInput("systemctl is not on PATH", "no-scheduler")
        done = programs.run(["systemctl", "--user", *arguments], env=settings.environment)
        if done.status:
            message = f"systemctl --user {arguments[0]} failed: {done.err.strip() or done.status}"
            raise BadInput(message, "no-scheduler")


class Launchd:
    """A launchd agent."""

    def paths(self, settings: Settings) -> list[Path]:
        return [settings.home / "Library" / "LaunchAgents" / f"{LABEL}.plist"]

    def contents(self, job: Job) -> list[bytes]:
        agent = {
            "Label": LABEL,
            "ProgramArguments": job.argv,
            "EnvironmentVariables": job.environment,
            "StartInterval": job.every,
        }
        return [plistlib.dumps(agent)]

    def only_writes(self, settings: Settings) -> bool:
        return settings.environment.get("SURROGATE_AUTO_PRUNE_NO_LAUNCHCTL") == "1"

    def is_available(self, settings: Settings) -> bool:
        return bool(settings.which("launchctl")) or (self.only_writes(settings) and system.IS_MACOS)

    def is_running(self, settings: Settings) -> bool:
        try:
            self._launchctl(settings, "print", f"{self._domain()}/{LABEL}")
        except Error:
            return False
        return True

    def start(self, settings: Settings) -> None:
        self.stop(settings)
        self._launchctl(settings, "bootstrap", self._domain(), str(self.paths(settings)[0]))

    def stop(self, settings: Settings) -> None:
        if not self.only_writes(settings) and self.is_running(settings):
            self._launchctl(settings, "bootout", f"{self._domain()}/{LABEL}")
            polling.until(lambda: None if self.is_running(settings) else True, UNLOAD_TIMEOUT)

    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def _launchctl(self, settings: Settings, *arguments: str) -> None:
        if not settings.which("launchctl"):
            raise BadInput("launchctl is not on PATH", "no-scheduler")
        done = programs.run(["launchctl", *arguments], env=settings.environment)
        if done.status:
            cause = done.err.strip() or done.status
            message = f"launchctl {arguments[0]} failed, as it does without a GUI login: {cause}"
            raise BadInput(message, "no-scheduler")


MANAGERS: dict[str, Manager] = {"systemd": Systemd(), "launchd": Launchd()}


def bare_command(job: Job) -> str:
    return shlex.join(_words(job))


def cron_line(job: Job) -> str:
    """The job as a crontab line. It discards results, so cron mails only errors and warnings."""
    return f"{_cron_times(job.every)} {' '.join(map(_cron_quoted, _words(job)))} >/dev/null"


def installed_cron_line(settings: Settings, mark: str) -> str | None:
    """The active line of the user's crontab that has this text, if any."""
    if not settings.which("crontab"):
        return None
    listing = programs.run(["crontab", "-l"], env=settings.environment).out
    lines = (row.strip() for row in listing.splitlines())
    return next((row for row in lines if mark in row and not row.startswith("#")), None)


def _words(job: Job) -> list[str]:
    assignments = [f"{name}={value}" for name, value in job.environment.items()]
    return ["/usr/bin/env", *assignments, *job.argv]


def _cron_quoted(word: str) -> str:
    """Quote a word for cron, where a bare % ends the command.

    Each % stands outside the quotes, so that no backslash of the word can precede it.
    """
    return "\\%".join(shlex.quote(part) if part else "" for part in word.split("%"))


def _cron_times(every: int) -> str:
    if every < HOUR and every % MINUTE == 0 and HOUR % every == 0:
        return f"*/{every // MINUTE} * * * *"
    if every == HOUR:
        return "0 * * * *"
    if every < DAY and every % HOUR == 0 and DAY % every == 0:
        return f"0 */{every // HOUR} * * *"
    if every in (DAY, 7 * DAY):
        return "0 0 * * *" if every == DAY else "0 0 * * 0"
    raise BadInput("for cron, --every is minutes that divide 60, hours that divide 24, or 7d")


def _systemd_quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
