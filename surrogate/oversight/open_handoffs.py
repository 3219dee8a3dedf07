"""The open handoffs: storing them, and telling whether a person has dealt with one.

A handoff stays open after its caller has stopped waiting.
"""

import math
import time
from contextlib import suppress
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
    pid: int  # The process that waits for the person, or 0.
    process: NotRequired[str]  # The `processes.identity` of that pid.
    reason: str
    # Release 1.0 wrote none of these, and its handoffs end with their callers.
    asked: NotRequired[Asked]
    owners: NotRequired[list[str]]
    people: NotRequired[int]  # The most people who have been attached since then.
    finished: NotRequired[bool]  # A person has said so, and its caller has yet to learn of it.


_HANDOFFS = store.RecordKind("handoffs", Handoff, stores_version=False)


def save(settings: Settings, record_id: str, handoff: Handoff) -> None:
    _HANDOFFS.write(_HANDOFFS.file(settings, record_id), handoff)


def amend(settings: Settings, record_id: str, handoff: Handoff) -> None:
    """Change an open handoff. Unlike `save`, this never reopens one that was just closed."""
    with store.locked(_HANDOFFS.folder(settings)):
        if stored := load(settings, record_id):
            save(settings, record_id, {**stored, **handoff})


def finish(settings: Settings, record_id: str) -> None:
    """Close a handoff as done. For a waiting caller it is only marked, lest it seem withdrawn."""
    with store.locked(_HANDOFFS.folder(settings)):
        handoff = load(settings, record_id)
        if handoff and is_awaited(handoff):
            save(settings, record_id, {**handoff, "finished": True})
        elif handoff:
            _HANDOFFS.file(settings, record_id).unlink()


def load(settings: Settings, record_id: str) -> Handoff | None:
    return _HANDOFFS.read_if_whole(_HANDOFFS.file(settings, record_id))


def is_open(settings: Settings, record_id: str) -> bool:
    return _HANDOFFS.file(settings, record_id).exists()


def is_awaited(handoff: Handoff) -> bool:
    """Whether its caller still waits. If so, only that caller decides when it is dealt with."""
    asked_at = handoff["asked"]["time"] if "asked" in handoff else math.inf
    return processes.still_runs(handoff["pid"], asked_at, handoff.get("process"))


def close(settings: Settings, record_id: str) -> None:
    with suppress(OSError), store.locked(_HANDOFFS.folder(settings)):
        _HANDOFFS.file(settings, record_id).unlink()


def version(settings: Settings) -> object:
    return store.version(_HANDOFFS.folder(settings))


def by_id(settings: Settings) -> dict[str, Handoff]:
    return _HANDOFFS.read_all(settings)


def asked(seen: Observation) -> Asked:
    """What to keep of the session, so that `is_answered` can compare a later look with it."""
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
    """Whether the session showed a prompt. A program that just reads its terminal shows none."""
    shows = first["dialog"] is not None or first["status"] != Status.AWAITING_INPUT or first["line"]
    return first["status"] in ASKING and bool(shows)


def is_answered(first: Asked, now: Observation) -> bool:
    """Whether the prompt or the draft that the person was asked about has gone."""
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
    """Whether `whole` holds `part`, but for a secret's end, which may show at only one width."""
    first, *rest = part.split(MASK)
    return first in whole and all(each[TELLING:] in whole for each in rest)


def _dialog(seen: Observation) -> str:
    return _kept("\n".join(seen.masked_dialog().steady_rows(seen.profile)))


def _line(seen: Observation) -> str:
    return _kept(seen.masked(seen.screen.before_cursor))


def _kept(shown: str) -> str:
    """The text as it is stored. Masks in a row become one, as their number goes by the width."""
    return with_masks(text.squeezed(redact(shown)), [])
