"""The CPU share and memory of a process that keeps running."""

import contextlib
import re
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.sample import MB, require
from benchmarks.targets import Target

BASELINE, START_UP, WINDOW = 1, 2, 20  # seconds
METHOD = (
    f"CPU time over one window of {WINDOW} s that leaves start-up out. It counts the command, "
    "its children, and what the tmux server or the zmx daemons use beyond their idle rate."
)


class Load(NamedTuple):
    share: float  # of one core, with the host's part
    host_share: float
    megabytes: float

    def under(self, most):
        return Target(f"< {most:.0%} of a core", self.share < most)


class Meter:
    """Make it before the command starts, while the host shows its idle rate."""

    def __init__(self, world):
        self.servers = servers_of(world)
        (self.idle,) = _shares(BASELINE, lambda: self.servers)

    def read(self, pid):
        process = psutil.Process(pid)
        time.sleep(START_UP)
        own, host = _shares(
            WINDOW, lambda: [process, *process.children(recursive=True)], lambda: self.servers
        )
        require(process.status() != psutil.STATUS_ZOMBIE, "the command ended while measured")
        extra = max(0, host - self.idle)
        return Load(own + extra, extra, peak_megabytes(pid))


def servers_of(world):
    servers = []
    for process in world.processes():
        with contextlib.suppress(psutil.Error):
            if process.name().startswith(("tmux", "zmx")):
                servers.append(process)
    require(servers, "found no tmux server or zmx daemon")
    return servers


def peak_megabytes(pid):
    """Unlike ru_maxrss, VmHWM starts afresh at exec. Without /proc: the present size."""
    status = Path(f"/proc/{pid}/status")
    if status.exists():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / MB
    return psutil.Process(pid).memory_info().rss / MB


def _shares(seconds, *families):
    started, before = time.monotonic(), [_cpu_seconds(family()) for family in families]
    time.sleep(seconds)
    elapsed, after = time.monotonic() - started, [_cpu_seconds(family()) for family in families]
    return [(new - old) / elapsed for old, new in zip(before, after, strict=True)]


def _cpu_seconds(processes):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
