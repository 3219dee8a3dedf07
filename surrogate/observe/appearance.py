"""Dialog ids. One lasts while its dialog shows; the next dialog, however alike, gets another."""

import os
import time
from contextlib import suppress
from typing import Any

from surrogate.model import text
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.observe.dialog import Dialog
from surrogate.store import memory
from surrogate.store.memory import Appearance

STATE_FILE_LAG = 2.0  # Claude Code draws a dialog before it writes that it is waiting


def id_of(session: Session, agent: int, dialog: Dialog, said: dict[str, Any] | None) -> str:
    """A dialog can be answered and come again unobserved. Then the agent's state file has a later
    time, or, where there is no such file, what stands above the dialog differs."""
    labels = [choice.label for choice in dialog.choices]
    words = text.squeezed(repr((agent, dialog.text, labels)).replace("\\n", ""))  # however wrapped
    digest = text.digest(words + dialog.context if said is None else words)
    stamp = said.get("statusUpdatedAt") if said else None
    changed = stamp / 1000 if isinstance(stamp, int) else 0.0

    def is_this(known: Appearance) -> bool:
        return known["digest"] == digest and changed < known["since"] + STATE_FILE_LAG

    if (known := memory.load(session).get("dialog")) and is_this(known):
        return known["id"]
    with suppress(OSError, Error), memory.editing(session) as remembered:
        if not ((known := remembered.get("dialog")) and is_this(known)):  # nor by another caller
            known = Appearance(id=os.urandom(4).hex(), digest=digest, since=time.time())
        remembered["dialog"] = known
    # If the new id could not be stored, the last dialog's id must not pass for this one's.
    return known["id"] if known and is_this(known) else ""


def over(session: Session) -> None:
    if memory.load(session).get("dialog"):
        with suppress(OSError, Error):
            memory.update(session, {"dialog": None})
