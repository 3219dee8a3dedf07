"""Dialog ids. An id lasts while its dialog shows, and the next dialog always gets a new one."""

import os
import time
from contextlib import suppress

from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.store import memory
from surrogate.store.memory import SeenDialog


def id_of(session: Session, digest: int, opened_after: float) -> str:
    """The id of the dialog with this digest, or "" if a new id could not be stored.

    A dialog that was first seen before `opened_after` is an earlier one, even if it looks the same.
    """

    def is_this(known: SeenDialog) -> bool:
        return known["digest"] == digest and known["since"] > opened_after

    if (known := memory.load(session).get("dialog")) and is_this(known):
        return known["id"]
    with suppress(OSError, Error), memory.editing(session) as remembered:
        # Another caller may have given it an id while this one waited for the lock.
        if not ((known := remembered.get("dialog")) and is_this(known)):
            known = SeenDialog(id=os.urandom(4).hex(), digest=digest, since=time.time())
        remembered["dialog"] = known
    # If the new id could not be stored, the last dialog's id must not pass for this one's.
    return known["id"] if known and is_this(known) else ""


def note_closed(session: Session) -> None:
    if memory.load(session).get("dialog"):
        with suppress(OSError, Error):
            memory.update(session, {"dialog": None})
