"""A session by its name, also after its host has lost it, as long as it can be restarted."""

from collections.abc import Iterator, Sequence

from surrogate.hosts import naming
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import aliases, known_sessions, recipes
from surrogate.store.recipes import Recipe


def resolve(settings: Settings, name: str, listed: Sequence[Session]) -> Session:
    """A session that is listed comes first, and then the newest of that name."""
    return naming.resolve_or_recall(name, listed, lambda: sessions(settings))


def sessions(settings: Settings) -> Iterator[Session]:
    """The newest first. One that is not listed but still runs is out of reach."""
    for recipe in recipes.newest_first(settings):
        if not known_sessions.is_alive(recipe["session"]):
            yield as_session(settings, recipe)


def as_session(settings: Settings, recipe: Recipe) -> Session:
    """It has no pid, since another process may have that by now."""
    known = recipe["session"]
    alias = aliases.chosen(settings).get(known["key"], known["alias"])
    return known_sessions.as_session(settings, {**known, "alias": alias, "pid": 0})
