"""Whether a person has dealt with what a handoff asked them for."""

import time

from surrogate.audit.redact import MASK, redact
from surrogate.audit.wrapped_secrets import TELLING, with_masks
from surrogate.model import text
from surrogate.model.states import ASKING, Status
from surrogate.observe.observation import Observation
from surrogate.store.handoffs import Asked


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
