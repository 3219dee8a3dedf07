"""Aliases, and turning what a caller wrote into exactly one session."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import xxhash

from surrogate.hosts.words import ADJECTIVES, NOUNS
from surrogate.model.errors import BadInput, Failed, command
from surrogate.model.session import Session, Sessions

LONGEST_NAME = 48


def derived_aliases(seed: str) -> tuple[str, str]:
    """The short alias, and the long one that tells apart two sessions that share it."""
    digest = xxhash.xxh64_intdigest(seed.encode())
    rest, adjective = divmod(digest, len(ADJECTIVES))
    short = f"{ADJECTIVES[adjective]}-{NOUNS[rest % len(NOUNS)]}"
    return short, f"{short}-{digest >> 48:04x}"


def with_aliases(sessions: Sequence[Session], chosen: Mapping[str, str]) -> list[Session]:
    """Give each session the alias to show: the one chosen for it, or a derived, unique one."""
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


def is_plain(name: str) -> bool:
    return bool(re.fullmatch(rf"[A-Za-z0-9_][A-Za-z0-9_-]{{0,{LONGEST_NAME - 1}}}", name))


def title(alias: str, name: str) -> str:
    """What a person knows a session by: an alias that was chosen, else a name that tells more."""
    adjective, _, rest = alias.partition("-")
    is_derived = adjective in ADJECTIVES and rest.partition("-")[0] in NOUNS
    return name if is_derived and is_plain(name) and not name.isdecimal() else alias


def both(alias: str, name: str) -> str:
    """For a notice. It is made of plain names alone, so no service can read markup in it."""
    return alias if (known := title(alias, name)) == alias else f"{known} ({alias})"


def check_chosen(name: str, what: str) -> None:
    """A name must be plain, since it goes into messages, commands and zmx's socket paths."""
    if not is_plain(name):
        rule = f"up to {LONGEST_NAME} of A-Z, a-z, 0-9, _ and -, with no dash first"
        raise BadInput(f"{name[:80]!r} cannot be {what}: use {rule}")


def check_free(name: str, sessions: Sequence[Session]) -> None:
    if any(answers_to(session, name) for session in sessions):
        raise Failed("name-taken", f"a session is already called {name}", next=[command("list")])


def answers_to(session: Session, name: str) -> bool:
    names = (session.name, session.handle, session.key, *session.other_names)
    return name in names or name.removeprefix(f"{session.host}:") in names


def resolve(name: str, sessions: Sequence[Session]) -> Session:
    found = [session for session in sessions if answers_to(session, name)]
    if len(found) == 1:
        return found[0]
    if found:
        listed = ", ".join(f"{s.alias} ({s.host}:{s.name})" for s in found)
        raise Failed(
            "ambiguous",
            f"{name!r} fits {len(found)} sessions; name one of {listed}",
            next=[command("read", session.alias) for session in found],
        )
    if isinstance(sessions, Sessions) and sessions.hung:
        message = f"{sessions.hung}, and no other host has a session named {name!r}"
        raise Failed("unresponsive", message, next=[command("doctor")])
    message = f"no session is named {name!r}{_nearest(name, sessions)}"
    raise Failed("not-found", message, next=[command("list")])


def _nearest(name: str, sessions: Sequence[Session]) -> str:
    import difflib

    names = [word for session in sessions for word in (session.name, session.alias)]
    close = difflib.get_close_matches(name[:200], names, n=1, cutoff=0.4)
    return f"; the nearest is {close[0]!r}" if close else ""
