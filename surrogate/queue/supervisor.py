"""Starts couriers. Each queue has one, for as long as it holds a message."""

import os
from contextlib import suppress
from pathlib import Path

from surrogate import queue
from surrogate.model.errors import Error
from surrogate.model.settings import Settings
from surrogate.system import polling, programs, sandbox

REVIVES_EVERY = 1.0


def start(settings: Settings, folder: Path) -> None:
    """Start the queue's courier, if it has none. Its stdin is the lock that keeps a second out."""
    if (lock := queue.lock_for_courier(folder)) is None:
        return
    try:
        for file in queue.files(folder):
            queue.read(file)  # This raises for a later format, which needs a later courier.
        argv = programs.own_module("surrogate.api.courier", str(folder))
        programs.leave_running(argv, lock, settings.environment)
    finally:
        os.close(lock)


def revive(settings: Settings) -> None:
    """Replace killed couriers. Not from a sandbox, where one would find every session gone."""
    for folder in () if sandbox.inside(settings) else queue.folders(settings):
        with suppress(OSError, Error):
            start(settings, folder)


class Revival:
    """Replaces killed couriers now and then, during a call that runs for long."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._next = settings, polling.Deadline(REVIVES_EVERY)

    def tick(self) -> None:
        if not self._next.left():
            revive(self._settings)
            self._next = polling.Deadline(REVIVES_EVERY)
