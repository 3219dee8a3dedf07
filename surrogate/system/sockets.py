"""Finds which process listens on a Unix socket.

A failed connection does not prove that none does. The socket's file may have been deleted, and
macOS refuses a connection while the listener's queue is full.
"""

import os
import stat
from contextlib import suppress

from surrogate.system import processes


def listener(path: str, programs: tuple[str, ...]) -> int | None:
    """The pid of the process that holds this socket. Its name must start as one of `programs`."""
    if not processes.may_listen_at(path):
        return None
    return held_by(programs).get(os.path.realpath(path))


def held_by(programs: tuple[str, ...]) -> dict[str, int]:
    """The real path of each socket that such a process holds, with its pid."""
    import psutil

    found: dict[str, int] = {}
    for process in processes.everything():
        if process.name.startswith(programs):
            with suppress(psutil.Error, OSError):
                held = psutil.Process(process.pid).net_connections("unix")
                found |= {os.path.realpath(str(s.laddr)): process.pid for s in held if s.laddr}
    return found


def sockets_in(folder: str) -> set[str]:
    """The names of the sockets in this folder, which need not exist."""
    found = set()
    with suppress(OSError):
        for name in os.listdir(folder):
            with suppress(FileNotFoundError):
                if stat.S_ISSOCK(os.lstat(os.path.join(folder, name)).st_mode):
                    found.add(name)
    return found


def refuses(path: str) -> bool:
    """Whether a connection is refused. On Linux that proves that no process listens."""
    import socket

    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            return True
    return False
