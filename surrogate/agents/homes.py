"""Where agents keep their own files."""

import os
import pwd
from pathlib import Path

from surrogate.model.caller import Context
from surrogate.system import processes


def of_process(pid: int, variable: str, default: str) -> Path:
    """The folder that `variable` names, or else `default` under HOME.

    Both are read from the agent's process, because its variables can differ from the caller's.
    """
    environment = processes.environment(pid)
    home = environment.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir
    return Path(environment.get(variable) or Path(home, default))


def shared_skills(context: Context) -> Path:
    """The folder in which several agents look for skills."""
    return context.settings.home / ".agents/skills"
