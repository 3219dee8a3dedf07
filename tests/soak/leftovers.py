"""What must be gone, or whole, once the last sender has ended."""

import contextlib
import fcntl
import os
from concurrent.futures import ThreadPoolExecutor

import psutil
from support.world import eventually

from soak.person import terminal_of
from soak.programs import HERE
from soak.targets import is_alive
from soak.violations import Violation, undrained_queues
from surrogate.hook.recording import BARRED_FOR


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
    try:
        eventually(lambda: not _strays(world, live), 15)  # a killed sender's writer finishes first
    except AssertionError:
        yield from (Violation("left over", f"process {a[:200]}") for a in _strays(world, live))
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
            if process.pid not in expected and not _is_meant_to_stay(words := process.cmdline()):
                strays.append(" ".join(words))
    return strays


def _is_meant_to_stay(words):
    """The hook watches a dialog while its mark is there, and holds a lock after a full disk."""
    watches_dialog = "surrogate.frontends.answer_watcher" in words and os.path.exists(words[-2])
    bars_senders = words == ["/bin/sleep", str(BARRED_FOR)]
    return watches_dialog or bars_senders or str(HERE / "quitter.py") in words


def _is_locked(target):
    with terminal_of(target) as device:
        try:
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
