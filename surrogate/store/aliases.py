"""The chosen aliases, by session key. They share one file, since every call needs all."""

from collections.abc import Callable, Set
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from surrogate import store
from surrogate.model.actions import Trait
from surrogate.model.errors import Error
from surrogate.model.session import Permit, Session
from surrogate.model.settings import Settings
from surrogate.store import session_state


class _Aliases(TypedDict):
    aliases: dict[str, str]


_RECORD = store.RecordKind("", _Aliases)


def version(settings: Settings) -> object:
    return store.version(_file(settings))


def chosen(settings: Settings) -> dict[str, str]:
    """Each chosen alias, by session key. A damaged file is set aside and restored."""
    with suppress(store.Damaged):
        return _stored(settings)
    with suppress(OSError, Error), _RECORD.locked(_file(settings)):
        return _stored_or_copies(settings)
    return _stored_or_copies(settings)


def choose(permit: Permit, alias: str, check: Callable[[dict[str, str]], None]) -> None:
    """Store an alias. `check` gets the aliases in use under the lock, and may raise to refuse."""
    permit.use(Trait.RENAMES)
    session, settings = permit.session, permit.session.settings
    with _RECORD.locked(_file(settings)):
        aliases = _stored_or_copies(settings)
        check(aliases)
        session_state.update(session, {"alias": alias})
        _save(settings, {**aliases, session.key: alias})


def carry_over(earlier: Session, session: Session) -> None:
    """Give a restarted session its old alias, since one derived from its new pane would differ."""
    with _RECORD.locked(_file(session.settings)):
        aliases = _stored_or_copies(session.settings)
        aliases.pop(earlier.key, None)
        session_state.update(session, {"alias": earlier.own_alias})
        _save(session.settings, {**aliases, session.key: earlier.own_alias})


def drop(settings: Settings, keys: Set[str]) -> None:
    if keys & chosen(settings).keys():
        with _RECORD.locked(_file(settings)):
            aliases = _stored_or_copies(settings)
            _save(settings, {key: alias for key, alias in aliases.items() if key not in keys})


def _stored(settings: Settings) -> dict[str, str]:
    stored = _RECORD.read(_file(settings))
    return stored["aliases"] if stored else {}


def _stored_or_copies(settings: Settings) -> dict[str, str]:
    """The stored aliases, or after damage the copies in the sessions' own files.

    A policy's rules can name an alias, so losing one could let input through.
    """
    with suppress(store.Damaged):
        return _stored(settings)
    states = session_state.load_all(settings)
    aliases = {key: state["alias"] for key, state in states if "alias" in state}
    consequence = f"{len(aliases)} chosen alias(es) were restored; `rename` any that is missing"
    _RECORD.set_aside(settings, _file(settings), {"aliases": aliases}, consequence)
    return aliases


def _save(settings: Settings, aliases: dict[str, str]) -> None:
    _RECORD.write(_file(settings), {"aliases": aliases})


def _file(settings: Settings) -> Path:
    return _RECORD.file(settings, "aliases")
