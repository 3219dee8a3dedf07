"""A session as other files name it. It may have gone by the time that they are read."""

import time
from typing import NotRequired, TypedDict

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
    process: NotRequired[str]  # This is the `processes.identity` of that pid.
    socket: NotRequired[str]  # This is its tmux server's.


def of(session: Session) -> KnownSession:
    return KnownSession(
        key=session.key,
        host=session.host,
        handle=escaped(session.handle),
        alias=session.own_alias,
        names=[*map(escaped, (session.name, *session.other_names))],
        pid=session.pid,
        known_at=time.time(),
        process=processes.identity(session.pid),
        socket=escaped(session.socket),
    )


def as_session(settings: Settings, known: KnownSession) -> Session:
    name, *others = map(unescaped, known["names"])
    handle, alias, pid = unescaped(known["handle"]), known["alias"], known["pid"]
    names = (*others, alias)
    session = Session(settings, known["host"], name, handle, known["key"], "", names, pid)
    return session._replace(alias=alias, socket=unescaped(known.get("socket", ""))).as_listed()


def is_alive(known: KnownSession) -> bool:
    return processes.still_runs(known["pid"], known["known_at"], known.get("process"))
