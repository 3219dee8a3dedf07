"""Switches off the evidence that macOS lacks, in each Python that has this folder on its path."""

import sys
import time
from contextlib import suppress


def switch_off():
    from surrogate import system
    from surrogate.system import psutil_backend

    system.HAS_PROC = system.HAS_MEMORY_FILES = system.REPORTS_READERS = False
    system.HAS_HIGH_SPACE_BYTES = True
    roughly = psutil_backend.started

    def exactly(pid):
        """macOS notes a process's start exactly. On Linux psutil counts from a whole second."""
        import psutil

        from surrogate.system import procfs

        booted = time.time() - procfs.now()
        return (started := roughly(pid)) and started - psutil.boot_time() + booted

    psutil_backend.started = exactly


if sys.platform == "linux":
    with suppress(ModuleNotFoundError):  # Not every Python here is the one that has surrogate.
        switch_off()
