"""Circles of waits, as when A waits for B, and B for A."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.struct import Struct
from surrogate.observe.rights import Actor
from surrogate.store import waits
from surrogate.store.waits import Wait


class Joined(Struct):
    note: Path | None = None  # Remove it when the wait is over.
    circle: Sequence[str] = ()  # These are the aliases along the way back to the caller.


def join(
    actor: Actor,
    awaited: Sequence[Session],
    listens: bool,
    may_yield: bool,
    sessions: Sequence[Session],
) -> Joined:
    """Note the caller's wait, unless it would close a circle."""
    me = actor.session
    assert me
    # A job in the background may wait for its own session, and so may a wait for all sessions.
    keys = [session.key for session in awaited if session.key != me.key]
    if not keys and may_yield and actor.agent and not actor.in_agents_shell:
        return Joined(circle=[me.alias])
    with suppress(OSError, Error), waits.locked(me.settings):  # A full disk must not end a wait.
        others = [*waits.under_way(me.settings)] if may_yield else []
        others = [wait for wait in others if not _is_about_to_end(wait, sessions)]
        if circle := _way_back(keys, me.key, others):
            return Joined(circle=circle)
        return Joined(waits.add(me.settings, me.key, me.alias, keys, listens))
    return Joined()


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
    from surrogate.verbs.waiting import inbox

    own = (session for session in sessions if session.key == wait["waiter"])
    return any(each.time >= wait["began"] for session in own for each in inbox.arrivals(session))
