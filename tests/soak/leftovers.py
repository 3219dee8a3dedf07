"""What must be gone, or whole, once the last sender has ended."""

import contextlib
import fcntl
from concurrent.futures import ThreadPoolExecutor

import psutil
from support.world import eventually

from soak.person import terminal_of
from soak.programs import HERE
from soak.targets import is_alive
from soak.violations import Violation, undrained_queues


def found(world, targets, senders):
    live = list(targets.live.values())
    agents = [target.role.name for target in live if target.role.is_agent]
    yield from undrained_queues(world, senders.janitor.tidy)
    with ThreadPoolExecutor(4) as pool:
        troubles = list(pool.map(senders.janitor.tidy, agents))
    for forks in senders.forks.values():
        forks.close()
    for name, trouble in zip(agents, troubles, strict=True):
        if trouble:
            yield Violation("stuck", f"{name} cannot be cleared: {trouble}")
    with contextlib.suppress(AssertionError):  # the writer of a killed sender finishes first
        eventually(lambda: not _strays(world, live), 15)
    for argv in _strays(world, live):
        yield Violation("left over", f"process {argv[:200]}")
    status = world.surrogate("--json", "status")
    if status.code:
        yield Violation("crashed", f"status: {status.err[:300]}")
    for bridge in status.json.get("bridges", ()):
        yield Violation("left over", f"bridge {bridge}")
    for buffer in world.call("tmux", "list-buffers").out.splitlines():
        yield Violation("left over", f"tmux buffer {buffer[:100]}")
    for target in live:
        if not is_alive(target.process):
            yield Violation("harm", f"{target.role.name} ended, and not by the soak")
        elif _is_locked(target):
            yield Violation("left over", f"the lock of {target.role.name}")
    verified = world.surrogate("--json", "audit", "verify")
    if verified.code:
        yield Violation("log", f"audit verify: {verified.out[:300]}")


def _strays(world, live):
    expected = {process.pid for each in live for process in (each.process, each.root, each.parent)}
    strays = []
    for process in world.processes():
        with contextlib.suppress(psutil.Error):
            if process.pid not in expected and str(HERE / "quitter.py") not in process.cmdline():
                strays.append(" ".join(process.cmdline()))
    return strays


def _is_locked(target):
    with terminal_of(target) as device:
        try:
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
