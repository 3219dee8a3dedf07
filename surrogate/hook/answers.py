"""Notes who answers a call's dialog, so that an answer in the terminal gets into the audit log.

Beside the mark of a call that has asked, there may be these files:

    pressed-mark-*   surrogate has pressed a key at its dialog, and has logged that itself
    shown-mark-*     its dialog was seen, so no rule or other hook answered before it opened
    judging-mark-*   its request is being judged by the grants (judging.py)
    granted-mark-*   a grant has approved it, and that is in the log

A process of its own does the looking and the logging, so that the agent does not wait for either.
"""

import os
from contextlib import suppress

from surrogate.hook import detached, records
from surrogate.hook.records import Mark

PRESSED, SHOWN, ENDED = "pressed-", "shown-", "ended-"
JUDGING, GRANTED = "judging-", "granted-"
WATCH, LOG, APPROVE = "watch", "log", "approve"
LABEL_CHARS = 200
LATE_BY = 5.0  # An agent may tell its hook of a dialog this many seconds after it has opened.

# Most dialogs that a script answers are gone by then, and need no Python.
_AFTER_A_MOMENT = '/bin/sleep 0.3; [ -e "$1" ] && [ ! -e "$2" ] && shift 2 && exec "$@"'


def note_of(mark_path: str, kind: str) -> str:
    folder, name = os.path.split(mark_path)
    return os.path.join(folder, kind + name.removeprefix(ENDED))


def call_name(request_id: str) -> str:
    """How the log and the history name a call. One with no id goes by the name of its mark."""
    return os.path.basename(request_id).removeprefix(ENDED)


def note_of_any(folder: str) -> str:
    """The note of a key at a dialog that no mark is known to stand for."""
    return os.path.join(folder, f"{PRESSED}any")


def leave(note: str) -> None:
    with suppress(OSError):
        os.close(os.open(note, os.O_WRONLY | os.O_CREAT, 0o600))
        os.utime(note)


def begin(path: str, pid: int) -> None:
    """Have the screen watched for the dialog of a call that has just asked."""
    watching = _watcher(WATCH, path, pid)
    detached.start("/bin/sh", "-c", _AFTER_A_MOMENT, "sh", path, note_of(path, PRESSED), *watching)


def approve_by_key(path: str, pid: int, agent: str, lock: int) -> None:
    """Have this call's dialog approved if a grant covers it. The process takes over the lock."""
    detached.start(*_watcher(APPROVE, path, pid), agent, descriptors=[lock])


def end(path: str, mark: Mark, pid: int, answer: str = "") -> None:
    """Remove a mark. If its call has asked and surrogate has not answered, have that logged."""
    if mark.asked and not _was_pressed(path, mark):
        with suppress(OSError):  # Of several hooks that end one call, only one can rename it.
            os.rename(path, ended := note_of(path, ENDED))
            label = "".join(filter(str.isprintable, answer[:LABEL_CHARS]))
            if not detached.start(*_watcher(LOG, ended, pid), label):
                forget(ended)
        records.remove(path)
    else:
        forget(path)


def forget(path: str) -> None:
    """Delete a mark and its notes."""
    records.remove(path)
    for kind in (PRESSED, SHOWN, JUDGING, GRANTED):
        records.remove(note_of(path, kind))


def _was_pressed(path: str, mark: Mark) -> bool:
    with suppress(OSError):
        if os.stat(note_of_any(os.path.dirname(path))).st_mtime > mark.at - LATE_BY:
            return True
    return os.path.exists(note_of(path, PRESSED))


def _watcher(task: str, path: str, pid: int) -> list[str]:
    return [*detached.front_end("answer_watcher"), task, path, str(pid)]
