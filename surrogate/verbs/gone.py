"""A session by its name, also after its host has lost it, as long as it can be restarted."""

from collections.abc import Sequence

from surrogate.hosts import naming
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import known_sessions, recipes


def resolve(settings: Settings, name: str, listed: Sequence[Session]) -> Session:
    """A session that is listed comes first, and then the newest of that name."""
    try:
        return naming.resolve(name, listed)
    except Error as failure:
        if failure.code != "not-found":
            raise
        known = (recipe["session"] for recipe in recipes.newest_first(settings))
        # One that still runs is on another server.
        gone = (
            known_sessions.as_session(settings, k) for k in known if not known_sessions.is_alive(k)
        )
        if session := next((each for each in gone if naming.answers_to(each, name)), None):
            return session
        raise
