"""The sessions that the watcher follows, and the start of that process.

Each has a file, named for its origin. The folder is there only while it has one, so a call with
nothing to watch pays one system call.

A file holds the variables of the caller that asked for the watch. They place the session's host,
the policy and the log, so whoever happens to start the watcher has no say in those.
"""

import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypedDict

from surrogate import store
from surrogate.model.errors import Error
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import escaped, session_state, unescaped
from surrogate.store.session_state import KnownSession, SessionState
from surrogate.system import diagnostics, locks

UPKEEP_INTERVAL = 5.0  # The watcher moves the time of its lock on this often.
RESTS_FOR = 5.0  # After the watcher has failed, none is started for so many seconds.

# The watcher gets no other variables. With these, Python starts as it did for the caller.
_OF_PROCESS = {"HOME", "XDG_STATE_HOME", "TMUX_TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "TZ"}
_OF_PROCESS |= {"PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONUTF8"}
_OF_WATCH = {"PATH", "TMPDIR", "TMUX_TMPDIR", "ZMX_DIR", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"}
_OF_WATCH |= {"SURROGATE_ZMX_ROUTE"}


class Watch(TypedDict):
    """What a session's state asks for. This outlasts that state, which a prune deletes."""

    session: KnownSession  # Its latest run.
    owner: str  # The origin of the lead that is told about it, or "".
    retry: bool
    since: float  # What happened earlier is no news to that lead.
    variables: dict[str, str]


_WATCHES = store.RecordKind("watched", Watch)


def reports_to(state: SessionState) -> session_state.Lead | None:
    """The lead that is told about the session, if any is."""
    return session_state.lead(state) if state.get("options", {}).get("reports", True) else None


def note(session: Session, state: SessionState, since: float | None = None) -> None:
    """Have an agent's session watched as its state asks, from now or `since`. A failure only warns.

    The watcher itself drops a watch that asks for nothing, since a retry may have to be called off.
    """
    if not ("options" in state or reports_to(state)):
        return
    try:
        with _locked(session.settings):
            _note(session, since or time.time())
    except (OSError, Error) as error:
        diagnostics.warn(f"{session.title} cannot be watched: {error}")
    revive(session.settings)


def _note(session: Session, since: float) -> None:
    settings, state = session.settings, session_state.load(session)  # A `set` may have come since.
    file = _WATCHES.file(settings, session_state.origin(session, state))
    lead, retry = reports_to(state), session_state.has_retry(state)
    owner, known = lead["origin"] if lead else "", _WATCHES.read_if_whole(file)
    if not (owner or retry or known):
        return
    watch = Watch(
        session=session_state.reference(session),
        owner=owner,
        retry=retry,
        since=since,
        variables=_of(settings),
    )
    if known and known["owner"] == owner:
        if (known["session"]["key"], known["retry"]) == (session.key, retry):
            return
        watch["since"] = known["since"]
    _WATCHES.write(file, watch)


def _of(settings: Settings) -> dict[str, str]:
    variables = {k: v for k, v in settings.environment.items() if k in _OF_WATCH}
    for name in variables.keys() & {"TMPDIR", "TMUX_TMPDIR", "ZMX_DIR"}:
        variables[name] = variables[name] and settings.absolute(variables[name])
    variables["TMUX"] = f"{settings.tmux_socket},0,0"
    if settings.has_own_audit_file:
        variables["SURROGATE_AUDIT_FILE"] = str(settings.audit_file)
    return {name: escaped(value) for name, value in variables.items()}


def settings_of(stored: Mapping[str, str], own: Settings) -> Settings:
    """The settings under which the watcher deals with a watch that has these variables."""
    kept = {k: v for k, v in _for_process(own.environment).items() if k not in _OF_WATCH}
    variables = {name: unescaped(value) for name, value in stored.items()}
    return Settings(kept | variables, own.home, "/")


def load(settings: Settings, origin: str) -> Watch | None:
    return _WATCHES.read_if_whole(_WATCHES.file(settings, origin))


def load_all(settings: Settings) -> dict[str, Watch]:
    """Each watch, by its session's origin. A damaged file is set aside."""
    found = {}
    for file in _WATCHES.files(settings):
        try:
            if watch := _WATCHES.read(file):
                found[file.stem] = watch
        except store.Damaged:
            store.move_aside(settings, file)
    return found


def version(settings: Settings) -> object:
    return store.version(_WATCHES.folder(settings))


def drop(settings: Settings, origin: str, watch: Watch) -> None:
    """End a watch that has nothing left to do, unless `set` or `restart` has changed it since."""
    with _locked(settings):
        if load(settings, origin) == watch:
            _WATCHES.file(settings, origin).unlink()


def close(settings: Settings, lock: int) -> bool:
    """If nothing is left to watch, free the watcher's lock. The next `note` starts another."""
    with _locked(settings):
        if _WATCHES.files(settings):
            return False
        with suppress(FileNotFoundError):
            for leftover in (folder := _WATCHES.folder(settings)).iterdir():
                leftover.unlink()
            folder.rmdir()
        locks.release(lock)
        return True


def lock_file(settings: Settings) -> Path:
    """The watcher holds this file's lock. Up to the file's time, it has dealt with all events."""
    return settings.state_dir / "watcher.lock"


def failure_file(settings: Settings) -> Path:
    """This has the last watcher's error output, until one has worked again."""
    return settings.state_dir / "watcher.error"


def last_failure(settings: Settings) -> str:
    """The last line of that output. It is empty while all is well."""
    with suppress(FileNotFoundError):
        return failure_file(settings).read_text(errors="replace").strip().rpartition("\n")[2]
    return ""


def is_at_work(settings: Settings) -> bool:
    """Whether a watcher runs, and has just dealt with all events."""
    if (lock := locks.open_locked(lock_file(settings))) is not None:
        os.close(lock)
        return False
    return abs(time.time() - lock_file(settings).stat().st_mtime) < 2 * UPKEEP_INTERVAL


def is_needed(settings: Settings) -> bool:
    return os.path.isdir(_WATCHES.folder(settings))


def revive(settings: Settings) -> None:
    """Start the watcher if it is needed and missing. Its stdin is the lock that keeps others out.

    None starts from a sandbox, where it would find every session gone.
    """
    with suppress(OSError, Error):
        if not is_needed(settings) or (lock := locks.open_locked(lock_file(settings))) is None:
            return
        try:
            _start(settings, lock)
        finally:
            os.close(lock)


def _start(settings: Settings, lock: int) -> None:
    from surrogate.system import failures, programs

    failure = failure_file(settings)
    with suppress(FileNotFoundError):
        if (last := failure.stat()).st_size and abs(time.time() - last.st_mtime) < RESTS_FOR:
            return
    if not failures.in_sandbox(settings):
        argv = programs.own_module("surrogate.api.watcher")
        with open(os.open(failure, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as errors:
            programs.leave_running(argv, lock, _for_process(settings.environment), errors.fileno())


def _for_process(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name in _OF_PROCESS}


def _locked(settings: Settings) -> AbstractContextManager[None]:
    return store.locked(_WATCHES.folder(settings))
