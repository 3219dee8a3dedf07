"""Finds deadlocks between waits, as when A waits for B, and B for A.

Each wait has a file that says who waits for whom. It counts only while its process lives.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from surrogate import store
from surrogate.identity.rights import Actor
from surrogate.model.caller import Context, Wait
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.system import processes

ELSEWHERE = "@"  # With a machine's name, this stands in a wait for the sessions there.

_WAITS = store.RecordKind(
    "waits",
    Wait,
    stores_version=False,
    lifetime=0,
    is_live=lambda wait: processes.still_runs(wait["pid"], wait["began"], wait.get("process")),
)


class Registration(NamedTuple):
    file: Path | None = None  # Delete it when the wait is over.
    cycle: Sequence[str] = ()  # The aliases in a deadlock, up to the caller.


def register(
    context: Context,
    actor: Actor,
    awaited: Sequence[Session],
    sessions: Sequence[Session],
    *,
    listens: bool,
    may_yield: bool,
    has_message_since: Callable[[Session, float], bool],
) -> Registration:
    """Record the caller's wait, unless it `may_yield` and would close a cycle."""
    me, (caller, settings) = actor.session_key, context
    # A job in the background may wait for its own session, and so may a wait for all sessions.
    keys = [session.key for session in awaited if session.key != me]
    if not keys and may_yield and actor.agent and not actor.in_agents_shell:
        return Registration(cycle=[actor.alias])

    def is_about_to_end(wait: Wait) -> bool:
        own = (session for session in sessions if session.key == wait["waiter"])
        return wait["listens"] and any(has_message_since(each, wait["began"]) for each in own)

    # Of two waits that begin together, the second must see the first. A full disk ends neither.
    with suppress(OSError, Error), store.locked(_WAITS.folder(settings)):
        # A wait is recorded on the machine of the session that it waits for.
        names = {session.key: session.alias for session in sessions}
        remote = caller.incoming.waits if caller.incoming else ()
        others = under_way(settings)
        others += ({**wait, "alias": names.get(wait["waiter"], wait["alias"])} for wait in remote)
        lasting = [wait for wait in others if may_yield and not is_about_to_end(wait)]
        if cycle := _path_back(keys, me, lasting):
            return Registration(cycle=cycle)
        return Registration(_record(settings, actor, keys, listens))
    return Registration()


@contextmanager
def on_machine(settings: Settings, actor: Actor, machine: str) -> Iterator[None]:
    """Record here too that the caller waits on another machine, lest it seem to have stalled."""
    file = None
    with suppress(OSError, Error):
        file = _record(settings, actor, [ELSEWHERE + machine], listens=False)
    try:
        yield
    finally:
        if file:
            file.unlink(missing_ok=True)


def _record(settings: Settings, actor: Actor, keys: list[str], listens: bool) -> Path:
    own = Wait(
        waiter=actor.session_key,
        alias=actor.alias,
        awaited=keys,
        listens=listens,
        pid=os.getpid(),
        process=processes.identity(os.getpid()),
        began=time.time(),
    )
    _WAITS.write(file := _WAITS.file(settings, os.urandom(6).hex()), own)
    return file


def under_way(settings: Settings) -> list[Wait]:
    _WAITS.sweep(settings)
    return [*_WAITS.read_all(settings).values()]


def _path_back(starts: Sequence[str], goal: str, others: Sequence[Wait]) -> list[str]:
    """The aliases along a chain of waits from one of `starts` to `goal`, if there is one."""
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
