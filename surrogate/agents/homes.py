"""Where agents keep their own files."""

import os
import pwd
from collections.abc import Iterator, Sequence
from pathlib import Path

from surrogate.model.caller import Context
from surrogate.store import escaped, unescaped
from surrogate.store.session_state import Remains
from surrogate.system import processes

# This is an agent's pid or, once it has ended, what was noted of its process.
AgentProcess = int | Remains


def remains(pid: int, profile: str, home_variables: Sequence[str]) -> Remains:
    names, found = ("HOME", *home_variables), processes.environment(pid)
    return Remains(
        profile=profile,
        pid=pid,
        started=processes.started(pid),
        folder=escaped(processes.cwd(pid)),
        variables={name: escaped(found[name]) for name in names if name in found},
    )


def variables(agent: AgentProcess) -> dict[str, str]:
    if isinstance(agent, int):
        return processes.environment(agent)
    return {name: unescaped(value) for name, value in agent["variables"].items()}


def cwd(agent: AgentProcess) -> str:
    return processes.cwd(agent) if isinstance(agent, int) else unescaped(agent["folder"])


def of_process(agent: AgentProcess, variable: str, default: str) -> Path:
    """The folder that `variable` names, or else `default` under HOME.

    Both are read from the agent's process, because its variables can differ from the caller's.
    """
    environment = variables(agent)
    return Path(environment.get(variable) or _home(environment) / default)


def resolved(agent: AgentProcess, path: str) -> Path:
    """What a path means to the agent: `~` is its home, and the rest starts in its folder."""
    first, _, rest = path.partition("/")
    if first in ("~", "$HOME"):
        return _home(variables(agent)) / rest
    return Path(cwd(agent), path)


def in_project(pid: int, *names: str) -> Iterator[Path]:
    """Where these files may lie: in the agent's working folder, or in a folder above it."""
    start = Path(cwd(pid) or "/")
    return (folder / name for folder in (start, *start.parents) for name in names)


def shared_skills(context: Context) -> Path:
    """The folder in which several agents look for skills."""
    return context.settings.home / ".agents/skills"


def _home(environment: dict[str, str]) -> Path:
    return Path(environment.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir)
