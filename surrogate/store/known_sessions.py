"""A session as other files name it. It may have gone by the time that they are read."""

import time
from typing import TypedDict

from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store.state_files import escaped, unescaped
from surrogate.system import processes


class KnownSession(TypedDict):
    key: str
    host: str
    handle: str
    alias: str
    names: list[str]  # Its name comes first.
    pid: int
    known_at: float


def of(session: Session) -> KnownSession:
    return KnownSession(
        key=session.key,
        host=session.host,
        handle=escaped(session.handle),
        alias=session.alias,
        names=[*map(escaped, (session.name, *session.other_names))],
        pid=session.pid,
        known_at=time.time(),
    )


def as_session(settings: Settings, known: KnownSession) -> Session:
    name, *others = map(unescaped, known["names"])
    handle, alias, pid = unescaped(known["handle"]), known["alias"], known["pid"]
    names = (*others, alias)
    return Session(settings, known["host"], name, handle, known["key"], "", names, pid, alias=alias)


def is_alive(known: KnownSession) -> bool:
    return processes.still_runs(known["pid"], known["known_at"])
