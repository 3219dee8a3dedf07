"""Notes that a call's request is with the grants, so that nobody is told of its dialog meanwhile.

The process that judges a request holds a lock on its note, so the dialog shows as soon as that
process has gone, however it went. With no grant, all of this costs one system call.
"""

import os
import time
from contextlib import suppress

from surrogate.hook import answers, records
from surrogate.system import locks

GRANTS = "grants"  # This is inside the state folder, and is there only while it holds a grant.

# All times are in seconds.
JUDGED_WITHIN = 15.0  # Nothing is approved later. An agent gives its hook twice as long.
TAKEN_WITHIN = 5.0  # If a dialog stands for longer, its agent has not taken the approval.


def grants_changed_at(folder: str) -> float | None:
    """When the grants last changed, for the agent with this folder. None if there is no grant."""
    with suppress(OSError):
        return os.stat(os.path.join(os.path.dirname(os.path.dirname(folder)), GRANTS)).st_mtime
    return None


class Judging:
    """The hook's hold on one request."""

    def __init__(self) -> None:
        self.path = ""  # This is the request's mark, once there is one.
        self.descriptor = -1

    def begin(self, path: str) -> None:
        """Take the request of this mark. A look must find this note before it finds it asked."""
        with suppress(OSError):
            note = answers.note_of(path, answers.JUDGING)
            self.descriptor, self.path = records.write_locked(note, records.Mark()), path


def note_approval(path: str) -> None:
    """Note that a grant has answered. The dialog may show a moment longer, even beyond its mark."""
    answers.leave(_last_approval(os.path.dirname(path)))
    answers.leave(note := answers.note_of(path, answers.GRANTED))
    if not os.path.exists(path):
        records.remove(note)


def has_just_approved(folder: str) -> bool:
    return is_younger(_last_approval(folder), TAKEN_WITHIN)


def _last_approval(folder: str) -> str:
    return os.path.join(folder, f"{answers.GRANTED}any")


def end(path: str) -> None:
    with suppress(OSError):
        os.unlink(answers.note_of(path, answers.JUDGING))


def has_time(path: str) -> bool:
    """Whether the judging of this mark's request has begun, and may still approve it."""
    return is_younger(answers.note_of(path, answers.JUDGING), JUDGED_WITHIN)


def is_under_way(path: str) -> bool:
    """Whether this mark's request is being judged, or has only just been approved."""
    with suppress(OSError), open(answers.note_of(path, answers.JUDGING), "rb") as note:
        # The lock is shared, so that two looks do not take each other for the judge.
        if not locks.acquire(note.fileno(), shared=True) and has_time(path):
            return True
    return is_younger(answers.note_of(path, answers.GRANTED), TAKEN_WITHIN)


def is_younger(path: str, seconds: float) -> bool:
    with suppress(OSError):
        return abs(time.time() - os.stat(path).st_mtime) < seconds
    return False
