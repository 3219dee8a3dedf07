"""Dropping what is kept for sessions that are gone."""

from collections.abc import Callable

from surrogate import store
from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import aliases, launch_specs, session_state


def forget(session: Session) -> None:
    _drop(session.settings, {session.key})


def forget_ended(settings: Settings, is_alive: Callable[[int], bool], listed: set[str]) -> None:
    """A session out of reach is alive, but unlisted."""
    unlisted = {*session_state.keys(settings)} - listed
    _drop(settings, {key for key in unlisted if not is_alive(session_state.pid_in(key))})
    launch_specs.drop_old_launches(settings)


def _drop(settings: Settings, keys: set[str]) -> None:
    aliases.drop(settings, keys)
    for key in keys:
        store.remove(session_state.file_of(settings, key))
