"""How much the journals may hold."""

import errno
import os
from contextlib import suppress

from surrogate.journal import files, writer_control

MIB = 1024 * 1024
SEGMENT_BYTES = MIB
JOURNAL_BYTES = 64 * MIB
TOTAL_BYTES = 1024 * MIB
RESERVED_BYTES = 16 * MIB
KEPT_FOR = 7 * 24 * 3600.0  # A journal is kept for this many seconds after its session's end.


def folders(root: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(root) as entries:
        return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return []


def last_in_use(folder: str) -> float:
    times = [0.0]
    for name in (files.HEAD, files.ABOUT, ""):  # A folder that was just made has neither file.
        with suppress(OSError):
            times.append(os.stat(os.path.join(folder, name)).st_mtime)
    return max(times)


def make_room(root: str) -> None:
    """While all journals together are too large, remove the oldest that has no writer."""
    sizes = {folder: files.size(folder) for folder in folders(root)}
    total = sum(sizes.values())
    for folder in sorted(sizes, key=last_in_use) if total > TOTAL_BYTES else ():
        if total > TOTAL_BYTES and not writer_control.is_alive(folder):
            remove(folder)
            total -= sizes[folder]


def leave_room(folder: str, size: int) -> None:
    """A journal never takes the last of a disk, since nothing is typed without a record."""
    disk = os.statvfs(folder)
    reserve = min(RESERVED_BYTES, disk.f_blocks * disk.f_frsize // 10)
    if disk.f_blocks and disk.f_bavail * disk.f_frsize - size < reserve:
        raise OSError(errno.ENOSPC, "the disk is nearly full")


def remove(folder: str) -> None:
    """Another call may be removing it too."""
    with suppress(FileNotFoundError):
        for name in os.listdir(folder):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, name))
        os.rmdir(folder)
