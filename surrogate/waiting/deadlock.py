"""Circles of waits, as when A waits for B, and B for A.

Who waits for whom right now. A note counts only while the process that wrote it lives.
"""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from surrogate import store
from surrogate.identity.rights import Actor
from surrogate.model.caller import Context, Wait
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import processes

_WAITS = store.RecordKind(
    "waits",
    Wait,
    stores_version=False,
    lifetime=0,
    is_live=lambda wait: processes.still_runs(wait["pid"], wait["began"], wait.get("process")),
)


def _locked(settings: Settings) -> AbstractContextManager[None]:
    """Of two waits that begin together, the second must see the first."""
    return store.locked(_WAITS.folder(settings))


def add_wait(
    settings: Settings, waiter: str, alias: str, awaited: Sequence[str], listens: bool
) -> Path:
    file = _WAITS.file(settings, os.urandom(6).hex())
    wait = Wait(
        waiter=waiter,
        alias=alias,
        awaited=[*awaited],
        listens=listens,
        pid=os.getpid(),
        process=processes.identity(os.getpid()),
        began=time.time(),
    )
    _WAITS.write(file, wait)
    return file


def under_way(settings: Settings) -> list[Wait]:
    _WAITS.sweep(settings)
    return [*_WAITS.read_all(settings).values()]


class Joined(NamedTuple):
    note: Path | None = None  # Remove it when the wait is over.
    circle: Sequence[str] = ()  # These are the aliases along the way back to the caller.


def join(
    context: Context,
    actor: Actor,
    awaited: Sequence[Session],
    listens: bool,
    may_yield: bool,
    sessions: Sequence[Session],
) -> Joined:
    """Note the caller's wait, unless it would close a circle."""
    me, (caller, settings) = actor.session_key, context
    # A job in the background may wait for its own session, and so may a wait for all sessions.
    keys = [session.key for session in awaited if session.key != me]
    if not keys and may_yield and actor.agent and not actor.in_agents_shell:
        return Joined(circle=[actor.alias])
    with suppress(OSError, Error), _locked(settings):  # A full disk must not end a wait.
        # A wait is noted on the machine of the session that it waits for.
        names = {session.key: session.alias for session in sessions}
        brought = caller.visit.waits if caller.visit else ()
        others = [*under_way(settings), *(_as_named(w, names) for w in brought)]
        others = others if may_yield else []
        others = [wait for wait in others if not _is_about_to_end(wait, sessions)]
        if circle := _way_back(keys, me, others):
            return Joined(circle=circle)
        return Joined(add_wait(settings, me, actor.alias, keys, listens))
    return Joined()


def _as_named(wait: Wait, aliases: Mapping[str, str]) -> Wait:
    return {**wait, "alias": aliases.get(wait["waiter"], wait["alias"])}


def _way_back(starts: Sequence[str], goal: str, others: Sequence[Wait]) -> list[str]:
    paths: dict[str, list[str]] = {key: [] for key in starts}
    reached = list(starts)
    for key in reached:  # It grows as the loop goes.
        for wait in (wait for wait in others if wait["waiter"] == key):
            path = [*paths[key], wait["alias"]]
            if goal in wait["awaited"]:
                return path
            further = [each for each in wait["awaited"] if each not in paths]
            paths |= dict.fromkeys(further, path)
            reached += further
    return []


def _is_about_to_end(wait: Wait, sessions: Sequence[Session]) -> bool:
    if not wait["listens"]:
        return False
    from surrogate.waiting import inbox

    own = (session for session in sessions if session.key == wait["waiter"])
    return any(each.time >= wait["began"] for session in own for each in inbox.arrivals(session))
