"""Where agents keep their own files."""

import os
import pwd
from collections.abc import Iterator
from pathlib import Path

from surrogate.model.caller import Context
from surrogate.system import processes


def of_process(pid: int, variable: str, default: str) -> Path:
    """The folder that `variable` names, or else `default` under HOME.

    Both are read from the agent's process, because its variables can differ from the caller's.
    """
    environment = processes.environment(pid)
    return Path(environment.get(variable) or _home(environment) / default)


def resolved(pid: int, path: str) -> Path:
    """What a path means to the agent: `~` is its home, and the rest starts in its folder."""
    first, _, rest = path.partition("/")
    if first in ("~", "$HOME"):
        return _home(processes.environment(pid)) / rest
    return Path(processes.cwd_quickly(pid), path)


def in_project(pid: int, *names: str) -> Iterator[Path]:
    """Where these files may lie: in the agent's working folder, or in a folder above it."""
    cwd = Path(processes.cwd_quickly(pid) or "/")
    return (folder / name for folder in (cwd, *cwd.parents) for name in names)


def shared_skills(context: Context) -> Path:
    """The folder in which several agents look for skills."""
    return context.settings.home / ".agents/skills"


def _home(environment: dict[str, str]) -> Path:
    return Path(environment.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir)
