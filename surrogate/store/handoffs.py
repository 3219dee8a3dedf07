"""The handoffs that are open. One stays open after its caller has stopped waiting."""

import math
from contextlib import suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.model.settings import Settings
from surrogate.system import processes


class Asked(TypedDict):
    """What the session showed when the person was asked. Its texts are squeezed and redacted."""

    status: str
    dialog: str | None
    line: str
    line_mode: bool
    program: int
    had_draft: bool
    time: float


class Handoff(TypedDict):
    key: str
    pid: int  # This process waits for the person. With 0, none does.
    process: NotRequired[str]  # This is the `processes.identity` of that pid.
    reason: str
    # Release 1.0 wrote none of these, and its handoffs end with their callers.
    asked: NotRequired[Asked]
    owners: NotRequired[list[str]]
    people: NotRequired[int]  # The session has had at most so many people attached since then.
    finished: NotRequired[bool]  # A person has said so, and its caller has yet to learn of it.


def save(settings: Settings, record_id: str, handoff: Handoff) -> None:
    store.write(_file(settings, record_id), handoff)


def amend(settings: Settings, record_id: str, handoff: Handoff) -> None:
    """Unlike `save`, it never opens one again that has just been closed."""
    with store.locked(_folder(settings)):
        if stored := load(settings, record_id):
            save(settings, record_id, {**stored, **handoff})


def finish(settings: Settings, record_id: str) -> None:
    """A caller that still waits must be able to tell this from a withdrawal."""
    with store.locked(_folder(settings)):
        handoff = load(settings, record_id)
        if handoff and is_awaited(handoff):
            save(settings, record_id, {**handoff, "finished": True})
        elif handoff:
            _file(settings, record_id).unlink()


def load(settings: Settings, record_id: str) -> Handoff | None:
    return store.read_if_whole(_file(settings, record_id), Handoff)


def is_open(settings: Settings, record_id: str) -> bool:
    return _file(settings, record_id).exists()


def is_awaited(handoff: Handoff) -> bool:
    """While its caller waits, only that caller decides whether it has been dealt with."""
    asked_at = handoff["asked"]["time"] if "asked" in handoff else math.inf
    return processes.still_runs(handoff["pid"], asked_at, handoff.get("process"))


def close(settings: Settings, record_id: str) -> None:
    with suppress(OSError), store.locked(_folder(settings)):
        _file(settings, record_id).unlink()


def version(settings: Settings) -> object:
    return store.version(_folder(settings))


def by_id(settings: Settings) -> dict[str, Handoff]:
    files = sorted(_folder(settings).glob("*.json"))
    found = store.read_each(files, Handoff)
    return {file.stem: handoff for file, handoff in found if handoff}


def _file(settings: Settings, record_id: str) -> Path:
    return _folder(settings) / f"{record_id}.json"


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "handoffs"
