"""Gives sessions their aliases, and turns the name that a caller wrote into exactly one session."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import xxhash

from surrogate.model.errors import BadInput, Failed, command
from surrogate.model.names import ADJECTIVES, LONGEST_NAME, NOUNS, is_plain
from surrogate.model.session import Session, Sessions


def derived_aliases(seed: str) -> tuple[str, str]:
    """The short alias, and the long one that tells apart two sessions that share it."""
    digest = xxhash.xxh64_intdigest(seed.encode())
    rest, adjective = divmod(digest, len(ADJECTIVES))
    short = f"{ADJECTIVES[adjective]}-{NOUNS[rest % len(NOUNS)]}"
    return short, f"{short}-{digest >> 48:04x}"


def with_aliases(sessions: Sequence[Session], chosen: Mapping[str, str]) -> list[Session]:
    """Give each session the alias to show. On another server than the caller's, it names that.

    Two servers can have the same alias, so a bare one could reach a stranger once its session ends.
    """
    groups: dict[str, list[Session]] = {"": []}
    for session in sessions:
        groups.setdefault(_scope(session), []).append(session)
    here, *others = (_with_own_aliases(group, chosen) for group in groups.values())
    return here + [session.as_listed() for group in others for session in group]


def _with_own_aliases(sessions: Sequence[Session], chosen: Mapping[str, str]) -> list[Session]:
    """Give each session the alias that was chosen for it, or else a derived, unique one."""
    derived = [derived_aliases(session.seed) for session in sessions]
    uses = Counter(short for short, _ in derived)
    for session, (short, _) in zip(sessions, derived, strict=True):
        uses.update({session.name, *session.other_names, chosen.get(session.key, "")} - {short})
    named = []
    for session, (short, long) in zip(sessions, derived, strict=True):
        alias = chosen.get(session.key)
        if alias is None or uses[alias] > 1:
            alias = short if uses[short] == 1 else long
        names = (*session.other_names, short, long, chosen.get(session.key, short))
        named.append(session._replace(alias=alias, other_names=names))
    return named


class Taken:
    """The names in use, for telling sessions that have gone from newer ones.

    A new tmux server repeats pane ids, and zmx has only names, so an alias can come again.
    """

    def __init__(self, listed: Iterable[Session]) -> None:
        self._keys: set[str] = set()
        self._names: set[tuple[str, str]] = set()
        for session in listed:
            self._note(session)

    def add(self, gone: Session) -> Session:
        """The session with a suffix on its name and its alias, if another has either.

        It answers to the names with the suffix at any time, so they stay good in advice.
        """
        suffix = f"-{xxhash.xxh64_intdigest(gone.key.encode()) >> 48:04x}"
        usual = gone.name, gone.own_alias
        name, alias = (each[: LONGEST_NAME - len(suffix)] + suffix for each in usual)
        gone = gone._replace(other_names=(*gone.other_names, *usual, name, alias))
        if gone.key not in self._keys and self._names & {(_scope(gone), each) for each in usual}:
            gone = gone._replace(name=name, alias=alias).as_listed()
        self._note(gone)
        return gone

    def _note(self, session: Session) -> None:
        self._keys.add(session.key)
        self._names |= {(_scope(session), each) for each in (*_names(session), session.own_alias)}


def _scope(session: Session) -> str:
    """The server among whose sessions its names must be unique, or "" for the caller's."""
    return session.socket if session.is_elsewhere else ""


def check_chosen(name: str, what: str) -> None:
    """Refuse a name that is not plain: it goes into messages, commands and socket paths."""
    if not is_plain(name):
        rule = f"up to {LONGEST_NAME} of A-Z, a-z, 0-9, _ and -, with no dash first"
        raise BadInput(f"{name[:80]!r} cannot be {what}: use {rule}")


def neighbours(session: Session, listed: Iterable[Session]) -> list[Session]:
    """The others that callers on its server reach by a bare name, which must differ from its."""
    others = (other for other in listed if other.key != session.key)
    if session.is_elsewhere:
        return [other for other in others if other.socket in ("", session.socket)]
    return [other for other in others if not other.is_elsewhere]


def check_free(name: str, sessions: Sequence[Session]) -> None:
    if any(is_called(session, name) for session in sessions):
        raise Failed("name-taken", f"a session is already called {name}", next=[command("list")])


def is_called(session: Session, name: str) -> bool:
    """Whether a caller on its own server could mean it by this name."""
    return name in (names := _names(session)) or name.removeprefix(f"{session.host}:") in names


def fitting(name: str, sessions: Sequence[Session]) -> list[Session]:
    """The sessions that a name could mean. One on the caller's server rules out other servers."""
    here = [s for s in sessions if is_called(s, name) and not s.is_elsewhere]
    return here or [s for s in sessions if s.socket and _is_known_everywhere_as(s, name)]


def another(word: str, target: Session, sessions: Sequence[Session]) -> Session | None:
    """The session that a word names, unless that is the target, or the word only a number."""
    found = [] if word.isdecimal() else fitting(word, sessions)
    return next((session for session in found if session.key != target.key), None)


def _names(session: Session) -> tuple[str, ...]:
    return session.name, session.handle, session.key, *session.other_names


def _is_known_everywhere_as(session: Session, name: str) -> bool:
    """Whether the name means it from any server. A bare name, alias or pane id never does."""
    if name.startswith(start := f"tmux/{session.server}:"):
        return name.removeprefix(start) in _names(session)
    return name in (session.key, session.wide_alias)


def resolve_or_recall(
    name: str, listed: Sequence[Session], gone: Callable[[], Iterable[Session]]
) -> Session:
    """Like `resolve`, but a name that no listed session has may mean the first such of `gone`."""
    may_be_listed = fitting(name, listed) or why_silent(name, listed)
    if not may_be_listed and (past := fitting(name, list(gone()))):
        return next((session for session in listed if session.key == past[0].key), past[0])
    return resolve(name, listed)


def resolve(name: str, sessions: Sequence[Session]) -> Session:
    """The one session that a name means. Any other outcome is an error that says what to try."""
    found, silence = fitting(name, sessions), why_silent(name, sessions)
    if len(found) == 1:
        return found[0]
    if len(found) > 1:
        listed = ", ".join(f"{s.alias} ({s.source}:{s.name})" for s in found)
        raise Failed(
            "ambiguous",
            f"{name!r} fits {len(found)} sessions; name one of {listed}",
            next=[command("read", session.alias) for session in found],
        )
    if silence:
        message = f"{silence}, and no other host has a session named {name!r}"
        raise Failed("unresponsive", message, next=[command("doctor")])
    if meant := [s.full_name for s in sessions if s.is_elsewhere and is_called(s, name)][:5]:
        message = f"no session on this tmux server is named {name!r}; write {' or '.join(meant)}"
        raise Failed("not-found", message, next=[command("read", each) for each in meant])
    message = f"no session is named {name!r}{_nearest(name, sessions)}"
    own, _, machine = name.rpartition("@")
    next_commands = [command("list")]
    if own:
        message += f"; {machine[:60]!r} is no machine in machines.toml"
        next_commands.append(command("machines"))
    raise Failed("not-found", message, next=next_commands)


def why_silent(name: str, sessions: Sequence[Session]) -> str:
    """The cause, if a host or server that this name could be on did not answer."""
    silent = sessions.silent if isinstance(sessions, Sessions) else {}
    causes = (
        cause
        for source, cause in silent.items()
        if "/" not in source
        or name.startswith(f"{source}:")
        or name.endswith(source.replace("tmux/", "+", 1))
    )
    return next(causes, "")


def _nearest(name: str, sessions: Sequence[Session]) -> str:
    import difflib

    names = [word for session in sessions for word in (session.full_name, session.alias)]
    close = difflib.get_close_matches(name[:200], names, n=1, cutoff=0.4)
    return f"; the nearest is {close[0]!r}" if close else ""
