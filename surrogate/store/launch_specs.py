"""How `new` started a session: the launch spec for `restart`, and the files of a launch under way.

A launch spec is named for the session's origin, which is its key before any restart. Its command
is kept unredacted. The files of a launch stand in until the new session has its own state file.
"""

import os
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from surrogate import store
from surrogate.model.durations import HOUR
from surrogate.model.errors import LaterFormat
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import session_state
from surrogate.store.session_state import KnownSession, Launch, SessionState

KEPT_FOR = 7 * 24 * HOUR  # A launch spec outlives a session that was not pruned by this long.
SWEPT_EVERY, CHECKED_EVERY = HOUR, 24 * HOUR  # The first is for the folder, the second for a file.
HOLD, COMMAND = "hold", "command"  # The suffixes of a launch's other files.
OF_BLOCK = "block-"  # The id of a launch by the shell block starts so.
EXIT = "exit"  # The holder leaves its program's status here, until the history has it.


class LaunchSpec(TypedDict):
    session: KnownSession  # The latest session that was started from it.
    name: str
    argv: list[str]
    folder: str
    path: str  # The PATH on which the command was found.
    kind: str
    journal: bool
    variables: NotRequired[dict[str, str]]  # Only those that place an agent's settings.
    secrets: NotRequired[list[str]]  # The names of the variables that held secrets.
    resumed: NotRequired[str]  # After a restart, the conversation that it was given, or "".
    gone: NotRequired[float]  # When that session was first seen to have gone.


_SPECS = store.RecordKind("recipes", LaunchSpec)
_ANNOUNCED = store.RecordKind("sessions", Launch, stores_version=False, suffix=".starting")


def file(settings: Settings, origin: str) -> Path:
    return _SPECS.file(settings, origin)


def load(settings: Settings, origin: str) -> LaunchSpec | None:
    return _SPECS.read_if_whole(file(settings, origin))


def save(settings: Settings, origin: str, spec: LaunchSpec) -> None:
    _SPECS.write(file(settings, origin), spec)


def remove(settings: Settings, origin: str) -> None:
    _SPECS.remove(file(settings, origin))


def version(settings: Settings) -> object:
    return store.version(_SPECS.folder(settings))


def origins(settings: Settings) -> set[str]:
    """The origins of all launch specs. No file is read."""
    with suppress(FileNotFoundError):
        return {name[:-5] for name in os.listdir(_SPECS.folder(settings)) if name.endswith(".json")}
    return set()


def newest_first(settings: Settings) -> list[LaunchSpec]:
    return sorted(_SPECS.read_all(settings).values(), key=lambda spec: -spec["session"]["known_at"])


def successor(origin: str, key: str, sessions: Sequence[Session]) -> Session | None:
    """The session with this key, or its restart. One that has only taken its name is neither."""
    spec = load(sessions[0].settings, origin) if sessions else None
    latest = spec["session"]["key"] if spec else key
    return next((session for session in sessions if session.key == latest), None)


def latest_state(settings: Settings, origin: str) -> SessionState:
    """The state of the session with this origin, also after its restarts. It may be empty."""
    spec = load(settings, origin)
    return session_state.load_by_key(settings, spec["session"]["key"] if spec else origin)


def restarting(settings: Settings, timeout: float) -> AbstractContextManager[None]:
    """The lock that a restart holds while its session has no name, or no alias."""
    return store.locked(_SPECS.folder(settings), timeout)


def expire_if_due(settings: Settings) -> None:
    """Like `expire`, but only now and then, since that looks at every launch spec."""
    if store.is_due(_SPECS.folder(settings) / ".swept", SWEPT_EVERY):
        expire(settings)


def expire(settings: Settings, after: float = KEPT_FOR, kept: Container[str] = ()) -> None:
    """Delete each launch spec whose session has been gone for so many seconds, unless it is `kept`.

    Nobody may see a session go, so that time counts from when this first finds it gone.
    """
    now = time.time()
    for path in store.older_than(_SPECS.files(settings), min(after, CHECKED_EVERY)):
        with suppress(OSError, LaterFormat):
            spec = _SPECS.read_if_whole(path)
            if spec and session_state.is_alive(spec["session"]):
                os.utime(path)
            elif not spec or (now - spec.get("gone", now) >= after and path.stem not in kept):
                _SPECS.remove(path)
            elif "gone" not in spec:
                _SPECS.write(path, {**spec, "gone": now})


def launch_file(settings: Settings, launch_id: str, suffix: str) -> Path:
    return session_state.folder(settings) / f"{launch_id}.{suffix}"


def drop_exit(settings: Settings, launch_id: str) -> None:
    for suffix in (f"{EXIT}.new", EXIT):  # The holder may be about to rename the first.
        launch_file(settings, launch_id, suffix).unlink(missing_ok=True)


def announce_launch(settings: Settings, launch: Launch) -> None:
    """Record who is starting a session, whose first call may come before it has a state file."""
    _ANNOUNCED.write(_ANNOUNCED.file(settings, launch["id"]), launch)


def announced_launch(settings: Settings, launch_id: str) -> Launch | None:
    return _ANNOUNCED.read_if_whole(_ANNOUNCED.file(settings, launch_id))


def announced_launches(settings: Settings) -> Iterator[tuple[Launch, float]]:
    """Each launch that has not been withdrawn, with its age in seconds."""
    for file, launch in _ANNOUNCED.read_each(_ANNOUNCED.files(settings)):
        with suppress(FileNotFoundError):
            yield launch, time.time() - file.stat().st_mtime


def withdraw_launch(settings: Settings, launch_id: str) -> None:
    _ANNOUNCED.file(settings, launch_id).unlink(missing_ok=True)


def drop_old_launches(settings: Settings) -> None:
    """Delete the files that a failed `new` has left behind."""
    for suffix in ("starting", HOLD, COMMAND):
        for old in store.older_than(session_state.folder(settings).glob(f"*.{suffix}"), HOUR):
            old.unlink(missing_ok=True)
