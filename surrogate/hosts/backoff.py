"""Backing off from a host that does not answer.

Each connection to a hung host stays in its socket's queue. Once that is full, macOS refuses the
next one. `zmx list` and `tmux new-session` then take the host for dead and delete its socket, which
cuts off its sessions for good. Linux makes a caller wait instead, so nothing is recorded there.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from surrogate import store, system
from surrogate.model.errors import NotSent
from surrogate.model.settings import Settings
from surrogate.model.text import digest

VERSION = 1
LONGEST_INTERVAL = 60.0  # A host that wakes is asked again within so many seconds.


class _Silence(TypedDict):
    v: int
    since: float
    asked: float  # It last failed to answer at this time.


def note(settings: Settings, socket: str, answered: bool) -> None:
    """Record whether the host at this socket has just answered."""
    if file := _file(settings, socket):
        with suppress(OSError):
            if answered:
                return file.unlink(missing_ok=True)
            now, before = time.time(), _load(settings, socket)
            since = before["since"] if before else now
            store.write(file, _Silence(v=VERSION, since=since, asked=now))


def is_on_record(settings: Settings, socket: str) -> bool:
    return _load(settings, socket) is not None


def is_left_alone(settings: Settings, socket: str) -> bool:
    """Whether it is too soon to ask again. The gap is as long as the silence has lasted."""
    if not (silence := _load(settings, socket)):
        return False
    gap = min(silence["asked"] - silence["since"], LONGEST_INTERVAL)
    return 0 <= time.time() - silence["asked"] < gap


def check(settings: Settings, socket: str, program: str) -> None:
    if is_left_alone(settings, socket):
        message = f"{program} did not answer, and is asked again within {LONGEST_INTERVAL:g} s"
        raise NotSent("unresponsive", message)


def _load(settings: Settings, socket: str) -> _Silence | None:
    file = _file(settings, socket)
    return store.read_if_whole(file, _Silence) if file else None


def _file(settings: Settings, socket: str) -> Path | None:
    """A later host at the same path has another socket, and so another file."""
    if system.REFUSES_WHEN_FULL:
        with suppress(OSError):
            status = os.stat(socket)
            identity = f"{status.st_dev} {status.st_ino} {status.st_mtime_ns}"
            return settings.state_dir / "silent" / f"{digest(identity):x}.json"
    return None
