"""Dropping what is kept for sessions that are gone."""

from collections.abc import Callable

from surrogate.model.session import Session
from surrogate.model.settings import Settings
from surrogate.store import aliases, launches, memory, state_files


def forget(session: Session) -> None:
    _drop(session.settings, {session.key})


def forget_ended(settings: Settings, is_alive: Callable[[int], bool], listed: set[str]) -> None:
    """A session out of reach is alive, but unlisted."""
    unlisted = {*memory.keys(settings)} - listed
    _drop(settings, {key for key in unlisted if not is_alive(memory.pid_in(key))})
    launches.drop_old(settings)


def _drop(settings: Settings, keys: set[str]) -> None:
    aliases.drop(settings, keys)
    for key in keys:
        state_files.remove(memory.file_of(settings, key))
