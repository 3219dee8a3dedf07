"""Who waits for whom right now. A note counts only while the process that wrote it lives."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from surrogate import store
from surrogate.model.caller import Wait
from surrogate.model.settings import Settings
from surrogate.system import processes


def locked(settings: Settings) -> AbstractContextManager[None]:
    """Of two waits that begin together, the second must see the first."""
    return store.locked(_folder(settings))


def add(settings: Settings, waiter: str, alias: str, awaited: Sequence[str], listens: bool) -> Path:
    file = _folder(settings) / f"{os.urandom(6).hex()}.json"
    wait = Wait(
        waiter=waiter,
        alias=alias,
        awaited=[*awaited],
        listens=listens,
        pid=os.getpid(),
        process=processes.identity(os.getpid()),
        began=time.time(),
    )
    store.write(file, wait)
    return file


def under_way(settings: Settings) -> Iterator[Wait]:
    for file, wait in store.read_each(_folder(settings).glob("*.json"), Wait):
        if wait and processes.still_runs(wait["pid"], wait["began"], wait.get("process")):
            yield wait
        else:
            with suppress(OSError):
                file.unlink()


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "waits"
