"""Grants: a person's leave, for a limited time, for named commands and edits in named sessions.

    which sessions and folders   scope.py
    which requests               coverage.py
    giving and revoking          oversight/grant.py
    a use                        verbs/approve.py, under gateway/guards/grant.py

- A grant is one file, which is never changed. So nothing can widen or prolong one, and revoking it
  takes no lock. Its uses are in the audit log.
- The folder exists only while it holds a grant, so one system call tells that there is none.
- A file that is damaged, or is from a later release, covers nothing.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from surrogate import store
from surrogate.hook.judging import GRANTS
from surrogate.identity.stored import Sender
from surrogate.model.durations import HOUR
from surrogate.model.errors import LaterFormat
from surrogate.model.settings import Settings
from surrogate.store.session_state import Covered, KnownSession
from surrogate.system import processes

LONGEST = 24 * HOUR

# Nobody can set this clock, and it goes on while the machine sleeps.
_SINCE_BOOT = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Term(TypedDict):
    """The time for which a grant holds. It ends as soon as either clock says so."""

    seconds: float
    given: float  # This is on the wall clock.
    uptime: float  # This is the same moment on the clock of this boot.
    boot: str


class Member(Covered):
    """A session that a grant was given to."""

    origin: str
    session: KnownSession
    worktrees: list[str]  # Its folder's counterparts in the git worktrees that there were then.


class Grant(TypedDict):
    id: str
    term: Term
    commands: list[str]
    edits: bool
    members: list[Member]
    tags: dict[str, str]  # A covered agent passes the grant on to a worker with all of these.
    # Each pair has the folder in which `new --worktree` makes a checkout's worktrees, and the path
    # of a member's folder within that checkout.
    later_worktrees: list[list[str]]
    giver: Sender  # A use goes by this person's policy, DCG and audit log.


_RECORDS = store.RecordKind(GRANTS, Grant)


def term_from_now(seconds: float) -> Term:
    return Term(seconds=seconds, given=time.time(), uptime=_uptime(), boot=_boot())


def seconds_left(grant: Grant) -> float:
    """How long the grant has yet to run. A reboot ends it, since no clock counts across one."""
    term = grant["term"]
    passed = _uptime() - term["uptime"]
    if term["boot"] != _boot() or passed < 0 or not 0 < term["seconds"] <= LONGEST:
        return 0.0
    return max(0.0, term["seconds"] - max(passed, time.time() - term["given"]))


def add(settings: Settings, grant: Grant) -> None:
    file = _RECORDS.file(settings, grant["id"])
    try:
        _RECORDS.write(file, grant)
    except FileNotFoundError:  # Another call has just deleted the empty folder.
        _RECORDS.write(file, grant)


def load(settings: Settings, grant_id: str) -> Grant | None:
    """The grant, if it is in force."""
    with suppress(LaterFormat):
        grant = _RECORDS.read_if_whole(_RECORDS.file(settings, grant_id))
        return grant if grant and grant["id"] == grant_id and seconds_left(grant) else None
    return None


def version(settings: Settings) -> object:
    """A cheap reading that changes whenever a grant is given or revoked."""
    return store.version(_RECORDS.folder(settings))


def ids(settings: Settings) -> list[str]:
    """The ids of all that is stored, in force or not."""
    with suppress(FileNotFoundError, NotADirectoryError):
        names = map(Path, os.listdir(_RECORDS.folder(settings)))
        return [name.stem for name in names if name.suffix == ".json"]
    return []


def in_force(settings: Settings) -> list[Grant]:
    """The grants that hold now, oldest first. Those that have expired are deleted."""
    found = []
    for grant_id in ids(settings):
        if grant := load(settings, grant_id):
            found.append(grant)
        elif _is_over(_RECORDS.file(settings, grant_id)):
            with suppress(OSError):
                remove(settings, grant_id)
    return sorted(found, key=lambda grant: grant["term"]["uptime"])


def remove(settings: Settings, grant_id: str) -> None:
    """Delete a grant, whatever its file holds."""
    _RECORDS.file(settings, grant_id).unlink(missing_ok=True)
    with suppress(OSError):  # The folder stays if it holds another.
        _RECORDS.folder(settings).rmdir()


def _is_over(file: Path) -> bool:
    """Whether the file's grant has expired. One that cannot be read gets the longest time."""
    with suppress(LaterFormat):
        if grant := _RECORDS.read_if_whole(file):
            return not seconds_left(grant)
    return any(store.older_than([file], LONGEST))


def _uptime() -> float:
    return time.clock_gettime(_SINCE_BOOT)


def _boot() -> str:
    """What tells this boot from any other. Without /proc, that is the first process's start."""
    return processes.identity(os.getpid()).rpartition("/")[0] or processes.identity(1)
