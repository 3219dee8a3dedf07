"""Whether OpenSSH's server has started a process. Any program can take its name."""

import os
from collections.abc import Collection, Sequence

from surrogate.system import processes
from surrogate.system.processes import Process


def has_started(lineage: Sequence[Process], roots: Collection[int]) -> bool:
    """`roots` are the first processes of sessions. One that is in between outranks sshd."""
    if lineage[0].terminal:
        return False
    for process in lineage:
        if process.pid in roots:
            return False
        if process.name.startswith("sshd") and _is_genuine(process.pid):
            return True
    return False


def _is_genuine(pid: int) -> bool:
    """Only root can own such a file, or run a process that is closed to this user as root."""
    if not (path := processes.program_path(pid)):
        return processes.user(pid) == 0
    try:
        owner: int | None = os.stat(path).st_uid
    except OSError:  # An upgrade has replaced the file.
        owner = processes.user(pid)
    return owner == 0 and os.path.basename(path).startswith("sshd")
