"""The programs that run a job again and again. None of them knows what a sweep is."""

from pathlib import Path
from typing import Protocol

from surrogate.model.settings import Settings
from surrogate.schedule import launchd, systemd
from surrogate.schedule.job import Job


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
