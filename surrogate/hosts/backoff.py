"""Asks a host that does not answer less and less often, on macOS.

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
from surrogate.system import polling

LONGEST_INTERVAL = 60.0  # A host that wakes is asked again within so many seconds.


class _Silence(TypedDict):
    since: float
    asked: float  # It last failed to answer at this time.


_SILENCES = store.RecordKind("silent", _Silence)


def note(settings: Settings, socket: str, answered: bool) -> None:
    """Record whether the host at this socket has just answered."""
    if file := _file(settings, socket):
        with suppress(OSError):
            if answered:
                return file.unlink(missing_ok=True)
            now, before = time.time(), _load(settings, socket)
            since = before["since"] if before else now
            _SILENCES.write(file, _Silence(since=since, asked=now))


def is_on_record(settings: Settings, socket: str) -> bool:
    return _load(settings, socket) is not None


def is_left_alone(settings: Settings, socket: str) -> bool:
    """Whether it is too soon to ask again. The interval is as long as the silence has lasted."""
    if not (silence := _load(settings, socket)):
        return False
    retry = polling.Retry(doubles_to=LONGEST_INTERVAL)
    interval = retry.interval_after(silence["asked"] - silence["since"])
    return 0 <= time.time() - silence["asked"] < interval


def check(settings: Settings, socket: str, program: str) -> None:
    """Raise `unresponsive` if it is too soon to ask again."""
    if is_left_alone(settings, socket):
        message = f"{program} did not answer, and is asked again within {LONGEST_INTERVAL:g} s"
        raise NotSent("unresponsive", message)


def _load(settings: Settings, socket: str) -> _Silence | None:
    file = _file(settings, socket)
    return _SILENCES.read_if_whole(file) if file else None


def _file(settings: Settings, socket: str) -> Path | None:
    """The record's file, or None on Linux. A later host at the same path gets another."""
    if system.REFUSES_WHEN_FULL:
        with suppress(OSError):
            status = os.stat(socket)
            identity = f"{status.st_dev} {status.st_ino} {status.st_mtime_ns}"
            return _SILENCES.file(settings, f"{digest(identity):x}")
    return None
