"""Whether a person has dealt with what a handoff asked them for.

The handoffs that are open. One stays open after its caller has stopped waiting.
"""

import math
import time
from contextlib import suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.audit.redact import MASK, redact
from surrogate.audit.wrapped_secrets import TELLING, with_masks
from surrogate.detect.observation import Observation
from surrogate.model import text
from surrogate.model.settings import Settings
from surrogate.model.states import ASKING, Status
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


def asked(seen: Observation) -> Asked:
    return Asked(
        status=seen.status,
        dialog=_dialog(seen) if seen.dialog else None,
        line=_line(seen),
        line_mode=seen.terminal.line_mode,
        program=seen.program.pid,
        had_draft=seen.status not in ASKING and bool(seen.box and seen.box.text),
        time=time.time(),
    )


def had_prompt(first: Asked) -> bool:
    """A program that just reads its terminal shows no prompt that could go."""
    shows = first["dialog"] is not None or first["status"] != Status.AWAITING_INPUT or first["line"]
    return first["status"] in ASKING and bool(shows)


def is_answered(first: Asked, now: Observation) -> bool:
    if first["status"] in ASKING:
        return not _still_asks(first, now)
    return first["had_draft"] and now.box is not None and not now.box.text


def _still_asks(first: Asked, now: Observation) -> bool:
    if now.status in (Status.AWAITING_SECRET, Status.UNKNOWN):  # A password may follow a name.
        return True
    if now.status != first["status"]:
        return False
    if first["dialog"] is not None and now.dialog:
        # A window of another size wraps the same dialog anew, and shows more or less of it.
        # Release 250e42e stored all of its rows.
        old, forms = first["dialog"], (_dialog(now), _kept(now.dialog.text))
        return any(_is_within(old, new) or _is_within(new, old) for new in forms)
    if first["line_mode"]:
        return _line(now).startswith(first["line"])
    return now.program.pid == first["program"]


def _is_within(part: str, whole: str) -> bool:
    """The last few characters of a secret may show at one width, and be masked at another."""
    first, *rest = part.split(MASK)
    return first in whole and all(each[TELLING:] in whole for each in rest)


def _dialog(seen: Observation) -> str:
    return _kept("\n".join(seen.masked_dialog().steady_rows(seen.profile)))


def _line(seen: Observation) -> str:
    return _kept(seen.masked(seen.screen.before_cursor))


def _kept(shown: str) -> str:
    """At another width a secret has another number of rows, and so of masks."""
    return with_masks(text.squeezed(redact(shown)), [])
