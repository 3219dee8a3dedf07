"""Which process listens on a Unix socket.

A failed connection does not prove that none does. The socket's file may have been deleted, and
macOS refuses a connection while the listener's queue is full.
"""

import os
import stat
from contextlib import suppress

from surrogate import system
from surrogate.system import processes

_LISTENING = "00010000"  # /proc/net/unix shows this flag for a socket that takes connections.


def listener(path: str, programs: tuple[str, ...]) -> int | None:
    """The pid of the process that holds this socket. Its name must start as one of `programs`."""
    if system.HAS_PROC and not _is_listed(path):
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


def _is_listed(path: str) -> bool:
    """Mostly nothing listens, and one file tells that without a search of every process."""
    with suppress(OSError), open("/proc/net/unix", errors="surrogateescape") as table:
        rows = (line.removesuffix("\n").split(maxsplit=7) for line in table)
        return any(len(row) == 8 and row[3] == _LISTENING and _is_at(row[7], path) for row in rows)
    return True


def _is_at(bound: str, path: str) -> bool:
    has_same_name = os.path.basename(bound) == os.path.basename(path)
    return has_same_name and os.path.realpath(bound) == os.path.realpath(path)
