"""A session by its name, also after its host has lost it, as long as it can be restarted."""

from collections.abc import Iterator, Sequence

from surrogate.hosts import naming
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import known_sessions, memory, recipes


def resolve(settings: Settings, name: str, listed: Sequence[Session]) -> Session:
    """A session that is listed comes first, and then the newest of that name."""
    try:
        return naming.resolve(name, listed)
    except Error as failure:
        if failure.code != "not-found":
            raise
        if found := next((s for s in _gone(settings) if naming.answers_to(s, name)), None):
            return found
        raise


def _gone(settings: Settings) -> Iterator[Session]:
    chosen = memory.chosen_aliases(settings)
    for known in (recipe["session"] for recipe in recipes.newest_first(settings)):
        if not known_sessions.is_alive(known):  # One that still runs is on another server.
            alias = chosen.get(known["key"], known["alias"])
            yield known_sessions.as_session(settings, {**known, "alias": alias})
