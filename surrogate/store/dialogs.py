"""Dialog ids. An id lasts while its dialog shows, and the next dialog always gets a new one."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.store import memory
from surrogate.store.memory_format import Appearance, SeenDialog

HALF_DRAWN_FOR = 0.25  # A look can catch a frame midway, but not for longer than this.


def id_of(session: Session, digest: int, opened_after: float) -> str:
    """The id of the dialog with this digest, or "" if a new id could not be stored.

    A dialog that was first seen before `opened_after` is an earlier one, even if it looks the same.
    """

    def is_this(known: Appearance) -> bool:
        return known["digest"] == digest and known["since"] > opened_after

    if (known := memory.load(session).get("dialog")) and is_this(known):
        return known["id"]
    with suppress(OSError, Error), memory.editing(session) as remembered:
        # Another caller may have given it an id while this one waited for the lock.
        if not ((known := remembered.get("dialog")) and is_this(known)):
            known = _successor(known, digest, is_this)
        remembered["dialog"] = known
    # If the new id could not be stored, the last dialog's id must not pass for this one's.
    return known["id"] if known and is_this(known) else ""


def _successor(
    known: SeenDialog | None, digest: int, is_this: Callable[[Appearance], bool]
) -> SeenDialog:
    """A new dialog, unless all that came between was a half-drawn frame of the same one."""
    now = time.time()
    new = SeenDialog(id=os.urandom(4).hex(), digest=digest, since=now)
    if not known:
        return new
    if "before" in known and 0 <= now - known.get("left", 0.0) < HALF_DRAWN_FOR:
        before, left = known["before"], known["left"]
        if is_this(before):
            return SeenDialog(id=before["id"], digest=digest, since=before["since"])
        return {**new, "before": before, "left": left}
    before = Appearance(id=known["id"], digest=known["digest"], since=known["since"])
    return {**new, "before": before, "left": now}


def note_closed(session: Session) -> None:
    if memory.load(session).get("dialog"):
        with suppress(OSError, Error):
            memory.update(session, {"dialog": None})
