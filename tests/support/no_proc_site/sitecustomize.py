"""Switches off the evidence that macOS lacks, in each Python that has this folder on its path."""

import sys
import time
from contextlib import suppress


def switch_off():
    from surrogate.system import from_psutil, machine

    machine.HAS_PROC = machine.HAS_MEMORY_FILES = machine.REPORTS_READERS = False
    machine.HAS_HIGH_SPACE_BYTES = True
    roughly = from_psutil.started

    def exactly(pid):
        """macOS notes a process's start exactly. On Linux psutil counts from a whole second."""
        import psutil

        from surrogate.system import from_proc

        booted = time.time() - from_proc.now()
        return (started := roughly(pid)) and started - psutil.boot_time() + booted

    from_psutil.started = exactly


if sys.platform == "linux":
    with suppress(ModuleNotFoundError):  # Not every Python here is the one that has surrogate.
        switch_off()
