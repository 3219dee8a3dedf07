"""What `restart` needs to start a session from `new` again. A command is kept unredacted."""

import os
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate.model.durations import HOUR
from surrogate.model.errors import LaterFormat
from surrogate.model.settings import Settings
from surrogate.store import known_sessions, state_files
from surrogate.store.known_sessions import KnownSession

VERSION = 1
KEPT_FOR = 7 * 24 * HOUR  # A recipe outlives a session that was not pruned by this long.
CHECKED_EVERY = 24 * HOUR


class Recipe(TypedDict):
    v: int
    session: KnownSession  # This is the latest session that was started from it.
    name: str
    argv: list[str]
    folder: str
    path: str  # The command was found on this PATH.
    kind: str
    journal: bool
    variables: NotRequired[dict[str, str]]  # Of its variables, these place an agent's settings.
    secrets: NotRequired[list[str]]  # These held secrets, so only their names are kept.
    resumed: NotRequired[str]  # After a restart, this is the conversation that it was given, or "".
    gone: NotRequired[float]  # That session was first seen to have gone at this time.


def file(settings: Settings, origin: str) -> Path:
    """`origin` is the key that the session had before any restart."""
    return _folder(settings) / f"{origin}.json"


def restarting(settings: Settings, patience: float) -> AbstractContextManager[None]:
    """A restart holds this lock while its session has no name, or no alias."""
    return state_files.locked(_folder(settings), patience)


def load(settings: Settings, origin: str) -> Recipe | None:
    return state_files.read_if_whole(file(settings, origin), Recipe)


def save(settings: Settings, origin: str, recipe: Recipe) -> None:
    state_files.write(file(settings, origin), recipe)


def remove(settings: Settings, origin: str) -> None:
    state_files.remove(file(settings, origin))


def version(settings: Settings) -> object:
    return state_files.version(_folder(settings))


def newest_first(settings: Settings) -> list[Recipe]:
    found = (each for _, each in state_files.read_each(_folder(settings).glob("*.json"), Recipe))
    return sorted(filter(None, found), key=lambda each: -each["session"]["known_at"])


def expire(settings: Settings, after: float = KEPT_FOR) -> None:
    """Nobody may see a session go, so its time counts from when it is first found gone."""
    now = time.time()
    for path in _folder(settings).glob("*.json"):
        with suppress(OSError, LaterFormat):
            if now - path.stat().st_mtime < min(after, CHECKED_EVERY):
                continue
            recipe = load(settings, path.stem)
            if recipe and known_sessions.is_alive(recipe["session"]):
                os.utime(path)
            elif not recipe or now - recipe.get("gone", now) >= after:
                state_files.remove(path)
            elif "gone" not in recipe:
                save(settings, path.stem, {**recipe, "gone": now})


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "recipes"
