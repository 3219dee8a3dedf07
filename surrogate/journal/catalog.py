"""The list of journals: which session each belongs to, and when it expires."""

import os
import random
import time
from contextlib import suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.journal import files
from surrogate.model.errors import LaterFormat
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store.session_state import Launch, Lead, SessionState, given_to
from surrogate.system import paths, processes

KEPT_FOR = 7 * 24 * 3600.0  # A journal is kept for this many seconds after its session's end.
TOUCH_INTERVAL = 600.0  # The journal of a live session is marked as in use at most this often.
CHECKED_BY_NEW = 40  # Each new journal has so many others checked, so old ones go faster than that.


class About(TypedDict):
    """The contents of about.json: all that is needed of a session once it has gone."""

    key: str
    host: str
    name: str
    alias: str
    names: list[str]  # Other names that lead to the session.
    pid: int
    process: NotRequired[str]  # The `processes.identity` of that pid.
    began: float  # When the journal began.
    from_start: bool  # The journal began before the session's first byte.
    launch: Launch | None
    owner: NotRequired[Lead]  # The session was given to this lead.
    started_by: str  # The id of the agent that asked for all output to be kept, if one did.
    socket: NotRequired[str]  # The socket of its tmux server.


_ABOUT = store.RecordKind("journals", About)


def about(folder: str) -> About | None:
    return _ABOUT.read_if_whole(Path(folder, files.ABOUT))


def describe(
    session: Session, stored: SessionState, from_start: bool, started_by: str | None
) -> None:
    """Make the session's journal if it has none, and bring what is known of it up to date."""
    folder = session.journal_folder
    if not (known := about(folder)):
        expire(session.settings, most=CHECKED_BY_NEW)
        paths.make_folder(session.settings.journals_dir)
    described = About(
        key=session.key,
        host=session.host,
        name=_storable(session.name),
        alias=session.own_alias,
        names=[*map(_storable, session.other_names)],
        pid=session.pid,
        process=(known and known.get("process")) or processes.identity(session.pid),
        began=known["began"] if known else time.time(),
        from_start=known["from_start"] if known else from_start,
        launch=stored.get("launch") or (known["launch"] if known else None),
        started_by=known["started_by"] if known and started_by is None else started_by or "",
        socket=store.escaped(session.socket),
    )
    earlier = known.get("owner") if known else None
    if owner := given_to(stored) or earlier:
        described["owner"] = owner
    if owner != earlier and started_by is None:  # That right goes to the new owner too.
        described["started_by"] = ""
    if not (known and described.items() <= known.items()):  # A stored one also has its version.
        _ABOUT.write(Path(folder, files.ABOUT), described)


def update(session: Session, stored: SessionState) -> None:
    """Store the session's present names and owner with its journal, if it has one."""
    if about(session.journal_folder):
        describe(session, stored, False, None)


def newest_first(settings: Settings) -> list[About]:
    expire(settings)
    folders = files.folders(str(settings.journals_dir))
    described = (Path(folder, files.ABOUT) for folder in folders)
    found = (each for _, each in _ABOUT.read_each(described))
    return sorted(found, key=lambda each: each["began"], reverse=True)


def as_session(settings: Settings, described: About) -> Session:
    key, names = described["key"], (*described["names"], described["alias"], described["key"])
    host, name, pid = described["host"], described["name"], described["pid"]
    session = Session(settings, host, name, key, key, "", names, pid, alias=described["alias"])
    return session._replace(socket=store.unescaped(described.get("socket", ""))).as_listed()


def is_alive(described: About) -> bool:
    """Whether the journal's session still runs."""
    return processes.still_runs(described["pid"], described["began"], described.get("process"))


def expire(settings: Settings, most: int | None = None) -> None:
    """Delete the journals that are too old, and the oldest while all together are too large.

    Nobody may see a session end, so a journal's age counts from when it was last seen alive.
    With `most`, so many are chosen by chance and stand for the rest, so their count costs nothing.
    """
    root = str(settings.journals_dir)
    folders = files.folders(root)
    chosen = random.sample(folders, most) if most and len(folders) > most else folders
    for folder in chosen:
        age = time.time() - files.last_in_use(folder)
        if age < TOUCH_INTERVAL or files.has_writer(folder):
            continue
        with suppress(OSError, LaterFormat):
            if (described := about(folder)) and is_alive(described):
                os.utime(os.path.join(folder, files.ABOUT))
            elif age > KEPT_FOR:
                files.remove(folder)
    with suppress(OSError):
        if sum(map(files.size, chosen)) * len(folders) > files.TOTAL_BYTES * len(chosen):
            files.make_room(root)


def _storable(name: str) -> str:
    return name.encode(errors="replace").decode()
