"""Whether a person has dealt with what a handoff asked them for."""

import time

from surrogate.audit.redact import redact
from surrogate.model import text
from surrogate.model.states import ASKING, Status
from surrogate.observe.observation import Observation
from surrogate.store.handoffs import Asked


def asked(seen: Observation) -> Asked:
    return Asked(
        status=seen.status,
        dialog=_kept(seen.dialog.text) if seen.dialog else None,
        line=_kept(seen.screen.before_cursor),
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
        old, new = first["dialog"], _kept(now.dialog.text)
        return old in new or new in old
    if first["line_mode"]:
        return _kept(now.screen.before_cursor).startswith(first["line"])
    return now.program.pid == first["program"]


def _kept(shown: str) -> str:
    return text.squeezed(redact(shown))
