"""The files that `new` keeps for a session until that has a file of its own.

What `restart` needs to start a session from `new` again. A command is kept unredacted.
"""

import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.errors import LaterFormat
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import session_state
from surrogate.store.session_state import KnownSession, Launch

VERSION = 1
KEPT_FOR = 7 * 24 * HOUR  # A recipe outlives a session that was not pruned by this long.
CHECKED_EVERY = 24 * HOUR


_ANNOUNCEMENT, HOLD, COMMAND = _KINDS = "starting", "hold", "command"


class LaunchSpec(TypedDict):
    v: NotRequired[int]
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


_SPECS = store.RecordKind("recipes", LaunchSpec)


def file(settings: Settings, origin: str) -> Path:
    """`origin` is the key that the session had before any restart."""
    return _folder(settings) / f"{origin}.json"


def restarting(settings: Settings, patience: float) -> AbstractContextManager[None]:
    """A restart holds this lock while its session has no name, or no alias."""
    return store.locked(_folder(settings), patience)


def load(settings: Settings, origin: str) -> LaunchSpec | None:
    return store.read_if_whole(file(settings, origin), LaunchSpec)


def save(settings: Settings, origin: str, recipe: LaunchSpec) -> None:
    _SPECS.write(file(settings, origin), recipe)


def remove(settings: Settings, origin: str) -> None:
    store.remove(file(settings, origin))


def version(settings: Settings) -> object:
    return store.version(_folder(settings))


def newest_first(settings: Settings) -> list[LaunchSpec]:
    found = (each for _, each in store.read_each(_folder(settings).glob("*.json"), LaunchSpec))
    return sorted(filter(None, found), key=lambda each: -each["session"]["known_at"])


def expire(settings: Settings, after: float = KEPT_FOR) -> None:
    """Nobody may see a session go, so its time counts from when it is first found gone."""
    now = time.time()
    for path in _folder(settings).glob("*.json"):
        with suppress(OSError, LaterFormat):
            if now - path.stat().st_mtime < min(after, CHECKED_EVERY):
                continue
            recipe = load(settings, path.stem)
            if recipe and session_state.is_alive(recipe["session"]):
                os.utime(path)
            elif not recipe or now - recipe.get("gone", now) >= after:
                store.remove(path)
            elif "gone" not in recipe:
                save(settings, path.stem, {**recipe, "gone": now})


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "recipes"


def launch_file(settings: Settings, launch_id: str, kind: str) -> Path:
    return session_state.folder(settings) / f"{launch_id}.{kind}"


def announce_launch(settings: Settings, launch: Launch) -> None:
    """Record who is starting a session. Its first call may come before it has its own file."""
    store.write(launch_file(settings, launch["id"], _ANNOUNCEMENT), launch)


def announced_launches(settings: Settings, launch_id: str) -> Launch | None:
    return store.read_if_whole(launch_file(settings, launch_id, _ANNOUNCEMENT), Launch)


def withdraw_launch(settings: Settings, launch_id: str) -> None:
    launch_file(settings, launch_id, _ANNOUNCEMENT).unlink(missing_ok=True)


def drop_old_launches(settings: Settings) -> None:
    """Such files stay if their `new` failed."""
    for old in (
        each for kind in _KINDS for each in session_state.folder(settings).glob(f"*.{kind}")
    ):
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > HOUR:
                old.unlink()


def successor(origin: str, key: str, sessions: Sequence[Session]) -> Session | None:
    """The session with this key, or its restart. One that has only taken its name is neither."""
    recipe = load(sessions[0].settings, origin) if sessions else None
    latest = recipe["session"]["key"] if recipe else key
    return next((session for session in sessions if session.key == latest), None)
